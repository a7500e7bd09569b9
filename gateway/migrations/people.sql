-- Every secret is stored as its SHA-256. An `org` is empty for people without one.

-- One sign-in, which a browser's session and the grants made from it share.
CREATE TABLE logins (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- The provider's latest claims; in the realm `local`, the profile from the link.
    claims TEXT NOT NULL,
    -- Encrypted with the login's key, which is stored only inside each `login_key`.
    provider_tokens TEXT,
    checked_at BIGINT NOT NULL,
    -- While one request asks the provider, the others wait: its refresh token may work only once.
    busy_until BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL
);
CREATE INDEX logins_by_person ON logins (realm, subject);

CREATE TABLE login_links (
    hash TEXT PRIMARY KEY,
    subject TEXT NOT NULL,
    profile TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    login TEXT NOT NULL REFERENCES logins (id) ON DELETE CASCADE,
    -- Encrypted with the cookie.
    login_key TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_login ON sessions (login);

-- Those that registered themselves.
CREATE TABLE clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    -- One on each line.
    redirect_uris TEXT NOT NULL,
    secret_hash TEXT,
    used_at BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX clients_unused ON clients (expires_at) WHERE used_at IS NULL;

-- One consent.
CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    login TEXT NOT NULL,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    org TEXT NOT NULL,
    person_name TEXT NOT NULL,
    client_id TEXT NOT NULL,
    client_name TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    -- The one namespace that it was asked for, if it was not for `/mcp`.
    namespace TEXT,
    scopes TEXT NOT NULL,
    code_challenge TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When it last gave a token; null until its code is redeemed.
    used_at BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX grants_by_person ON grants (realm, subject);
CREATE INDEX grants_by_login ON grants (login);

-- A grant's code and refresh tokens. Spent ones stay, so that a second use is noticed.
CREATE TABLE tickets (
    hash TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- Encrypted with the ticket; null once it is spent.
    login_key TEXT,
    spent_at BIGINT,
    -- The ticket that follows, encrypted with this one and kept briefly.
    successor TEXT
);
CREATE INDEX tickets_by_grant ON tickets (grant_id);
CREATE INDEX tickets_with_successor ON tickets (spent_at) WHERE successor IS NOT NULL;

CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    realm TEXT NOT NULL,
    org TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The owner's.
    subject TEXT NOT NULL,
    -- The subject of the admin who made it in the console, and so has seen its token.
    maker TEXT,
    scopes TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    UNIQUE (realm, org, name)
);

-- Grants and credentials whose tokens have not expired by themselves.
CREATE TABLE revocations (
    id TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

CREATE TABLE blocks (
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    blocked_at BIGINT NOT NULL,
    -- Tokens from before this stay void.
    lifted_at BIGINT,
    PRIMARY KEY (realm, subject)
);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    -- A subject in the caller's realm.
    decided_by TEXT,
    decided_at BIGINT,
    reason TEXT,
    ended_at BIGINT,
    result TEXT,

    created_at BIGINT NOT NULL,
    -- Of the caller, the tool and the arguments.
    fingerprint TEXT NOT NULL,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    org TEXT NOT NULL,
    -- The person who answers for the call: the caller, or a service's owner.
    owner TEXT NOT NULL,
    -- The grant or credential that it was asked through, and that credential's maker.
    grant_id TEXT,
    maker TEXT,
    caller_name TEXT NOT NULL,
    client TEXT,
    tool TEXT NOT NULL,
    rule TEXT NOT NULL,
    -- JSON: who may approve, for how long, and the rule's reason.
    terms TEXT NOT NULL,
    -- JSON: the name and roles of whoever decided.
    decider TEXT,
    -- Whether the caller has heard of a denial.
    told BIGINT NOT NULL DEFAULT 0,
    -- Whether its result is a failure.
    failed BIGINT NOT NULL DEFAULT 0,
    arguments TEXT
);
CREATE INDEX approvals_by_call ON approvals (fingerprint, created_at);
CREATE INDEX approvals_by_time ON approvals (created_at);
CREATE INDEX approvals_by_state ON approvals (state, realm, subject);

ALTER TABLE audit ADD COLUMN approval TEXT;
