//! Opening a SQLite file.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use sqlx::{AnyConnection, Connection, Executor, any::AnyPoolOptions};

use crate::{
    Database, Dialect, Migration,
    migrate::{last_migration, migrate},
};

/// `FULL` syncs every commit, so an acknowledged write also survives a power cut.
const WRITER: &str =
    "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
const READER: &str = "PRAGMA busy_timeout = 10000; PRAGMA query_only = ON";

pub(crate) fn file(directory: &Path, part: &str) -> PathBuf {
    directory.join(format!("{part}.db"))
}

fn url_of(file: &Path) -> anyhow::Result<String> {
    let url = url::Url::from_file_path(file).ok().context("the path is not absolute")?;
    Ok(format!("sqlite://{}", url.path()))
}

/// The number of its last migration, or 0.
pub(crate) async fn version(file: &Path) -> anyhow::Result<i64> {
    if !file.try_exists()? {
        return Ok(0);
    }
    let mut connection = AnyConnection::connect(&url_of(file)?).await?;
    connection.execute(READER).await?;
    let is_set_up = "SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'";
    let is_set_up = connection.fetch_optional(is_set_up).await?.is_some();
    last_migration(connection, is_set_up).await
}

pub(crate) async fn open(file: &Path, migrations: &[Migration]) -> anyhow::Result<Database> {
    let path = file.to_owned();
    let _set_up_lock = tokio::task::spawn_blocking(move || create_and_lock(&path))
        .await?
        .context("choose a directory that you can write to, with `--data-dir`")?;

    let url = url_of(file)?;
    let pool = |connections: u32, pragmas: &'static str| {
        AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(Duration::from_secs(15))
            .test_before_acquire(false)
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(pragmas).await.map(drop) })
            })
            .connect_lazy(&url)
    };

    // Not through a pool, which would retry a damaged file and then report only a time-out.
    let mut connection = AnyConnection::connect(&url).await?;
    connection.execute(WRITER).await?;
    migrate(connection, Dialect::Sqlite, migrations).await?;
    Ok(Database { dialect: Dialect::Sqlite, readers: pool(4, READER)?, writers: pool(1, WRITER)? })
}

/// Creates the file for this user alone; SQLite gives its side files the same mode. The lock makes
/// processes that start together take turns, as sqlx has no migration lock for SQLite.
fn create_and_lock(file: &Path) -> io::Result<File> {
    let (mut directory, mut private) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    }
    directory.recursive(true).create(file.parent().unwrap_or(file))?;

    let lock =
        private.write(true).create(true).truncate(false).open(file.with_extension("lock"))?;
    lock.lock()?;
    // Never open an existing database here: closing it would drop SQLite's own locks on it.
    match private.create_new(true).open(file) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    #[cfg(unix)]
    make_private(file)?;
    Ok(lock)
}

/// A file that was copied or restored has the mode of whatever put it there.
#[cfg(unix)]
fn make_private(file: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    if file.metadata()?.permissions().mode() & 0o077 != 0
        && let Err(error) = std::fs::set_permissions(file, PermissionsExt::from_mode(0o600))
    {
        tracing::warn!(
            "other users can read `{}`, and that cannot be changed: {error}",
            file.display()
        );
    }
    Ok(())
}
