//! Errors for a database that is damaged, with the way out.

use anyhow::anyhow;

use crate::{Error, Location};

const SQLITE_CORRUPT: u32 = 11;
const SQLITE_NOTADB: u32 = 26;

/// The error for a part whose database cannot be opened.
pub(crate) fn unusable(error: anyhow::Error, location: &Location, part: &str) -> anyhow::Error {
    damaged(&error, location, part)
        .unwrap_or_else(|| error.context(format!("cannot use {}", location.of(part))))
}

/// The error for a part whose database is open and cannot be read through.
pub(crate) fn unreadable(error: anyhow::Error, location: &Location, part: &str) -> anyhow::Error {
    damaged(&error, location, part).unwrap_or_else(|| {
        let (place, remedy) = (location.of(part), remedy(location, part));
        error.context(format!("cannot read {place} (if it is damaged, {remedy})"))
    })
}

/// What to say in place of `error`, if that is SQLite's report of a damaged file.
fn damaged(error: &anyhow::Error, location: &Location, part: &str) -> Option<anyhow::Error> {
    let report = error.downcast_ref::<Error>()?.as_database_error()?;
    // The low byte is the primary result code.
    let code = report.code()?.parse::<u32>().ok()? & 0xff;
    let is_damage =
        matches!((location, code), (Location::Sqlite(_), SQLITE_CORRUPT | SQLITE_NOTADB));
    is_damage.then(|| {
        let (place, remedy) = (location.of(part), remedy(location, part));
        anyhow!("{place} is damaged ({}); {remedy}", report.message())
    })
}

fn remedy(location: &Location, part: &str) -> String {
    let removal = match location {
        Location::Sqlite(_) => format!("move the file and any `{part}.db-wal` away"),
        Location::Postgres(_) => "drop the schema".to_owned(),
    };
    format!(
        "stop Countersign, {removal}, and then run `countersign restore BACKUP`, or \
         `countersign start-afresh {part}` to go on without its data"
    )
}
