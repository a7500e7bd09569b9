//! What this server stores.

use store::{Migration, Part, PersonalRows, jobs};

const MIGRATIONS: &[Migration] = &[
    jobs::TABLE,
    Migration::portable("feedback", include_str!("../migrations/feedback.sql")),
    Migration {
        name: "search",
        sqlite: include_str!("../migrations/search.sqlite.sql"),
        postgres: include_str!("../migrations/search.postgres.sql"),
    },
    Migration::portable("note_authors", include_str!("../migrations/note_authors.sql")),
];

/// The server's migrations and personal data. Deleting an item also deletes its themes and its
/// entry in the search index.
pub(crate) const DATA: Part = Part {
    personal_rows: &[
        PersonalRows::matching(
            "jobs",
            "job_key IN (SELECT id FROM feedback WHERE realm = :realm AND subject = :subject)",
        )
        .showing(&[]),
        PersonalRows::owned("feedback").without(&["digest", "note_realm", "note_subject"]),
        PersonalRows::matching(
            "feedback",
            "note_realm = :realm AND note_subject = :subject AND NOT (realm = :realm AND subject = :subject)",
        )
        .showing(&["id", "note", "note_author", "noted_at"])
        .pseudonymised("note_subject = :pseudonym, note_author = :pseudonym"),
    ],
    remains: &["If a model analyses feedback, its provider has been sent theirs."],
    retention_tables: &[("feedback", "created_at")],
    ..Part::new("feedback", MIGRATIONS)
};
