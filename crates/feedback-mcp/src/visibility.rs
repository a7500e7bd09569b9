//! Which feedback a caller may see.

use identity::{Caller, Reach};
use store::Sql;

/// The condition for rows that `caller` may see. Every query on a caller's behalf includes it.
pub(crate) fn visible_to(caller: &Caller) -> Sql {
    match caller.reach() {
        Reach::Own => sent_by(caller),
        Reach::Organization => {
            Sql::new("(").append(sent_by(caller)).push("OR").append(in_group_of(caller)).push(")")
        }
        Reach::Everyone => Sql::new("1 = 1"),
    }
}

pub(crate) fn sent_by(caller: &Caller) -> Sql {
    Sql::new("(realm = ? AND subject = ?)").bind(&caller.realm).bind(&caller.subject)
}

pub(crate) fn in_group_of(caller: &Caller) -> Sql {
    let org = caller.org.as_deref().unwrap_or_default();
    Sql::new("(realm = ? AND org = ?)").bind(&caller.realm).bind(org)
}
