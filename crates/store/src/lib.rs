//! SQLite and PostgreSQL behind one interface, with migrations and durable jobs.
//!
//! Queries are written once, for sqlx's `Any` driver. That limits columns to `TEXT`, `BIGINT` and
//! `DOUBLE PRECISION`; times are milliseconds since the Unix epoch.
//!
//! Internal to Countersign: these items may change in any release.

mod database;
pub mod jobs;
mod location;
mod migrate;
mod period;
mod postgres;
mod sql;
mod sqlite;

pub use database::{Database, Dialect, Transaction};
pub use location::Location;
pub use migrate::Migration;
pub use period::{length, period};
pub use sql::{Param, Sql};
pub use sqlx::{Error, Result, Row, any::AnyRow};

/// The current time, as it is stored.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// A duration, in the unit of stored times.
pub fn millis(duration: std::time::Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
