//! Bringing a database up to this version.

use anyhow::bail;
use sqlx::{
    AnyConnection, Connection, Executor, SqlSafeStr,
    any::AnyRow,
    migrate::{MigrateError, MigrationType, Migrator},
};

use crate::{Dialect, Rows};

/// One step of a part's schema. Its number is its place in the part's list, so a list only grows
/// at the end, and a released step is never edited.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub name: &'static str,
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

impl Migration {
    /// A step that reads the same in both dialects.
    pub const fn portable(name: &'static str, sql: &'static str) -> Self {
        Self { name, sqlite: sql, postgres: sql }
    }
}

/// How far a database has been set up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Schema {
    /// The number of its last migration, or 0.
    pub(crate) version: usize,
    /// Whether it stands in for a lost one, and no restore has filled it yet.
    pub(crate) awaits_restore: bool,
}

/// Takes the names of the database's tables, and closes the connection.
pub(crate) async fn read_schema(
    mut connection: AnyConnection,
    tables: &[AnyRow],
) -> anyhow::Result<Schema> {
    let tables: Vec<String> = tables.scalars()?;
    let has = |name| tables.iter().any(|table| table == name);
    let mut last = 0_i64;
    if has("_sqlx_migrations") {
        let select = "SELECT coalesce(max(version), 0) FROM _sqlx_migrations";
        last = connection.fetch_all(select).await?.scalar()?;
    }
    connection.close().await?;
    Ok(Schema { version: last.try_into()?, awaits_restore: has("_awaits_restore") })
}

/// Takes the connection, because only closing it frees PostgreSQL's lock after a failure.
pub(crate) async fn migrate(
    mut connection: AnyConnection,
    dialect: Dialect,
    migrations: &[Migration],
) -> anyhow::Result<()> {
    let steps = migrations.iter().zip(1..).map(|(step, number)| {
        let sql = match dialect {
            Dialect::Sqlite => step.sqlite,
            Dialect::Postgres => step.postgres,
        };
        let (name, sql) = (step.name.into(), sql.into_sql_str());
        sqlx::migrate::Migration::new(number, name, MigrationType::Simple, sql, false)
    });
    let migrator = Migrator::with_migrations(steps.collect());
    let outcome = migrator.run_direct(None, &mut connection, false).await;
    connection.close().await?;

    if let Err(MigrateError::VersionMissing(found)) = outcome {
        bail!(
            "it was written by a newer version of Countersign (it has migration {found}, and this \
             version knows {}); upgrade Countersign, or restore a backup from this version",
            migrations.len()
        );
    }
    Ok(outcome?)
}
