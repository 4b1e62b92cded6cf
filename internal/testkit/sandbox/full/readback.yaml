# The connections of the sandbox. Slack and Stripe need no entry.
connections:
  crm:
    type: http
    url: ${CRM_URL}
    headers: {Authorization: "Bearer ${CRM_TOKEN}"}
    read_headers: {Authorization: "Bearer ${CRM_READ_TOKEN}"}
    health: /notes
    error_if: type(reply.body) == map && has(reply.body.error)
    operations:
      set_amount:
        summary: Set the amount of a deal, if nobody has changed it since that version.
        method: PATCH
        path: /deals/${args.id}
        body: {amount: "${args.amount}"}
        effect: set
        if_match: ${args.version}
        idempotency_header: Idempotency-Key
        idempotency_window: 24h
        # The amount alone would not show whose write it was, and is gone after
        # the next edit. The log of changes keeps each write with its key.
        verify:
          read: crm.get
          with: {path: "/deals/${args.id}/changes", query: {key: "${key}"}}
          absent_if: size(observed) == 0
          duplicate_if: size(observed) > 1
          expect: observed[0].key == key && observed[0].amount == args.amount
      add_note:
        summary: Add a note to a deal.
        method: POST
        path: /notes
        body: {deal: "${args.deal}", text: "${args.text}"}
        effect: create
        idempotency_header: Idempotency-Key
        idempotency_window: 24h
        verify:
          read: crm.get
          with: {path: /notes, query: {key: "${key}"}}
          absent_if: size(observed) == 0
          duplicate_if: size(observed) > 1
          expect: observed[0].key == key && observed[0].deal == args.deal && observed[0].text == args.text
  service:
    type: http
    url: ${SERVICE_URL}
    # Its status has the field error, which is data and no failure of the read.
    error_if: "false"
    headers: {Authorization: "Bearer ${SERVICE_TOKEN}"}
    health: /status
    operations:
      status: {summary: Ask the running service what it has loaded., method: GET, path: /status}
      store:
        summary: Store the service's configuration.
        method: PUT
        path: /config
        body: ${args.config}
        effect: set
        verify:
          read: service.get
          with: {path: /config}
          expect: observed.config == args.config
      reload:
        summary: Have the service load the stored revision.
        method: POST
        path: /reload
        effect: set
        target: loaded
        verify:
          read: service.status
          absent_if: observed.loaded.revision < args.revision && observed.refused_revision != args.revision
          expect: observed.loaded.revision == args.revision
  salesforce:
    type: salesforce
    url: ${SALESFORCE_URL}
    client_id: ${SALESFORCE_CLIENT_ID}
    client_secret: ${SALESFORCE_CLIENT_SECRET}
  file:
    type: files
    root: ${READBACK_FILES_ROOT}
    url: ${PUBLISHED_URL}
  # The same files as a reader gets them, with a reader's credentials.
  reader:
    type: http
    url: ${PUBLISHED_URL}
    headers: {Authorization: "Bearer ${PUBLISHED_READER_TOKEN}"}
