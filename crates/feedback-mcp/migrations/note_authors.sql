-- Who wrote the note, and when. Null for a note from before these were kept.
ALTER TABLE feedback ADD COLUMN note_realm TEXT;
ALTER TABLE feedback ADD COLUMN note_subject TEXT;
ALTER TABLE feedback ADD COLUMN note_author TEXT;
ALTER TABLE feedback ADD COLUMN noted_at BIGINT;
