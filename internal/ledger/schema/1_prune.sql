-- Pruning asks of each write whether it holds a once key.
CREATE INDEX onces_by_holder ON onces (holder);
