-- A preview's token. It starts out `approved`, and so runs at most once.
CREATE TABLE confirmations (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    decided_by TEXT,
    decided_at BIGINT,
    reason TEXT,
    ended_at BIGINT,
    result TEXT,

    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- Of the caller, the acting user, the tool and its arguments.
    call_digest TEXT NOT NULL,
    -- Of the item as it was previewed, and of what would be written.
    plan_digest TEXT NOT NULL,
    -- The item's uuid, which for a new one is chosen here.
    entity TEXT NOT NULL,
    -- The Drupal user's uuid, and when the write was counted against their quota.
    account TEXT NOT NULL,
    counted_at BIGINT
);
CREATE INDEX confirmations_by_account ON confirmations (account, counted_at);
CREATE INDEX confirmations_by_deadline ON confirmations (deadline);

CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    time BIGINT NOT NULL,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    org TEXT NOT NULL,
    acting_user TEXT,
    action TEXT NOT NULL,
    entity TEXT,
    outcome TEXT NOT NULL,
    detail TEXT
);
CREATE INDEX audit_by_person ON audit (realm, subject, id);
