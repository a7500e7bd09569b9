-- When the ticket that follows this one was spent. Until the grace after that has passed, a spent
-- refresh token keeps its `successor` and its `login_key`.
ALTER TABLE tickets ADD COLUMN superseded_at BIGINT;
UPDATE tickets SET superseded_at = spent.next_spent_at
FROM (
    SELECT hash, lead(spent_at) OVER (PARTITION BY grant_id ORDER BY spent_at) AS next_spent_at
    FROM tickets WHERE spent_at IS NOT NULL
) AS spent
WHERE spent.hash = tickets.hash;

-- JSON: what came of last asking the provider, for the requests that share the answer.
ALTER TABLE logins ADD COLUMN last_check TEXT NOT NULL DEFAULT '';
