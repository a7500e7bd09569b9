//! One part's database.

use std::{sync::Arc, time::Duration};

use futures::stream::BoxStream;
use sqlx::{Any, AnyPool, any::AnyRow};
use tokio_util::task::AbortOnDropHandle;

use crate::{Location, Migration, Result, Sql, Timestamp, damage, postgres, sqlite};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// The connection pools of one part's database. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Database {
    pub(crate) dialect: Dialect,
    pub(crate) readers: AnyPool,
    /// The pool for writes. On SQLite it has one connection, so that writers queue here rather than
    /// poll the file's lock.
    pub(crate) writers: AnyPool,
    /// The task that keeps the part's roster current, until the last clone is dropped.
    pub(crate) upkeep: Option<Arc<AbortOnDropHandle<()>>>,
}

impl Database {
    /// Opens the file or schema named `part`, creating it and applying `migrations` as needed.
    pub async fn open(
        location: &Location,
        part: &'static str,
        migrations: &[Migration],
    ) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let opened = match location {
            Location::Sqlite(directory) => {
                sqlite::open(&sqlite::file(directory, part), migrations).await
            }
            Location::Postgres(url) => postgres::open(url, part, migrations).await,
        };
        opened.map_err(|error| damage::unusable(error, location, part))
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Runs a query that writes nothing.
    pub async fn read(&self, sql: Sql) -> Result<Vec<AnyRow>> {
        sql.into_query(self.dialect)?.fetch_all(&self.readers).await
    }

    /// Runs one writing statement, and gives the rows of its `RETURNING` clause.
    pub async fn write(&self, sql: Sql) -> Result<Vec<AnyRow>> {
        sql.into_query(self.dialect)?.fetch_all(&self.writers).await
    }

    /// Starts a writing transaction. Dropping it rolls back.
    pub async fn begin(&self) -> Result<Transaction> {
        // A deferred transaction that reads first fails, without waiting, if another process writes.
        let inner = match self.dialect {
            Dialect::Sqlite => self.writers.begin_with("BEGIN IMMEDIATE").await?,
            Dialect::Postgres => self.writers.begin().await?,
        };
        Ok(Transaction { inner, dialect: self.dialect })
    }

    /// Starts a transaction that reads everything as of one moment, and holds up no writer.
    pub(crate) async fn snapshot(&self) -> Result<Transaction> {
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        Ok(Transaction { inner: self.readers.begin_with(begin).await?, dialect: self.dialect })
    }

    /// Whether the database answers promptly.
    pub async fn is_reachable(&self) -> bool {
        let ping = self.read(Sql::new("SELECT 1"));
        matches!(tokio::time::timeout(Duration::from_secs(2), ping).await, Ok(Ok(_)))
    }

    /// Closes every connection, which folds SQLite's write-ahead log into its file.
    pub async fn close(&self) {
        if let Some(upkeep) = &self.upkeep {
            upkeep.abort();
        }
        self.readers.close().await;
        self.writers.close().await;
    }
}

pub struct Transaction {
    inner: sqlx::Transaction<'static, Any>,
    pub(crate) dialect: Dialect,
}

impl Transaction {
    /// Runs a statement and gives its rows, if it returns any.
    pub async fn run(&mut self, sql: Sql) -> Result<Vec<AnyRow>> {
        sql.into_query(self.dialect)?.fetch_all(&mut *self.inner).await
    }

    /// Runs statements that need no value but `:now`.
    pub(crate) async fn run_all(&mut self, statements: &[&'static str]) -> Result<()> {
        for statement in statements {
            self.run(Sql::named(statement, &[("now", Timestamp::now().into())])).await?;
        }
        Ok(())
    }

    /// Runs a query as [`Self::run`] does, for more rows than fit in memory.
    pub(crate) fn stream(&mut self, sql: Sql) -> Result<BoxStream<'_, Result<AnyRow>>> {
        Ok(sql.into_query(self.dialect)?.fetch(&mut *self.inner))
    }

    /// Waits until no other transaction, on any replica, holds `name`; holds it until the end.
    pub async fn lock(&mut self, name: &str) -> Result<()> {
        // SQLite already has one writer at a time.
        if self.dialect == Dialect::Postgres {
            let lock = "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(?, 0))";
            self.run(Sql::new(lock).bind(name)).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        self.inner.commit().await
    }
}
