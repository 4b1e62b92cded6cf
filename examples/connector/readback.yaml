ledger: .readback/ledger.db
connections:
  git: {type: git, repository: "${TAGS_REPOSITORY}"}
