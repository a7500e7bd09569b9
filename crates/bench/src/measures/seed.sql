-- $1 analysed rows, one a second, from 1,000 people in the realm $2.
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
INSERT INTO feedback (
    id, created_at, digest, realm, subject, org, feedback, tool_name,
    status, analysis_status, analyser, analysed_at, summary, sentiment, confidence, category,
    key_themes, suggested_improvements, partial
)
SELECT
    printf('00000000-0000-7000-8000-%012d', n), 1700000000000 + n * 1000, n, $2, 'user-' || (n % 1000), 'org-0',
    'A report on case' || n || ': the '
        || ('["export","search","login","upload","preview","sync","import"]' ->> (n % 7)) || ' was '
        || ('["slow","wrong","fine","empty","unclear","quick","late","lost","cut","odd","good"]' ->> (n % 11)),
    'tool' || (n % 13),
    iif(n = 777, 'resolved', 'new'), 'completed', 'built-in', 1700000000000 + n * 1000, 'About one case',
    '["positive","neutral","negative"]' ->> (n % 3), 0.5, 'other', '', '', 0
FROM numbers
