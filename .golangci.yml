version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - gocyclo
    - gosec
    - makezero
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - usestdlibvars
  settings:
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Tests compare JSON as text on purpose: JSONEq rounds numbers and ignores the order of keys.
      disable: [require-error, float-compare, go-require, encoded-compare]
    depguard:
      # The import directions of docs/architecture.md. Tests may import anything.
      rules:
        task:
          list-mode: lax
          files: ["**/task/*.go", "**/internal/wire/*.go", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/document
          deny:
            - {pkg: github.com/readback/readback, desc: task and wire are the bottom layer}
            - {pkg: go.temporal.io, desc: task and wire know nothing of Temporal}
            - {pkg: net/http, desc: task and wire do no I/O}
            - {pkg: os, desc: task and wire do no I/O}
        workflows:
          list-mode: lax
          files: ["**/workflows/*.go", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/shell
            - github.com/readback/readback/internal/wire
          deny:
            - {pkg: github.com/readback/readback, desc: workflows reach the world through activities only}
        verifiers:
          list-mode: lax
          files: ["**/verifiers/*.go", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/textfile
          deny:
            - {pkg: github.com/readback/readback, desc: verifiers must not reach code that writes}
        activities:
          list-mode: lax
          files: ["**/activities/*.go", "**/internal/ledger/*.go", "!$test"]
          deny:
            - {pkg: github.com/readback/readback/workflows, desc: activities are below the workflows' wiring}
            - {pkg: github.com/readback/readback/worker, desc: activities are below the worker}
            - {pkg: github.com/readback/readback/starter, desc: activities are below the commands}
        starter:
          list-mode: lax
          files: ["**/starter/**", "!$test"]
          deny:
            - {pkg: github.com/readback/readback/activities, desc: a starter needs only a Temporal address}
            - {pkg: github.com/readback/readback/verifiers, desc: a starter needs only a Temporal address}
            - {pkg: github.com/readback/readback/workflows, desc: a starter needs only a Temporal address}
            - {pkg: github.com/readback/readback/worker, desc: a starter needs only a Temporal address}
            - {pkg: github.com/readback/readback/internal/ledger, desc: a starter needs only a Temporal address}
        product:
          list-mode: lax
          files: ["**/task/**", "**/workflows/**", "**/verifiers/**", "**/activities/**", "**/worker/**", "**/starter/**", "!$test"]
          deny:
            - {pkg: github.com/readback/readback/internal/testkit/sandbox, desc: product code never knows of a stand-in}
            - {pkg: github.com/readback/readback/internal/binary/devserver, desc: only the readback binary links the Temporal server}
            - {pkg: go.temporal.io/server, desc: only the readback binary links the Temporal server}
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # Tests and stand-ins use made-up credentials, seeded randomness and paths of their own.
      - path: _test\.go|(^|/)(e2e|internal/testkit)/
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/readback/readback]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
