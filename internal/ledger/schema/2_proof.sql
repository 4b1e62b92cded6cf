-- What tells a task's own changes from a colleague's. Rows from before get these
-- when their task next begins a run.
ALTER TABLE writes ADD COLUMN connection TEXT NOT NULL DEFAULT '';
ALTER TABLE writes ADD COLUMN generic INTEGER NOT NULL DEFAULT 0;
-- The stamp of the first read that matched, or 0.
ALTER TABLE writes ADD COLUMN landed_at BIGINT NOT NULL DEFAULT 0;

-- The vendor key of the write whose effect this one shares and relies on, or empty.
ALTER TABLE writes ADD COLUMN adopted TEXT NOT NULL DEFAULT '';
CREATE INDEX writes_by_adopted ON writes (adopted) WHERE adopted <> '';
