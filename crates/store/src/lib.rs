//! SQLite and PostgreSQL behind one interface, with migrations, durable jobs and backups.
//!
//! Queries are written once, for sqlx's `Any` driver. That limits columns to `TEXT`, `BIGINT` and
//! `DOUBLE PRECISION`; times are milliseconds since the Unix epoch.
//!
//! Internal to Countersign: these items may change in any release.

pub mod backup;
mod damage;
mod database;
mod decode;
pub mod jobs;
mod location;
mod migrate;
mod outage;
mod owner;
mod part;
mod personal;
mod postgres;
mod presence;
mod roster;
mod sql;
mod sqlite;
mod table;
mod timestamp;

pub use database::{Database, Dialect, Transaction};
pub use decode::{Flag, Json, Rows};
pub use location::Location;
pub use migrate::Migration;
pub use outage::Outage;
pub use owner::{OrgName, Organization, Owner, visible_to};
pub use part::Part;
pub use personal::{Errand, Holding, PersonalData, Report};
pub use sql::{Param, Sql};
pub use sqlx::{Error, FromRow, Result, Row, any::AnyRow};
pub use timestamp::Timestamp;

/// The current time, as it is stored.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// A duration, in the unit of stored times.
pub fn millis(duration: std::time::Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A stored time, or the Unix epoch for one that no clock gave.
pub fn time(millis: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}
