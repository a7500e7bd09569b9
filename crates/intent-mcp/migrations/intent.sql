CREATE TABLE intents (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- Empty for people without an organization, who form one group in each realm.
    org TEXT NOT NULL,
    user_name TEXT,

    payload TEXT NOT NULL,
    -- Of the payload's words, to recognise a repeat.
    digest TEXT NOT NULL,
    confidence DOUBLE PRECISION NOT NULL,
    incognito BIGINT NOT NULL,
    archived BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    -- Rises with every change in the group, in the order of commits.
    sequence BIGINT NOT NULL,

    summary TEXT,
    -- Base64 of signed bytes: the vector, scaled so that its largest part is 127.
    embedding TEXT,
    embedding_model TEXT,
    -- 1 until the first try at its summary and embedding has ended.
    fresh BIGINT NOT NULL DEFAULT 0
);

CREATE INDEX intents_by_person ON intents (realm, subject, created_at, id);
CREATE INDEX intents_by_change ON intents (realm, org, sequence);

-- Calls of extract_intent that are under way, or whose outcome has not been fetched.
CREATE TABLE extractions (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- For work that dies with its process: when to stop expecting an outcome.
    deadline BIGINT,
    -- JSON. The first is removed when the second is written.
    work TEXT,
    outcome TEXT
);

CREATE INDEX extractions_by_person ON extractions (realm, subject);

-- One row: the random key from which stand-ins for subjects are made.
CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A deleted intent leaves no change to follow, so this tells each replica to read its index anew.
CREATE TABLE deletions (only_row BIGINT PRIMARY KEY, count BIGINT NOT NULL);
