-- Tokens that `up` and `token` have printed. The id is the token's `sid`; the token is not stored.
CREATE TABLE printed_tokens (
    id TEXT PRIMARY KEY,
    -- The key that signed it. Revoking that key removes the row.
    kid TEXT NOT NULL,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    org TEXT NOT NULL,
    person_name TEXT NOT NULL,
    command TEXT NOT NULL,
    scopes TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX printed_tokens_by_person ON printed_tokens (realm, subject);
