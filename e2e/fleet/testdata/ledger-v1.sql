-- Written by TestStoredLedgers with -store-ledger. Once its version is released, it never changes.
CREATE TABLE ledger (id TEXT NOT NULL, version INTEGER NOT NULL);
CREATE TABLE audits (
    namespace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    status     TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE TABLE audit_entries (
    namespace TEXT NOT NULL,
    audit     TEXT NOT NULL,
    n         BIGINT NOT NULL,
    class     TEXT NOT NULL,
    due_at    BIGINT NOT NULL,
    day       TEXT NOT NULL,
    operation TEXT NOT NULL,
    state     TEXT NOT NULL,
    PRIMARY KEY (namespace, audit, n)
);
CREATE INDEX audit_entries_due ON audit_entries (namespace, audit, due_at, n) WHERE class = '';
CREATE TABLE tasks (
    namespace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    status     TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE INDEX tasks_waiting ON tasks (status) WHERE status = 'awaiting_confirmation';
CREATE TABLE documents (
    namespace TEXT NOT NULL,
    task      TEXT NOT NULL,
    name      TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (namespace, task, name)
);
CREATE TABLE writes (
    vendor_key TEXT NOT NULL PRIMARY KEY,
    namespace  TEXT NOT NULL,
    task       TEXT NOT NULL,
    step       TEXT NOT NULL,
    seq        BIGINT NOT NULL,
    role       TEXT NOT NULL,
    item       TEXT NOT NULL,
    -- A digest of the connection and of what the write overwrites, or empty.
    target     TEXT NOT NULL,
    verdict    TEXT NOT NULL,
    proven     INTEGER NOT NULL,
    stands     INTEGER NOT NULL,
    retired    INTEGER NOT NULL,
    undoable   INTEGER NOT NULL,
    era        BIGINT NOT NULL,
    claimed_at BIGINT NOT NULL,
    state      TEXT NOT NULL
);
CREATE INDEX writes_by_step ON writes (namespace, task, step);
CREATE INDEX writes_by_seq ON writes (namespace, task, seq);
CREATE INDEX writes_by_target ON writes (target, claimed_at) WHERE target <> '';
CREATE INDEX writes_by_time ON writes (namespace, claimed_at, vendor_key);
CREATE TABLE onces (
    digest TEXT NOT NULL PRIMARY KEY,
    holder TEXT NOT NULL
);
CREATE TABLE letters (
    namespace TEXT NOT NULL,
    id        TEXT NOT NULL,
    task      TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    closed_at BIGINT NOT NULL,
    state     TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE INDEX letters_by_task ON letters (namespace, task);
CREATE INDEX letters_by_time ON letters (closed_at, opened_at);
CREATE TABLE circuits (
    connection TEXT NOT NULL PRIMARY KEY,
    failures   INTEGER NOT NULL,
    -- When an open circuit lets a write through. It is 0 while closed.
    probe_at   BIGINT NOT NULL
);
CREATE INDEX onces_by_holder ON onces (holder);
INSERT INTO ledger VALUES ('mb5lqskzjxyicjum', 1);
INSERT INTO tasks VALUES ('default', 'stored-done', 'completed', 1798180509389720, '{"namespace":"default","id":"stored-done","status":"completed","started_at":"2026-12-25T06:35:09.290335968Z","spent":{"time":"120ms","attempts":1,"money":{"usd":2500}},"seq":1,"run":"01a2abe9-163b-7185-b53d-b251f795a080","saves":1}');
INSERT INTO tasks VALUES ('default', 'stored-half-done', 'failed', 1798180509536875, '{"namespace":"default","id":"stored-half-done","status":"failed","started_at":"2026-12-25T06:35:09.455177597Z","spent":{"time":"94ms","attempts":1},"seq":1,"run":"01a2abe9-16ee-78ec-a981-a4395459822a","saves":1}');
INSERT INTO documents VALUES ('default', 'stored-done', 'contract', '{"steps":[{"id":"charge","action":"stripe.charge","with":{"amount":2500,"currency":"usd","customer":"cus_sandbox","payment_method":"pm_card_visa"},"once":"order-1"}]}');
INSERT INTO documents VALUES ('default', 'stored-done', 'record', '{"task_id":"stored-done","status":"completed","code":null,"needs_human":false,"success_criteria":["charge"],"result_ref":"stripe:pi_00000007","idempotency_key":"stored-done/charge/0","verification":"matched","evidence":["stripe:pi_00000007"],"effects":[{"step":"charge","operation":"stripe.charge","ref":"stripe:pi_00000007","verification":"matched"}],"authority":{"kind":"verifier"},"steps":[{"id":"charge","kind":"write","operation":"stripe.charge","state":"done","idempotency_key":"stored-done/charge/0","sends":1,"reply":"accepted","request_ref":"req_18f46ba565151bc4","verification":"matched","result_ref":"stripe:pi_00000007","expected":{"amount":2500,"amount_received":2500,"currency":"usd","customer":"cus_sandbox","status":"succeeded"},"observed":{"amount":2500,"amount_received":2500,"created":"2026-12-25T06:35:09Z","currency":"usd","customer":"cus_sandbox","decline_code":"","description":"","failure":"","id":"pi_00000007","metadata":{},"payment_method":"pm_00000007","status":"succeeded"},"diff":[],"verified_at":"2026-12-25T06:35:09.365462322Z"}],"pending":[],"remaining":[],"spent":{"time":"120ms","attempts":1,"money":{"usd":2500}},"next_action":null,"started_at":"2026-12-25T06:35:09.290335968Z","ended_at":"2026-12-25T06:35:09.381755948Z"}');
INSERT INTO documents VALUES ('default', 'stored-half-done', 'contract', '{"steps":[{"id":"draft","action":"file.write","with":{"content":"it''s drafted","path":"draft.txt"}},{"id":"review","read":"file.read","with":{"path":"review.txt"},"expect":"observed.content == \"fine\"","settle":"0s"},{"id":"publish","action":"file.write","with":{"content":"${steps.draft.ref}","path":"final.txt"}}]}');
INSERT INTO documents VALUES ('default', 'stored-half-done', 'record', '{"task_id":"stored-half-done","status":"failed","code":"check_failed","message":"review: expect: expected \"observed.content == \\\"fine\\\"\", observed false","needs_human":true,"success_criteria":["draft","review","publish"],"result_ref":"file:draft.txt","idempotency_key":"stored-half-done/draft/0","verification":"matched","evidence":["file:draft.txt"],"effects":[{"step":"draft","operation":"file.write","ref":"file:draft.txt","verification":"matched"}],"authority":{"kind":"none"},"steps":[{"id":"draft","kind":"write","operation":"file.write","state":"done","idempotency_key":"stored-half-done/draft/0","sends":1,"reply":"accepted","verification":"matched","result_ref":"file:draft.txt","version":"9ac1305932e9fb2463ffa494bd674d5ef3564e1df14c762b1b15203e50932c1d","expected":{"path":"draft.txt","sha256":"9ac1305932e9fb2463ffa494bd674d5ef3564e1df14c762b1b15203e50932c1d","size":12},"observed":{"path":"draft.txt","sha256":"9ac1305932e9fb2463ffa494bd674d5ef3564e1df14c762b1b15203e50932c1d","size":12,"url":"http://127.0.0.1:45313/service/files/draft.txt"},"diff":[],"verified_at":"2026-12-25T06:35:09.501286694Z"},{"id":"review","kind":"read","operation":"file.read","state":"stopped","code":"check_failed","message":"expect: expected \"observed.content == \\\"fine\\\"\", observed false","sends":0,"verification":"mismatch","result_ref":"file:review.txt","version":"3b82aae1ed24f6077df25a3b4e1b7a78f100716d5a6f6949a0610b05bc1f8959","expected":{"expect":"observed.content == \"fine\""},"observed":{"content":"not yet","path":"review.txt","sha256":"3b82aae1ed24f6077df25a3b4e1b7a78f100716d5a6f6949a0610b05bc1f8959","size":7,"url":"http://127.0.0.1:45313/service/files/review.txt"},"diff":[{"path":"expect","expected":"observed.content == \"fine\"","observed":false}],"verified_at":"2026-12-25T06:35:09.522171935Z"}],"pending":[],"remaining":["review","publish"],"spent":{"time":"94ms","attempts":1},"next_action":"temporal workflow start --type AgentTask --task-queue q-ee5nvzao --workflow-id stored-half-done --input ''{\"resume\":{\"by\":\"operator\"}}''","started_at":"2026-12-25T06:35:09.455177597Z","ended_at":"2026-12-25T06:35:09.531189259Z"}');
INSERT INTO writes VALUES ('default/stored-done/charge/0', 'default', 'stored-done', 'charge', 1, 'step', '', '', 'matched', 1, 1, 0, 0, 1798180509271210, 1798180509331025, '{"namespace":"default","key":{"task":"stored-done","step":"charge","index":0},"seq":1,"spec":{"role":"step","operation":"stripe.charge","args":{"amount":2500,"currency":"usd","customer":"cus_sandbox","payment_method":"pm_card_visa"},"timeout":"30s","settle":"1m","once":"order-1","scope":{"task":{"id":"stored-done","started_at":"2026-12-25T06:35:09.290335968Z"}}},"traits":{"dedup":"23h","searchable":true,"money":true},"money":{"amount":2500,"currency":"usd"},"prior":"5b5566edf47bd4fd3877699da1f2d0318a4bb4a27c138b4cbe27120580b46dd8","sends":[{"number":1,"claimed_at":"2026-12-25T06:35:09.331025277Z","deadline":"2026-12-25T06:35:39.331025277Z","replied_at":"2026-12-25T06:35:09.337677783Z","reply":{"class":"accepted","ref":"stripe:pi_00000007","request_ref":"req_18f46ba565151bc4"}}],"proof":{"verdict":"matched","ref":"stripe:pi_00000007","expected":{"amount":2500,"amount_received":2500,"currency":"usd","customer":"cus_sandbox","status":"succeeded"},"observed":{"amount":2500,"amount_received":2500,"created":"2026-12-25T06:35:09Z","currency":"usd","customer":"cus_sandbox","decline_code":"","description":"","failure":"","id":"pi_00000007","metadata":{},"payment_method":"pm_00000007","status":"succeeded"},"verified_at":"2026-12-25T06:35:09.365462322Z"},"era":"2026-12-25T06:35:09.271210208Z","charged":true}');
INSERT INTO writes VALUES ('default/stored-half-done/draft/0', 'default', 'stored-half-done', 'draft', 1, 'step', '', 'f65184ac42b6c2633abdb5613f5460f922ebbde1', 'matched', 1, 1, 0, 0, 1798180509448863, 1798180509470260, '{"namespace":"default","key":{"task":"stored-half-done","step":"draft","index":0},"seq":1,"spec":{"role":"step","operation":"file.write","args":{"content":"it''s drafted","path":"draft.txt"},"timeout":"30s","settle":"1m","scope":{"task":{"id":"stored-half-done","started_at":"2026-12-25T06:35:09.455177597Z"}}},"traits":{"sets":true},"target":"draft.txt","prior":"5b5566edf47bd4fd3877699da1f2d0318a4bb4a27c138b4cbe27120580b46dd8","sends":[{"number":1,"claimed_at":"2026-12-25T06:35:09.470260568Z","deadline":"2026-12-25T06:35:39.470260568Z","replied_at":"2026-12-25T06:35:09.472064463Z","reply":{"class":"accepted","ref":"file:draft.txt"}}],"proof":{"verdict":"matched","ref":"file:draft.txt","version":"9ac1305932e9fb2463ffa494bd674d5ef3564e1df14c762b1b15203e50932c1d","expected":{"path":"draft.txt","sha256":"9ac1305932e9fb2463ffa494bd674d5ef3564e1df14c762b1b15203e50932c1d","size":12},"observed":{"path":"draft.txt","sha256":"9ac1305932e9fb2463ffa494bd674d5ef3564e1df14c762b1b15203e50932c1d","size":12,"url":"http://127.0.0.1:45313/service/files/draft.txt"},"verified_at":"2026-12-25T06:35:09.501286694Z"},"era":"2026-12-25T06:35:09.448863353Z"}');
INSERT INTO onces VALUES ('e6591a18889744ca6475a2e0baf3bcfa1a22caed', 'default/stored-done/charge/0');
INSERT INTO letters VALUES ('default', 'dl-a62db9289579', 'stored-half-done', 1798180509531189, 0, '{"id":"dl-a62db9289579","task_id":"stored-half-done","status":"failed","code":"check_failed","message":"review: expect: expected \"observed.content == \\\"fine\\\"\", observed false","cause":"silently_rejected_or_altered","step":"review","operation":"file.read","expected":{"expect":"observed.content == \"fine\""},"observed":{"content":"not yet","path":"review.txt","sha256":"3b82aae1ed24f6077df25a3b4e1b7a78f100716d5a6f6949a0610b05bc1f8959","size":7,"url":"http://127.0.0.1:45313/service/files/review.txt"},"diff":[{"path":"expect","expected":"observed.content == \"fine\"","observed":false}],"sends":[],"next_action":"temporal workflow start --type AgentTask --task-queue q-ee5nvzao --workflow-id stored-half-done --input ''{\"resume\":{\"by\":\"operator\"}}''","opened_at":"2026-12-25T06:35:09.531189259Z"}');
