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
