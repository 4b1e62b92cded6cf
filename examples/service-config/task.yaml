goal: Change the service's configuration, and prove that the running service loaded it.
inputs: {workers: 16, log_level: debug}
steps:
  - id: store
    action: service.store
    with:
      config: {workers: "${inputs.workers}", log_level: "${inputs.log_level}"}
  - id: reload
    action: service.reload
    with: {revision: "${steps.store.observed.revision}"}
    settle: 10s
accept:
  - id: running
    read: service.status
    expect: observed.loaded.config == steps.store.observed.config && observed.error == ""
