connections:
  repo:
    type: commands
    root: .
    commands:
      test: {run: [sh, refund_test.sh], read_only: true}
