//! What this server stores.

use store::{Migration, Part, PersonalRows};

const MIGRATIONS: &[Migration] =
    &[Migration::portable("drupal", include_str!("../migrations/drupal.sql"))];

pub(crate) const DATA: Part = Part {
    personal_rows: &[
        PersonalRows::owned("confirmations").showing(&["state", "entity", "ended_at", "result"]),
        PersonalRows::owned("audit")
            .pseudonymised("subject = :pseudonym, acting_user = NULL, detail = NULL"),
    ],
    remains: &["Their Drupal account, announcements and events stay on the site, as does its log."],
    retention_tables: &[("audit", "time")],
    // For a day, repeating a confirmation returns its result.
    cleanup: &["DELETE FROM confirmations WHERE deadline < :now - 86400000"],
    after_restore: &[approval::after_restore!("confirmations")],
    ..Part::new("drupal", MIGRATIONS)
};
