-- An upstream, or one account at it, whose first list has been accepted.
CREATE TABLE catalog_sources (
    -- The namespace, or the account's id.
    id TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    account TEXT REFERENCES connections (id) ON DELETE CASCADE,
    -- Whether its first list of prompts has come, which may be later than that of its tools.
    has_prompts BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX catalog_sources_by_account ON catalog_sources (account);

-- A tool, a prompt or a server's instructions. Each version is JSON, or null for none.
CREATE TABLE catalog_items (
    source TEXT NOT NULL REFERENCES catalog_sources (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The version that the operator last accepted, or else the first.
    reviewed TEXT,
    -- The version that is served while changes are held.
    accepted TEXT,
    latest TEXT,
    -- Whether the three differ.
    is_open BIGINT NOT NULL,
    -- Whether `reviewed` was accepted by the operator, and not as part of a first list.
    was_reviewed BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (source, kind, name)
);
CREATE INDEX catalog_items_open ON catalog_items (source) WHERE is_open = 1;
CREATE INDEX catalog_items_by_name ON catalog_items (name);

-- A `tools.changed` event that has no notices yet.
CREATE TABLE catalog_events (
    id TEXT PRIMARY KEY,
    -- JSON.
    data TEXT NOT NULL
);

-- JSON: the event's data, in a notice that is about no approval.
ALTER TABLE notices ADD COLUMN data TEXT;
