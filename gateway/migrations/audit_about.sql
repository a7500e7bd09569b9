-- The person whom an admin's action was about: the holder of a revoked client, or the owner of a new
-- credential. In rows from before these columns, the realm is null where it is not known.
ALTER TABLE audit ADD COLUMN about_realm TEXT;
ALTER TABLE audit ADD COLUMN about_subject TEXT;
