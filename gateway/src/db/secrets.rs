//! The table `secrets`, which holds small named values.

use store::{Database, Rows, Sql};

/// The name under which a gateway records its address, since the configuration need not give it.
pub(crate) const ADDRESS: &str = "address";

pub(crate) async fn get(database: &Database, name: &str) -> store::Result<Option<String>> {
    let select = Sql::new("SELECT value FROM secrets WHERE name = ?").bind(name);
    database.read(select).await?.optional_scalar()
}

/// Stores a value, in place of any other with this name.
pub(crate) async fn set(database: &Database, name: &str, value: &str) -> store::Result<()> {
    database.write(upsert(name, value)).await.map(drop)
}

/// Returns the statement that [`set`] runs.
pub(crate) fn upsert(name: &str, value: &str) -> Sql {
    Sql::insert("secrets", [("name", name.into()), ("value", value.into())])
        .push("ON CONFLICT (name) DO UPDATE SET value = excluded.value")
}

pub(crate) async fn remove(database: &Database, name: &str) -> store::Result<()> {
    database.write(Sql::new("DELETE FROM secrets WHERE name = ?").bind(name)).await.map(drop)
}
