-- English stems without stop words: in "not working", "not" matters.
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
CREATE TEXT SEARCH CONFIGURATION words (COPY = pg_catalog.english);
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING REPLACE english_stem WITH stems;

-- Punctuation goes first, or the parser would keep a path or a host name as one word.
ALTER TABLE feedback ADD COLUMN search_index tsvector GENERATED ALWAYS AS (
    to_tsvector('words', regexp_replace(
        feedback || ' ' || coalesce(context, '') || ' ' || coalesce(tool_name, '') || ' '
            || coalesce(summary, '') || ' ' || coalesce(key_themes, '') || ' ' || coalesce(note, ''),
        '[[:punct:]]|—|–|‘|’|“|”|«|»|…', ' ', 'g'
    ))
) STORED;

CREATE INDEX feedback_by_words ON feedback USING gin (search_index);
