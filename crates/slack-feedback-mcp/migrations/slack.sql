CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- JSON.
    settings TEXT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    session TEXT,
    -- Of the asker and what they sent, to recognise a repeat.
    digest TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When someone last asked for its responses.
    checked_at BIGINT NOT NULL DEFAULT 0,
    status TEXT NOT NULL,
    -- JSON: what was asked, and where it stands. Each change of `progress` raises `revision`.
    content TEXT NOT NULL,
    progress TEXT NOT NULL,
    revision BIGINT NOT NULL DEFAULT 0,
    -- Of the confirmed answer: the Slack user, and how long they took.
    answered_by TEXT,
    answer_seconds BIGINT
);
CREATE INDEX questions_by_person ON questions (realm, subject, created_at, id);
CREATE INDEX questions_by_digest ON questions (digest, created_at);
CREATE INDEX questions_by_check ON questions (checked_at);

-- Everything that we post. A row is written first, so that nothing is posted twice.
CREATE TABLE posts (
    -- Also the id of the message's first block, by which a lost post is found.
    post_key TEXT PRIMARY KEY,
    question TEXT NOT NULL REFERENCES questions (id) ON DELETE CASCADE,
    channel TEXT NOT NULL,
    -- Null until Slack has confirmed it.
    ts TEXT,
    attempted_at BIGINT NOT NULL,
    in_flight BIGINT NOT NULL
);
CREATE INDEX posts_by_message ON posts (channel, ts);
CREATE INDEX posts_by_question ON posts (question);

-- Clicks, and the messages that an agent has been shown.
CREATE TABLE responses (
    question TEXT NOT NULL REFERENCES questions (id) ON DELETE CASCADE,
    channel TEXT NOT NULL,
    ts TEXT NOT NULL,
    source TEXT NOT NULL,
    author TEXT NOT NULL,
    -- JSON.
    response TEXT NOT NULL,
    shown BIGINT NOT NULL,
    PRIMARY KEY (question, channel, ts)
);
CREATE INDEX responses_by_message ON responses (channel, ts);

-- The last reading of a channel or a thread, which all questions and replicas share.
CREATE TABLE readings (
    place TEXT PRIMARY KEY,
    -- JSON: the last whole reading, and one that ran out of budget between pages.
    whole TEXT,
    partial TEXT,
    leased_until BIGINT NOT NULL,
    -- When Slack last said that something here changed.
    touched_at BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE budgets (
    method TEXT PRIMARY KEY,
    -- When the calls so far will have been paid for.
    paid_at BIGINT NOT NULL,
    blocked_until BIGINT NOT NULL DEFAULT 0
);
