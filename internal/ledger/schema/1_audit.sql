CREATE TABLE audits (
    namespace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    status     TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    state      TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
);

-- One row for each claim of an audit. While class is empty, state says what to
-- read, from due_at on. After that it holds what was found.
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
