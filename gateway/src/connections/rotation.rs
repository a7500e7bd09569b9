//! Moving what is encrypted to a new secret key.

use serde_json::Value;
use store::{Rows, Sql};

use super::Connections;

/// The tables with an `id` and a `sealed` column.
const SEALED_TABLES: [&str; 4] =
    ["connections", "ended_connections", "connection_attempts", "upstream_clients"];

/// How many encrypted rows there are, by the key that opens them.
#[derive(Default)]
pub struct SealedRows {
    pub current: usize,
    pub older: usize,
    pub lost: usize,
}

/// The result of rotating the secret key.
pub struct Rotation {
    /// Whether a key was made in the key file. Otherwise the operator's first key was used.
    pub made_key: bool,
    pub rows: SealedRows,
}

impl Connections {
    /// Encrypts everything with a new key: one that it makes in the key file, or else the first in
    /// the variable.
    pub(crate) async fn rotate_key(&self) -> anyhow::Result<Rotation> {
        // The file keeps two keys, so nothing may be left under its second.
        self.reseal().await?;
        let made_key = self.keys.rotate()?;
        self.reseal().await?;
        Ok(Rotation { made_key, rows: self.count_sealed().await? })
    }

    pub(crate) async fn count_sealed(&self) -> anyhow::Result<SealedRows> {
        let mut counts = SealedRows::default();
        for table in SEALED_TABLES {
            for (id, sealed) in self.sealed_rows(table).await? {
                match self.keys.open::<Value>(&id, &sealed)? {
                    Some(opened) if opened.is_current => counts.current += 1,
                    Some(_) => counts.older += 1,
                    None => counts.lost += 1,
                }
            }
        }
        Ok(counts)
    }

    /// Moves the rows that an older key opens to the first key.
    async fn reseal(&self) -> anyhow::Result<()> {
        for table in SEALED_TABLES {
            for (id, sealed) in self.sealed_rows(table).await? {
                let opened = self.keys.open::<Value>(&id, &sealed)?;
                let Some(opened) = opened.filter(|opened| !opened.is_current) else { continue };
                let new = self.keys.seal(&id, &opened.value)?;
                // A refresh may have stored newer tokens since.
                let update = Sql::update(table, [("sealed", (&new).into())])
                    .push("WHERE id = ? AND sealed = ?");
                self.database.write(update.bind(&id).bind(&sealed)).await?;
            }
        }
        Ok(())
    }

    async fn sealed_rows(&self, table: &'static str) -> store::Result<Vec<(String, String)>> {
        self.database.read(Sql::new("SELECT id, sealed FROM").push(table)).await?.all()
    }
}
