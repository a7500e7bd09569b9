//! What this server stores.

use store::{Migration, Part, PersonalRows};

const MIGRATIONS: &[Migration] =
    &[crate::LOGINS, Migration::portable("agent", include_str!("../migrations/agent.sql"))];

const IN_THEIR_CONVERSATIONS: &str =
    "conversation_id IN (SELECT id FROM conversations WHERE realm = :realm AND subject = :subject)";

pub(crate) const DATA: Part = Part {
    personal_rows: &[
        PersonalRows::matching("commands", IN_THEIR_CONVERSATIONS).without(&[
            "deadline",
            "hold",
            "is_stopping",
        ]),
        PersonalRows::matching("messages", IN_THEIR_CONVERSATIONS).without(&["deadline"]),
        PersonalRows::owned("conversations"),
        PersonalRows::owned("logins").without(&["digest"]),
    ],
    remains: &[
        "The model's provider has been sent their conversations.",
        "Other people's conversations keep any tool result that mentions them.",
    ],
    retention_tables: &[("conversations", "updated_at")],
    after_restore: &[approval::after_restore!("commands")],
    ..Part::new("agent", MIGRATIONS)
};
