CREATE TABLE signing_keys (
    -- Counts from 1, so that replicas that add a key together agree on one.
    number BIGINT PRIMARY KEY,
    private_key TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    signs_from BIGINT NOT NULL,
    -- When the last access token that it signed expires.
    needed_until BIGINT NOT NULL DEFAULT 0,
    revoked_at BIGINT
);

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- The last good listing of each upstream.
CREATE TABLE catalogs (
    namespace TEXT PRIMARY KEY,
    -- A digest of its URL or command, so that another server does not inherit the listing.
    target TEXT NOT NULL,
    listing TEXT NOT NULL
);

CREATE TABLE audit (
    request_id TEXT PRIMARY KEY,
    -- When the request ended.
    time BIGINT NOT NULL,
    -- When the row was written, which is later after an outage. `audit --follow` reads by it.
    written_at BIGINT NOT NULL,
    realm TEXT,
    subject TEXT,
    org TEXT,
    client TEXT,
    method TEXT,
    -- A tool's or prompt's canonical name, or a resource's URI.
    tool TEXT,
    arguments_digest TEXT,
    arguments TEXT,
    rule TEXT,
    outcome TEXT NOT NULL,
    detail TEXT,
    duration_ms DOUBLE PRECISION NOT NULL
);

CREATE INDEX audit_by_time ON audit (written_at, time, request_id);
