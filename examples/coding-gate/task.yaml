goal: Make the failing test pass without touching the test.
steps:
  - {id: before, read: repo.snapshot, with: {ignore: [.readback]}}
  - id: fix
    agent:
      outside: true
      instructions: The test refund_test.sh fails. Mend refund.sh, and change nothing else.
      until:
        - {id: tests_pass, read: repo.test, expect: observed.ok}
        - {id: only_the_code_changed, read: repo.changes, with: {since: "${steps.before.observed}", allowed: [refund.sh]}, expect: observed.ok}
