//! Opening a PostgreSQL schema.

use std::time::Duration;

use anyhow::{Context, anyhow};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, any::AnyPoolOptions};

use crate::{Database, Dialect, Migration, Sql, migrate::migrate};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn open(
    url: &SecretString,
    schema: &'static str,
    migrations: &[Migration],
) -> anyhow::Result<Database> {
    let url = url.expose_secret();
    let mut connection = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect(url))
        .await
        .context("the server does not answer; check the host and port")?
        .map_err(|error| anyhow!("{error}; check that the server runs and the URL is right"))?;
    create_schema(&mut connection, schema).await?;
    enter(&mut connection, schema).await?;
    migrate(connection, Dialect::Postgres, migrations).await?;

    let pool = AnyPoolOptions::new()
        .max_connections(8)
        .acquire_timeout(CONNECT_TIMEOUT)
        .after_connect(move |connection, _| Box::pin(enter(connection, schema)))
        .connect_lazy(url)?;
    Ok(Database { dialect: Dialect::Postgres, readers: pool.clone(), writers: pool })
}

/// `IF NOT EXISTS` would race with other replicas, and needs a right that a part's role may lack.
async fn create_schema(connection: &mut AnyConnection, schema: &'static str) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    transaction.execute("SELECT 1 FROM pg_advisory_xact_lock(hashtext('countersign'))").await?;
    let existing = Sql::new("SELECT 1 FROM pg_namespace WHERE nspname = ?").bind(schema);
    if existing.into_query()?.fetch_optional(&mut *transaction).await?.is_none() {
        transaction.execute(AssertSqlSafe(format!(r#"CREATE SCHEMA "{schema}""#))).await?;
    }
    transaction.commit().await
}

async fn enter(connection: &mut AnyConnection, schema: &'static str) -> sqlx::Result<()> {
    connection.execute(AssertSqlSafe(format!(r#"SET search_path TO "{schema}""#))).await.map(drop)
}
