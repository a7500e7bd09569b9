-- Each `sealed` is JSON, encrypted with the secret key and bound to the row's `id`.

-- One person's or service's account at an upstream.
CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    -- A digest of the upstream's URL, so that another server never gets the tokens.
    server TEXT NOT NULL,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- A service's credential, or empty for a person.
    credential TEXT NOT NULL,
    scopes TEXT NOT NULL,
    -- What the server has since asked for, to be requested with the next consent.
    wanted_scopes TEXT NOT NULL DEFAULT '',
    sealed TEXT NOT NULL,
    -- Counts the refreshes that have ended, in success or not.
    refreshes BIGINT NOT NULL DEFAULT 0,
    -- After a refresh that failed: when the next may be tried, and whether the server said no.
    retry_at BIGINT,
    was_declined BIGINT NOT NULL DEFAULT 0,
    -- While one replica refreshes, the others wait: a refresh token may work only once.
    busy_until BIGINT,
    created_at BIGINT NOT NULL,
    UNIQUE (realm, subject, credential, namespace)
);
CREATE INDEX connections_by_server ON connections (namespace, server);

-- The tokens of a connection that has ended, until its authorization server has revoked them.
CREATE TABLE ended_connections (
    id TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    sealed TEXT NOT NULL
);

-- A person's visit to an authorization server, until they come back.
CREATE TABLE connection_attempts (
    -- The SHA-256 of its `state`.
    id TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    realm TEXT NOT NULL,
    subject TEXT NOT NULL,
    sealed TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The clients that the gateway has registered at authorization servers.
CREATE TABLE upstream_clients (
    -- A digest of the namespace, the upstream, the issuer and the redirect URI.
    id TEXT PRIMARY KEY,
    sealed TEXT NOT NULL
);
