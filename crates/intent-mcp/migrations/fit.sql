-- `seeks`, `offers` or `both`. If it is NULL, it is read from the payload.
ALTER TABLE intents ADD COLUMN stance TEXT;
-- What a person who fits would say. It is part of the embedding, and nobody else sees it.
ALTER TABLE intents ADD COLUMN counterpart TEXT;

-- One person's request to meet another. Each sees the other's contact only once it is accepted.
CREATE TABLE introductions (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    org TEXT NOT NULL,
    -- `waiting`, `accepted` or `declined`. The asker is never told of the last.
    state TEXT NOT NULL,
    -- 1 once the asker has taken it back. The state stays, so that asking again cannot undo a decline.
    withdrawn BIGINT NOT NULL DEFAULT 0,
    note TEXT NOT NULL,
    created_at BIGINT NOT NULL,

    asker TEXT NOT NULL,
    asker_name TEXT,
    -- The intent that matched, as the other person saw it.
    asker_intent TEXT NOT NULL,
    asker_contact TEXT NOT NULL,

    recipient TEXT NOT NULL,
    recipient_name TEXT,
    recipient_intent TEXT NOT NULL,
    recipient_contact TEXT
);

CREATE UNIQUE INDEX introductions_by_asker ON introductions (realm, asker, org, recipient);
CREATE INDEX introductions_by_recipient ON introductions (realm, recipient, org);

-- The people whom someone does not want to see again.
CREATE TABLE dismissals (
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    other TEXT NOT NULL,
    other_name TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (realm, subject, other)
);
