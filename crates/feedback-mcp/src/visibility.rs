//! Which feedback a caller may see.
//!
//! For people without an organization, the shared filters test `org = '' OR org IS NULL`, which
//! keeps a query off the index `feedback_by_org`. The column is never null here, so these
//! conditions test one value.

use identity::{Caller, Reach};
use store::{Organization, Owner, Sql};

/// Returns the condition for the rows that `caller` may see. Every query on a caller's behalf
/// includes it.
pub(crate) fn visible_to(caller: &Caller) -> Sql {
    if caller.reach() != Reach::Organization {
        return store::visible_to(caller);
    }
    let (own, shared) = (Owner::of(caller).filter(), in_organization(Organization::of(caller)));
    Sql::new("(").append(own).push("OR").append(shared).push(")")
}

/// Returns the condition for an organization's rows.
pub(crate) fn in_organization(Organization { realm, name }: Organization) -> Sql {
    Sql::new("(realm = ? AND org = ?)").bind(&realm).bind(name)
}
