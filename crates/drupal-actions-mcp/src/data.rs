//! What this server stores.

use store::{Holding, Migration, Part};

const MIGRATIONS: &[Migration] =
    &[Migration::portable("drupal", include_str!("../migrations/drupal.sql"))];

pub(crate) const DATA: Part = Part {
    holdings: &[
        Holding::owned("confirmations").showing(&["state", "entity", "ended_at", "result"]),
        Holding::owned("audit")
            .pseudonymised("subject = :pseudonym, acting_user = NULL, detail = NULL"),
    ],
    remains: &["Their Drupal account, announcements and events stay on the site, as does its log."],
    ageing: &[("audit", "time")],
    // For a day, repeating a confirmation returns its result.
    tidying: &["DELETE FROM confirmations WHERE deadline < :now - 86400000"],
    after_restore: &[approval::after_restore!("confirmations")],
    ..Part::new("drupal", MIGRATIONS)
};
