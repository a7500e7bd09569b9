//! SQL conditions that select rows by their owner.

use identity::{Profile, Reach};
use store::Sql;

/// The rows of one person, in a table with `realm` and `subject`.
pub(crate) fn owned_by(realm: &str, subject: &str) -> Sql {
    Sql::new("(realm = ? AND subject = ?)").bind(realm).bind(subject)
}

/// The rows of a person's organization, in a table with `realm` and `org`.
pub(crate) fn in_group_of(person: &Profile) -> Sql {
    Sql::new("(realm = ? AND coalesce(org, '') = ?)").bind(&person.realm).bind(org_of(person))
}

/// The rows that `person` may see, in a table with all three.
pub(crate) fn visible_to(person: &Profile) -> Sql {
    let own = owned_by(&person.realm, &person.subject);
    match person.reach() {
        Reach::Own => own,
        Reach::Organization => {
            Sql::new("(").append(own).push("OR").append(in_group_of(person)).push(")")
        }
        Reach::Everyone => Sql::new("1 = 1"),
    }
}

/// As it is stored.
pub(crate) fn org_of(person: &Profile) -> &str {
    person.org.as_deref().unwrap_or_default()
}
