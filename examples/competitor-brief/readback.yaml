connections:
  # Where the brief is written, and where it is published.
  file:
    type: files
    root: ${READBACK_FILES_ROOT}
    url: ${PUBLISHED_URL}
  # The same place as a reader gets it, with a reader's credentials.
  reader:
    type: http
    url: ${PUBLISHED_URL}
    headers: {Authorization: "Bearer ${PUBLISHED_READER_TOKEN}"}
