//! Where an installation keeps its data.

use std::{fmt, path::PathBuf};

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};
use service::Settings;

use crate::sqlite;

#[derive(Clone, Debug)]
pub enum Location {
    /// A directory with one file for each part.
    Sqlite(PathBuf),
    /// A database with one schema for each part.
    Postgres(SecretString),
}

impl Location {
    /// PostgreSQL if `DATABASE_URL` is set, otherwise SQLite in `data_dir`.
    pub fn choose(settings: &Settings, data_dir: Option<PathBuf>) -> anyhow::Result<Self> {
        let Some(url) = settings.secret("DATABASE_URL")? else {
            let dir = data_dir.context("there is no home directory for data; pass `--data-dir`")?;
            return Ok(Self::Sqlite(std::path::absolute(dir)?));
        };
        ensure!(
            url::Url::parse(url.expose_secret())
                .is_ok_and(|url| matches!(url.scheme(), "postgres" | "postgresql")),
            "`DATABASE_URL` must look like `postgres://user:password@host/database`, with special \
             characters in the password percent-encoded; unset it to use SQLite"
        );
        Ok(Self::Postgres(url))
    }

    /// Where `part` is, for a message.
    pub(crate) fn of(&self, part: &str) -> String {
        match self {
            Self::Sqlite(directory) => format!("`{}`", sqlite::file(directory, part).display()),
            Self::Postgres(_) => format!("the schema `{part}` at `DATABASE_URL`"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(directory) => write!(formatter, "`{}`", directory.display()),
            Self::Postgres(_) => formatter.write_str("the database at `DATABASE_URL`"),
        }
    }
}
