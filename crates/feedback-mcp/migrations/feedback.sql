CREATE TABLE feedback (
    id TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL,
    -- Of the sender and what they sent, to recognise a repeat.
    digest TEXT NOT NULL,

    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- Empty for people without an organization, who form one group in each realm.
    org TEXT NOT NULL,
    user_name TEXT,
    user_email TEXT,
    client TEXT,
    user_agent TEXT,

    feedback TEXT NOT NULL,
    context TEXT,
    tool_name TEXT,
    kind TEXT,
    task_completed BIGINT,

    status TEXT NOT NULL,
    note TEXT,
    triaged_at BIGINT,

    analysis_status TEXT NOT NULL,
    analysis_error TEXT,
    analyser TEXT,
    analysed_at BIGINT,
    summary TEXT,
    sentiment TEXT,
    confidence DOUBLE PRECISION,
    category TEXT,
    -- Both lists have one entry on each line.
    key_themes TEXT,
    suggested_improvements TEXT,
    partial BIGINT
);

CREATE INDEX feedback_by_time ON feedback (created_at, id);
CREATE INDEX feedback_by_person ON feedback (realm, subject, created_at, id);
CREATE INDEX feedback_by_org ON feedback (realm, org, created_at, id);
CREATE INDEX feedback_by_digest ON feedback (digest, created_at);

-- `key_themes` again, in a form that can be counted.
CREATE TABLE themes (
    feedback_id TEXT NOT NULL REFERENCES feedback (id) ON DELETE CASCADE,
    theme TEXT NOT NULL,
    PRIMARY KEY (feedback_id, theme)
);
