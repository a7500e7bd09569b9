-- The index needs an integer key. It rises with `created_at`, so a search can stop at a full page.
CREATE TABLE search_keys (
    search_key INTEGER PRIMARY KEY,
    feedback_id TEXT NOT NULL UNIQUE
);

-- `labels` has a word for the sender, their group and each filter's value, so a search skips the rest.
CREATE VIRTUAL TABLE search_index USING fts5 (
    words, labels,
    content = '', contentless_delete = 1, detail = column,
    tokenize = 'porter unicode61 remove_diacritics 0'
);

CREATE VIEW searchable AS
SELECT
    id,
    search_key,
    concat_ws(' ', feedback, context, tool_name, summary, key_themes, note) AS words,
    concat_ws(' ',
        'person' || hex(realm || subject), 'group' || hex(realm || org), 'org' || hex(org),
        'user' || hex(lower(subject)), 'user' || hex(lower(user_email)), 'tool' || hex(lower(tool_name)),
        'status' || hex(status), 'analysisstatus' || hex(analysis_status),
        'kind' || hex(kind), 'sentiment' || hex(sentiment), 'category' || hex(category)
    ) AS labels
FROM feedback JOIN search_keys ON feedback_id = id;

CREATE TRIGGER search_insert AFTER INSERT ON feedback BEGIN
    INSERT INTO search_keys
    SELECT coalesce(max(search_key) + 1, new.created_at << 16), new.id FROM search_keys
    WHERE search_key >= new.created_at << 16 AND search_key < (new.created_at + 1) << 16;
    INSERT INTO search_index (rowid, words, labels)
    SELECT search_key, words, labels FROM searchable WHERE id = new.id;
END;

CREATE TRIGGER search_update AFTER UPDATE ON feedback BEGIN
    INSERT OR REPLACE INTO search_index (rowid, words, labels)
    SELECT search_key, words, labels FROM searchable WHERE id = new.id;
END;

CREATE TRIGGER search_delete AFTER DELETE ON feedback BEGIN
    DELETE FROM search_index WHERE rowid = (SELECT search_key FROM search_keys WHERE feedback_id = old.id);
    DELETE FROM search_keys WHERE feedback_id = old.id;
END;
