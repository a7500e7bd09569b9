//! The key that encrypts upstreams' tokens. It is in neither the database nor a backup.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use secrecy::ExposeSecret;
use serde::{Serialize, de::DeserializeOwned};
use service::Settings;
use store::Location;
use tempfile::NamedTempFile;

use crate::util::Secret;

const VARIABLE: &str = "COUNTERSIGN_SECRET_KEY";
const FILE: &str = "secret.key";
const MIN_LENGTH: usize = 32;
const HOW_TO_MAKE: &str = "make one with `openssl rand -base64 32`";

/// Where the keys are. The first encrypts, and any of them decrypts.
#[derive(Clone)]
pub(crate) enum SecretKeys {
    Variable(Vec<Secret>),
    /// A file that is made at first use. It is read each time, since a command may rotate it.
    File(PathBuf),
    /// PostgreSQL's replicas share no directory, so only the variable will do.
    Missing,
}

/// A decrypted value.
pub(super) struct Opened<T> {
    pub(super) value: T,
    /// Whether it was encrypted with the first key.
    pub(super) is_current: bool,
}

impl SecretKeys {
    pub(crate) fn locate(settings: &Settings, location: &Location) -> anyhow::Result<Self> {
        Ok(match (settings.secret(VARIABLE)?, location) {
            (Some(text), _) => Self::Variable(parse(text.expose_secret(), VARIABLE)?),
            (None, Location::Sqlite(directory)) => Self::File(directory.join(FILE)),
            (None, Location::Postgres(_)) => Self::Missing,
        })
    }

    /// Fails if nothing could be encrypted.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        self.read().map(drop)
    }

    /// Encrypts `value` for the row with this `id`.
    pub(super) fn seal(&self, id: &str, value: &impl Serialize) -> anyhow::Result<String> {
        if let Self::File(path) = self
            && !path.exists()
        {
            // Another process may be first, and then its key counts.
            match staged(path, &[Secret::generate()])?.persist_noclobber(path) {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(failure.error).with_context(|| unwritable(path));
                }
                _ => {}
            }
        }
        let keys = self.read()?;
        let key = keys.first().context("the secret key has just been removed")?;
        key.derive(id).seal(&serde_json::to_string(value)?)
    }

    /// Decrypts a row's value. Returns `None` if it was encrypted with a key that is lost.
    pub(super) fn open<T: DeserializeOwned>(
        &self,
        id: &str,
        sealed: &str,
    ) -> anyhow::Result<Option<Opened<T>>> {
        for (place, key) in self.read()?.iter().enumerate() {
            if let Ok(json) = key.derive(id).open(sealed) {
                let value = serde_json::from_str(json.expose()).ok();
                return Ok(value.map(|value| Opened { value, is_current: place == 0 }));
            }
        }
        Ok(None)
    }

    /// Puts a new key first in the file, and keeps the last one for a gateway that is just using it.
    /// Returns false if the keys are the operator's, in the variable.
    pub(super) fn rotate(&self) -> anyhow::Result<bool> {
        let Self::File(path) = self else { return self.check().map(|()| false) };
        let keys: Vec<_> = [Secret::generate()].into_iter().chain(self.read()?).take(2).collect();
        staged(path, &keys)?.persist(path).with_context(|| unwritable(path))?;
        Ok(true)
    }

    fn read(&self) -> anyhow::Result<Vec<Secret>> {
        match self {
            Self::Variable(keys) => Ok(keys.clone()),
            Self::File(path) if !path.try_exists()? => Ok(Vec::new()),
            Self::File(path) => parse(&service::read_text(path)?, &path.display().to_string()),
            Self::Missing => bail!(
                "with PostgreSQL, people's tokens are encrypted with `{VARIABLE}`, which is not \
                 set; {HOW_TO_MAKE}, and give every replica the same"
            ),
        }
    }
}

/// Reads keys with commas or white space between them. `source` is for an error.
fn parse(text: &str, source: &str) -> anyhow::Result<Vec<Secret>> {
    let keys = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|key| !key.is_empty());
    let keys: Vec<_> = keys.map(Secret::from).collect();
    ensure!(
        !keys.is_empty() && keys.iter().all(|key| key.expose().len() >= MIN_LENGTH),
        "each key in `{source}` needs at least {MIN_LENGTH} characters, without spaces; {HOW_TO_MAKE}"
    );
    Ok(keys)
}

/// Writes keys to a file beside `path` that only its owner can read.
fn staged(path: &Path, keys: &[Secret]) -> anyhow::Result<NamedTempFile> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        for key in keys {
            writeln!(file, "{}", key.expose())?;
        }
        file.as_file().sync_all().map(|()| file)
    };
    write().with_context(|| unwritable(path))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write `{}`", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_for_its_row_and_until_its_key_is_rotated_out() {
        let directory = tempfile::tempdir().unwrap();
        let keys = SecretKeys::File(directory.path().join(FILE));
        let sealed = keys.seal("row", &"token").unwrap();
        let open = |id| keys.open::<String>(id, &sealed).unwrap().map(|opened| opened.is_current);
        assert_eq!((open("row"), open("another")), (Some(true), None));
        keys.rotate().unwrap();
        assert_eq!(open("row"), Some(false));
        keys.rotate().unwrap();
        assert_eq!(open("row"), None);
    }

    #[test]
    fn a_short_key_is_refused_without_being_shown() {
        let long = "k".repeat(MIN_LENGTH);
        assert_eq!(parse(&format!("{long}, {long}\r\n"), VARIABLE).unwrap().len(), 2);
        let error = parse(&format!("{long},hunter2"), VARIABLE).unwrap_err().to_string();
        assert!(error.contains("openssl rand") && !error.contains("hunter2"), "{error}");
    }
}
