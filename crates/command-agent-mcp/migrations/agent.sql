CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    title TEXT NOT NULL,
    -- Null until one is chosen or used.
    model TEXT,
    uses_tools BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX conversations_by_person ON conversations (realm, subject, updated_at, id);

CREATE TABLE messages (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    -- `user`, `assistant`, or `result`: the place at which the command named in `text` ended.
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    -- `writing`, `done` or `failed`. One that is still `writing` at its deadline was interrupted.
    state TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    -- One on each line: what was cut, left out or went wrong.
    notices TEXT NOT NULL DEFAULT '',
    created_at BIGINT NOT NULL,
    PRIMARY KEY (conversation_id, number)
);

CREATE TABLE commands (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    decided_by TEXT,
    decided_at BIGINT,
    reason TEXT,
    ended_at BIGINT,
    result TEXT,

    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    message BIGINT NOT NULL,
    -- The command that this one retries, edits or confirms.
    follows TEXT UNIQUE,
    -- JSON: the tool as it was listed, the arguments and the model's description. It never changes.
    proposal TEXT NOT NULL,
    progress TEXT NOT NULL DEFAULT '',
    -- JSON, while the gateway holds the call.
    hold TEXT,
    is_stopping BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX commands_by_conversation ON commands (conversation_id);
