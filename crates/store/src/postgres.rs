//! Opening a PostgreSQL schema.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row, any::AnyPoolOptions};

use crate::{
    Database, Dialect, Migration, Sql,
    migrate::{last_migration, migrate},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

const BECOME_OWNER: &str =
    "SELECT set_config('role', pg_get_userbyid(nspowner), false) FROM pg_namespace
    WHERE nspname = current_schema() AND pg_has_role(nspowner, 'MEMBER')";

async fn connect(url: &str) -> anyhow::Result<AnyConnection> {
    tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect(url))
        .await
        .context("the server does not answer; check the host and port")?
        .map_err(|error| anyhow!("{error}; check that the server runs and the URL is right"))
}

/// The number of its last migration, or 0.
pub(crate) async fn version(url: &SecretString, schema: &'static str) -> anyhow::Result<i64> {
    let mut connection = connect(url.expose_secret()).await?;
    let list = Sql::new("SELECT has_schema_privilege(schemaname, 'USAGE') FROM pg_tables")
        .push("WHERE schemaname = ? AND tablename = '_sqlx_migrations'")
        .bind(schema);
    let list = list.into_query(Dialect::Postgres)?.fetch_optional(&mut connection).await?;
    ensure!(
        list.as_ref().map_or(Ok(true), |row| row.try_get(0))?,
        "this role may not read it; use one that is a member of every part's role"
    );
    enter(&mut connection, schema).await?;
    last_migration(connection, list.is_some()).await
}

pub(crate) async fn open(
    url: &SecretString,
    schema: &'static str,
    migrations: &[Migration],
) -> anyhow::Result<Database> {
    let url = url.expose_secret();
    let mut connection = connect(url).await?;
    create_schema(&mut connection, schema).await?;
    enter(&mut connection, schema).await?;
    // So that tables which an admin's restore or command creates belong to the part's own role.
    connection.execute(BECOME_OWNER).await?;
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
    if existing.into_query(Dialect::Postgres)?.fetch_optional(&mut *transaction).await?.is_none() {
        transaction.execute(AssertSqlSafe(format!(r#"CREATE SCHEMA "{schema}""#))).await?;
    }
    transaction.commit().await
}

async fn enter(connection: &mut AnyConnection, schema: &'static str) -> sqlx::Result<()> {
    connection.execute(AssertSqlSafe(format!(r#"SET search_path TO "{schema}""#))).await.map(drop)
}
