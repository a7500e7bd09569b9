-- JSON: every rule that matched the request, with its decision and its mode.
ALTER TABLE audit ADD COLUMN matched_rules TEXT;
