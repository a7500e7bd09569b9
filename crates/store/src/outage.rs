//! Telling a database that cannot work just now from a mistake in a statement.

use std::sync::Arc;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Outage {
    #[error("the disk is full")]
    DiskFull,
    #[error("the database does not answer")]
    Unreachable,
}

impl Outage {
    /// What lies behind `error`, however it has been wrapped.
    pub fn behind(error: &anyhow::Error) -> Option<Self> {
        let found = error.chain().find_map(|cause| {
            cause.downcast_ref().or_else(|| cause.downcast_ref::<Arc<Error>>().map(Arc::as_ref))
        });
        match found? {
            Error::Io(_) | Error::PoolTimedOut => Some(Self::Unreachable),
            Error::Database(error) => match &*error.code()? {
                // SQLite's file and its shared memory, then PostgreSQL.
                "13" | "4874" | "53100" => Some(Self::DiskFull),
                "57P01" | "57P02" | "57P03" | "53300" => Some(Self::Unreachable),
                _ => None,
            },
            _ => None,
        }
    }
}
