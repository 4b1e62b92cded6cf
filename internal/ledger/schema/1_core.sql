-- One dialect serves SQLite and PostgreSQL. Times are microseconds since 1970.
-- Each row's state is JSON; the other columns repeat what queries select by.

CREATE TABLE tasks (
    namespace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    status     TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE INDEX tasks_waiting ON tasks (status) WHERE status = 'awaiting_confirmation';

-- What is large or seldom read: a task's contract, its record, its results.
CREATE TABLE documents (
    namespace TEXT NOT NULL,
    task      TEXT NOT NULL,
    name      TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (namespace, task, name)
);

-- One row for each key, with all of its claims.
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

-- The write that holds each once key. The digest covers the connection too.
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

-- A connection has a row only while its last verification has failed.
CREATE TABLE circuits (
    connection TEXT NOT NULL PRIMARY KEY,
    failures   INTEGER NOT NULL,
    -- When an open circuit lets a write through. It is 0 while closed.
    probe_at   BIGINT NOT NULL
);
