//! What a part stores, described as data, so that backups, erasure and retention are written once.

use std::time::Duration;

use anyhow::Context;

use crate::{Database, Holding, Location, Migration, Result, Sql, now, postgres, sqlite};

const DAY: i64 = 86_400_000;
const SWEEP_EVERY: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub struct Part {
    /// Of its SQLite file or PostgreSQL schema.
    pub name: &'static str,
    pub migrations: &'static [Migration],
    /// Every row that is about a person. Rows come before those that their condition refers to.
    pub holdings: &'static [Holding],
    /// What an erasure cannot reach, as sentences for the operator.
    pub remains: &'static [&'static str],
    /// The tables that retention covers, each with an `id`, and the column that dates a row.
    pub ageing: &'static [(&'static str, &'static str)],
    /// Statements that remove working rows, whatever the retention. These and the next can use `:now`.
    pub tidying: &'static [&'static str],
    /// Statements that follow an erasure or a sweep.
    pub after_deletion: &'static [&'static str],
    pub after_restore: &'static [&'static str],
}

impl Part {
    /// One with no rules yet, for `..`.
    pub const fn new(name: &'static str, migrations: &'static [Migration]) -> Self {
        Self {
            name,
            migrations,
            holdings: &[],
            remains: &[],
            ageing: &[],
            tidying: &[],
            after_deletion: &[],
            after_restore: &[],
        }
    }

    pub async fn open(&self, location: &Location) -> anyhow::Result<Database> {
        Database::open(location, self.name, self.migrations).await
    }

    /// Opens it with its first `version` migrations, and no later one.
    pub(crate) async fn open_at(
        &self,
        location: &Location,
        version: usize,
    ) -> anyhow::Result<Database> {
        let migrations = self.migrations.get(..version).unwrap_or(self.migrations);
        Database::open(location, self.name, migrations).await
    }

    /// How many migrations it has had at `location`, or `None` if it has never run there.
    pub async fn stored_version(&self, location: &Location) -> anyhow::Result<Option<usize>> {
        sqlx::any::install_default_drivers();
        let version = match location {
            Location::Sqlite(directory) => {
                sqlite::version(&sqlite::file(directory, self.name)).await
            }
            Location::Postgres(url) => postgres::version(url, self.name).await,
        };
        let version = version.with_context(|| format!("cannot use {}", location.of(self.name)))?;
        Ok(usize::try_from(version).ok().filter(|&version| version > 0))
    }

    /// Tidies, and removes rows as they grow older than `retention_days`, for ever.
    pub async fn keep_house(&self, database: &Database, retention_days: Option<u32>) {
        loop {
            if let Err(error) = self.remove_old_rows(database, retention_days).await {
                tracing::warn!(part = self.name, %error, "cannot remove old rows");
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    async fn remove_old_rows(&self, database: &Database, days: Option<u32>) -> Result<()> {
        for statement in self.tidying {
            database.write(Sql::named(statement, &[("now", now().into())])).await?;
        }
        let Some(days) = days else { return Ok(()) };
        self.sweep(database, now() - i64::from(days) * DAY).await
    }

    /// A few rows at a time, so that new ones are not held up.
    async fn sweep(&self, database: &Database, cutoff: i64) -> Result<()> {
        for &(table, time) in self.ageing {
            let delete = (Sql::new("DELETE FROM").push(table))
                .append(Sql::new("WHERE id IN (SELECT id FROM").push(table))
                .append(Sql::new("WHERE").push(time).push("< ? LIMIT 1000) RETURNING 1"))
                .bind(cutoff);
            loop {
                let mut transaction = database.begin().await?;
                if transaction.run(delete.clone()).await?.is_empty() {
                    break;
                }
                transaction.run_all(self.after_deletion).await?;
                transaction.commit().await?;
            }
        }
        Ok(())
    }
}
