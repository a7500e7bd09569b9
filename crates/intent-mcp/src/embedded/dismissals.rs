//! Reading and writing the `dismissals` table.

use identity::Caller;
use store::{Database, FromRow, Owner, Rows, Sql, Timestamp};

/// Another person, by their real subject.
#[derive(FromRow)]
pub(super) struct Person {
    pub(super) subject: String,
    pub(super) name: Option<String>,
}

/// Returns the people whom the caller has dismissed, the latest first.
pub(super) async fn list(database: &Database, caller: &Caller) -> store::Result<Vec<Person>> {
    let select = Sql::new("SELECT other AS subject, other_name AS name FROM dismissals WHERE")
        .append(Owner::of(caller).filter())
        .push("ORDER BY created_at DESC");
    database.read(select).await?.all()
}

/// Returns the statement by which the caller dismisses `other`.
pub(super) fn addition(caller: &Caller, other: &Person) -> Sql {
    let row = [
        ("realm", (&caller.realm).into()),
        ("subject", (&caller.subject).into()),
        ("other", (&other.subject).into()),
        ("other_name", other.name.as_deref().into()),
        ("created_at", Timestamp::now().into()),
    ];
    Sql::insert("dismissals", row).push("ON CONFLICT DO NOTHING")
}

/// Returns the statement that ends the caller's dismissal of `other`.
pub(super) fn removal(caller: &Caller, other: &str) -> Sql {
    Sql::new("DELETE FROM dismissals WHERE other = ? AND")
        .bind(other)
        .append(Owner::of(caller).filter())
}
