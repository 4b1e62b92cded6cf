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
    - forbidigo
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
      # The import directions of docs/architecture.md. Tests may import anything. A strict rule lists
      # all that may be imported, so no vendor's SDK can enter. A name is a prefix unless it ends in $.
      rules:
        task:
          list-mode: lax
          files: ["**/task/*.go", "**/internal/{wire,wording}/*.go", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/document
          deny:
            - {pkg: github.com/readback/readback, desc: task and wire are the bottom layer}
            - {pkg: net/http, desc: task and wire do no I/O}
            - {pkg: os, desc: task and wire do no I/O}
        no-temporal:
          files: ["**/task/*.go", "**/internal/{wire,wording}/*.go", "!**/internal/wire/weight.go", "!$test"]
          deny: [{pkg: go.temporal.io, desc: only the weighing of payloads knows of Temporal here}]
        text:
          list-mode: lax
          files: ["**/internal/{document,textfile,shell}/*.go", "!$test"]
          allow:
            - github.com/readback/readback/internal/textfile
          deny:
            - {pkg: github.com/readback/readback, desc: these lie below task}
        parts:
          list-mode: lax
          files: ["**/internal/{ledger,secret,codec,peers,polling,terminal,view}/*.go", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/secret
            - github.com/readback/readback/internal/terminal
            - github.com/readback/readback/internal/wording
            - github.com/readback/readback/internal/wire
          deny:
            - {pkg: github.com/readback/readback, desc: these lie below the engine and the commands}
        model:
          list-mode: strict
          files: ["**/internal/model/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/secret
            - github.com/tidwall
            - golang.org/x
        providers:
          list-mode: lax
          files: ["**/internal/model/*/*.go", "**/worker/models/**", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/model
            - github.com/readback/readback/internal/secret
          deny:
            - {pkg: github.com/readback/readback, desc: a provider knows only the interface of a model}
        workflows:
          list-mode: strict
          files: ["**/workflows/**", "!$test"]
          allow:
            - $gostd
            - github.com/readback/readback/task
            - github.com/readback/readback/workflows/internal
            - github.com/readback/readback/internal/wording
            - github.com/readback/readback/internal/shell
            - github.com/readback/readback/internal/wire
            - go.temporal.io/api
            - go.temporal.io/sdk
        evidence:
          list-mode: strict
          files: ["**/verifiers/evidence/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/readback/readback/task
        read-sides:
          list-mode: lax
          files: ["**/verifiers/*/**", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/internal/secret
            - github.com/readback/readback/internal/textfile
            - github.com/readback/readback/internal/wording
            - github.com/readback/readback/verifiers/evidence
            - github.com/readback/readback/verifiers/signs
            - github.com/readback/readback/verifiers/web
          deny:
            - {pkg: github.com/readback/readback, desc: a read side reaches neither code that writes nor another system}
            - {pkg: go.temporal.io, desc: a read side knows nothing of Temporal}
            - {pkg: database/sql, desc: it could write}
            - {pkg: net$, desc: it could write}
            - {pkg: os/exec, desc: it could write}
        read-pools:
          list-mode: lax
          files: ["**/verifiers/*/**", "!**/verifiers/postgres/pool.go", "!$test"]
          deny:
            - {pkg: github.com/jackc/pgx/v5/pgxpool, desc: take a postgres.Pool that only reads}
        kit:
          list-mode: strict
          files: ["**/activities/{connector,conformance}/*.go", "**/internal/probe/*.go", "!$test"]
          allow:
            - github.com/readback/readback/internal/probe
            - $gostd
            - github.com/readback/readback/task
            - github.com/readback/readback/activities/connector
            - github.com/readback/readback/internal/secret
            - github.com/readback/readback/verifiers/evidence
            - github.com/readback/readback/verifiers/signs
            - github.com/readback/readback/verifiers/web
            - github.com/google/jsonschema-go
            - golang.org/x
        engine:
          list-mode: strict
          files: ["**/activities/engine/**", "!$test"]
          allow:
            - $gostd
            - github.com/readback/readback/task
            - github.com/readback/readback/activities/connector
            - github.com/readback/readback/internal/ledger
            - github.com/readback/readback/internal/model$
            - github.com/readback/readback/internal/secret
            - github.com/readback/readback/internal/shell
            - github.com/readback/readback/internal/wire
            - github.com/readback/readback/internal/wording
            - github.com/readback/readback/verifiers/evidence
            - go.temporal.io/api
            - go.temporal.io/sdk
            - golang.org/x
        write-sides:
          list-mode: lax
          files: ["**/activities/*/**", "!**/activities/engine/**", "!$test"]
          allow:
            - github.com/readback/readback/task
            - github.com/readback/readback/activities/connector
            - github.com/readback/readback/activities/internal
            - github.com/readback/readback/internal/probe
            - github.com/readback/readback/internal/secret
            - github.com/readback/readback/internal/textfile
            - github.com/readback/readback/verifiers/
          deny:
            - {pkg: github.com/readback/readback, desc: a connector uses the kit and its own read side}
        # A read side belongs to its own connector. Commands read their folder as files do.
        own-file:
          files: ["**/activities/*/**", "!**/activities/{file,command,internal}/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/file, desc: it is another system's}]
        own-http:
          files: ["**/activities/*/**", "!**/activities/http/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/http, desc: it is another system's}]
        own-mail:
          files: ["**/activities/*/**", "!**/activities/mail/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/mail, desc: it is another system's}]
        own-mcp:
          files: ["**/activities/*/**", "!**/activities/mcp/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/mcp, desc: it is another system's}]
        own-postgres:
          files: ["**/activities/*/**", "!**/activities/postgres/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/postgres, desc: it is another system's}]
        own-salesforce:
          files: ["**/activities/*/**", "!**/activities/salesforce/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/salesforce, desc: it is another system's}]
        own-slack:
          files: ["**/activities/*/**", "!**/activities/slack/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/slack, desc: it is another system's}]
        own-stripe:
          files: ["**/activities/*/**", "!**/activities/stripe/**", "!$test"]
          deny: [{pkg: github.com/readback/readback/verifiers/stripe, desc: it is another system's}]
        embeddable:
          list-mode: strict
          files: ["**/worker/{settings,embedded,internal}/**", "**/internal/limiter/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/readback/readback/task
            - github.com/readback/readback/activities/connector
            - github.com/readback/readback/activities/engine
            - github.com/readback/readback/internal/document
            - github.com/readback/readback/internal/ledger
            - github.com/readback/readback/internal/limiter
            - github.com/readback/readback/internal/model$
            - github.com/readback/readback/internal/peers
            - github.com/readback/readback/internal/polling
            - github.com/readback/readback/internal/secret
            - github.com/readback/readback/worker/internal
            - github.com/readback/readback/worker/settings
            - github.com/readback/readback/workflows
            - go.temporal.io/api
            - go.temporal.io/sdk
            - golang.org/x
        wiring:
          list-mode: lax
          files: ["**/internal/{telemetry,slackapp,stripehook}/*.go", "!$test"]
          deny:
            - {pkg: github.com/readback/readback/starter, desc: these lie below the worker}
            - {pkg: github.com/readback/readback/worker, desc: these lie below the worker}
            - {pkg: github.com/readback/readback/workflows, desc: these lie below the worker}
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
          files: ["**/{task,workflows,verifiers,activities,worker,starter,internal}/**", "!**/internal/{binary,testkit}/**", "!**/e2e/**", "!$test"]
          deny:
            - {pkg: github.com/readback/readback/activities$, desc: the released names link every SDK}
            - {pkg: github.com/readback/readback/verifiers$, desc: the released names link every SDK}
            - {pkg: github.com/readback/readback/internal/testkit, desc: product code never knows of a stand-in}
            - {pkg: github.com/readback/readback/internal/binary, desc: only the readback binary links the Temporal server}
            - {pkg: go.temporal.io/server, desc: only the readback binary links the Temporal server}
    forbidigo:
      # These hold on the read side, which gets a client that cannot write and may not make another.
      analyze-types: true
      forbid:
        - pattern: ^http\.(Client|Transport|DefaultClient|DefaultTransport|Get|Head|Post|PostForm)$
          pkg: ^net/http$
          msg: use web.Fetch or web.NewReadClient
        - pattern: ^imapclient\.(Client|Dial\w*|New\w*)$
          msg: read through a mail.Session
        - pattern: ^slack\.Client\.
          msg: call Slack through the interface reads
        - pattern: ^(pgx|pgconn)\.(Connect\w*|Tx\.(Commit|Begin|CopyFrom))$
          msg: read within a postgres.Pool's transaction
        - pattern: ^os\.(Root\.|File\.)?(Create\w*|Write\w*|Remove\w*|Rename|Mkdir\w*|Ch(mod|own|times)|Lchown|Link|Symlink|Truncate|CopyFS|StartProcess)$
          msg: a read side changes no file
        - pattern: ^(os|syscall)\.O_(WRONLY|RDWR|APPEND|CREATE?|TRUNC)$
          msg: a read side changes no file
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # Tests and stand-ins use made-up credentials, seeded randomness and paths of their own.
      - path: _test\.go|(^|/)(e2e|internal/testkit)/
        linters: [gosec]
      - path-except: (^|/)verifiers/\w+/
        linters: [forbidigo]
      # The clients that cannot write are made here.
      - path: _test\.go|(^|/)verifiers/web/client\.go
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/readback/readback]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
