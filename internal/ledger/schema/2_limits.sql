-- What each write counts for under the policy's limits. The rows outlive a
-- pruned write, so they repeat all that is needed of it.
CREATE TABLE limit_uses (
    vendor_key TEXT NOT NULL,
    -- A digest of the rule and of the value of its key.
    counter    TEXT NOT NULL,
    claimed_at BIGINT NOT NULL,
    -- When the rule, as it was at the claim, stops looking at the row.
    expires_at BIGINT NOT NULL,
    currency   TEXT NOT NULL,
    amount     BIGINT NOT NULL,
    -- It is 0 while the write has surely had no effect.
    counts     INTEGER NOT NULL,
    PRIMARY KEY (vendor_key, counter)
);
CREATE INDEX limit_uses_by_counter ON limit_uses (counter, claimed_at);
