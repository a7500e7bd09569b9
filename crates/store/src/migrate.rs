//! Bringing a database up to this version.

use anyhow::bail;
use sqlx::{
    AnyConnection, Connection, Executor, Row, SqlSafeStr,
    migrate::{MigrateError, MigrationType, Migrator},
};

use crate::Dialect;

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

/// Closes the connection. Without a list of migrations, the number is 0.
pub(crate) async fn last_migration(
    mut connection: AnyConnection,
    has_list: bool,
) -> anyhow::Result<i64> {
    let mut last = 0;
    if has_list {
        let select = "SELECT coalesce(max(version), 0) FROM _sqlx_migrations";
        last = connection.fetch_one(select).await?.try_get(0)?;
    }
    connection.close().await?;
    Ok(last)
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
