# Every key of the release's settings. The file is only loaded: nothing is connected to.
x-verify: &verify
  read: web.get
  with: {path: /items}
  expect: observed.size() == 1
  absent_if: observed.size() == 0
  pending_if: observed[0].pending
  duplicate_if: observed.size() > 1

ledger: ledger.db
listen: 127.0.0.1:9464
log: {format: json, level: debug}
codec: {token: "${CODEC_TOKEN}", origins: ["http://localhost:8233"]}
worker: {concurrency: 10, cached_tasks: 10, shutdown_grace: 10s}
breaker: {failures: 3, cooldown: 1m}

approvers:
  finance:
    slack_user: U012AB3CD
    ssh_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f finance]

policy:
  - match: stripe.refund
    if: args.amount > 5000
    approve: {by: [finance], within: 4h, question: "Refund it?", show: "${args}", proof: verified, notify: {channel: "#finance", connection: slack}}
  - {match: stripe.refund, once: "refund:${args.payment_intent}"}
  - {match: slack.post, require_once: true}
  - {match: stripe.charge, deny: true, reason: Charges go through billing.}
  - {match: resume, approve: {by: [finance]}}

models:
  local:
    provider: openai
    name: small
    url: http://localhost:11434/v1
    api_key: ${MODEL_KEY}
    prices: {input: 3, output: 15, cache_read: 0.30, cache_write: 3.75}
    max_output_tokens: 1000
    legacy_max_tokens: true

connections:
  file:
    type: files
    root: .
    url: https://files.example.com
    sensitive: true
    hide: [email]
    limits: {concurrency: 1, rate: 1, read_rate: 1, lane_rate: 1}
  slack: {type: slack, token: "${SLACK_TOKEN}", url: "https://slack.example.com/api/", signing_secret: "${SLACK_SECRET}", app_token: "${SLACK_APP_TOKEN}"}
  stripe: {type: stripe, api_key: "${STRIPE_KEY}", read_api_key: "${STRIPE_READ_KEY}", url: "https://stripe.example.com", webhook_secret: "${STRIPE_SECRET}"}
  db: {type: postgres, url: "${DB_URL}", read_url: "${DB_READ_URL}", key_table: keys}
  salesforce:
    type: salesforce
    url: https://salesforce.example.com
    client_id: ${CLIENT_ID}
    client_secret: ${CLIENT_SECRET}
    read_client_id: ${READ_CLIENT_ID}
    read_client_secret: ${READ_CLIENT_SECRET}
    api_version: "62.0"
  queue:
    type: sqs
    queue_url: https://sqs.example.com/1/jobs
    region: us-east-1
    endpoint: https://sqs.example.com
    access_key_id: ${KEY_ID}
    secret_access_key: ${SECRET_KEY}
    session_token: ${SESSION_TOKEN}
    verify: *verify
  sh:
    type: commands
    root: .
    commands:
      look: {run: [ls], read_only: true, summary: List the files.}
      make: {run: [make], env: {CI: "true"}, max_args: 1, arg_pattern: "[a-z]+", stdin: true, rejected_exit_codes: [2], verify: *verify}
  web:
    type: http
    url: https://api.example.com
    headers: {Authorization: "Bearer ${WEB_TOKEN}"}
    read_headers: {Authorization: "Bearer ${WEB_READ_TOKEN}"}
    health: /health
    error_if: has(reply.body.error)
    operations:
      list: {summary: List the items., method: GET, path: /items, query: {limit: 100}, pages: {items: data, next: cursor, param: after}}
      newest: {method: GET, path: /items, pages: {first_only: true}}
      put:
        method: PUT
        path: /items/${args.id}
        schema: {type: object}
        effect: set
        body: {name: "${args.name}"}
        headers: {X-Reason: task}
        if_match: ${args.version}
        target: ${args.id}
        idempotency_header: Idempotency-Key
        idempotency_window: 24h
        idempotency_quoted: true
        rejected_if: reply.status == 200 && !reply.body.ok
        conflict_if: reply.status == 409
        error_code: reply.body.code
        poll: {url: "${reply.body.job}", done_if: observed.done, failed_if: observed.failed}
        verify: *verify
  local:
    type: mcp
    command: [mcp-server]
    dir: .
    env: {MODE: quiet}
    tools:
      find: {effect: read, not_found_if: reply.text == "none"}
      put: {tool: put_item, summary: Store an item., effect: set, key_argument: key, idempotency_window: 1h, target: "${args.id}", rejected_if: reply.text == "no", verify: *verify}
  remote:
    type: mcp
    url: https://mcp.example.com
    headers: {Authorization: "Bearer ${MCP_TOKEN}"}
    tools: {find: {effect: read}}
