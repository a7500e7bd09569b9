-- The index needs an integer key, and VACUUM may renumber a table's implicit one.
CREATE TABLE search_keys (
    search_key INTEGER PRIMARY KEY,
    feedback_id TEXT NOT NULL UNIQUE
);

CREATE VIRTUAL TABLE search_index USING fts5 (
    feedback, context, tool_name, summary, key_themes, note,
    content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 0'
);

CREATE TRIGGER search_insert AFTER INSERT ON feedback BEGIN
    INSERT INTO search_keys (feedback_id) VALUES (new.id);
    INSERT INTO search_index (rowid, feedback, context, tool_name, summary, key_themes, note)
    VALUES (last_insert_rowid(), new.feedback, new.context, new.tool_name, new.summary, new.key_themes, new.note);
END;

CREATE TRIGGER search_update AFTER UPDATE OF feedback, context, tool_name, summary, key_themes, note ON feedback BEGIN
    INSERT OR REPLACE INTO search_index (rowid, feedback, context, tool_name, summary, key_themes, note)
    SELECT search_key, new.feedback, new.context, new.tool_name, new.summary, new.key_themes, new.note
    FROM search_keys WHERE feedback_id = new.id;
END;

CREATE TRIGGER search_delete AFTER DELETE ON feedback BEGIN
    DELETE FROM search_index WHERE rowid = (SELECT search_key FROM search_keys WHERE feedback_id = old.id);
    DELETE FROM search_keys WHERE feedback_id = old.id;
END;
