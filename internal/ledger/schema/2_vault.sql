-- Credentials that change while they are used. Their connectors encrypt them.
CREATE TABLE vault (
    name       TEXT PRIMARY KEY,
    value      TEXT NOT NULL,
    -- A worker that is renewing the value has it to itself until then.
    held_until BIGINT NOT NULL
);
