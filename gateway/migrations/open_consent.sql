-- Whether a grant covers whatever its person may use, and not only the servers in `scopes`.
ALTER TABLE grants ADD COLUMN covers_all BIGINT NOT NULL DEFAULT 0;

-- The last good copy of each client ID metadata document.
CREATE TABLE client_documents (
    url TEXT PRIMARY KEY,
    -- JSON.
    document TEXT NOT NULL,
    fetched_at BIGINT NOT NULL
);
