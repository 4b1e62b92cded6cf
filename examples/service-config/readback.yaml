connections:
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
