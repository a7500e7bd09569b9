//! The error that both backends return.

use serde::{Deserialize, Serialize};

/// Why a request failed. Each text says what the caller should do.
///
/// It is stored as an extraction's outcome, so no variant may be renamed.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Error {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    SignIn(String),
    /// A write may have happened.
    #[error("{0}")]
    OutcomeUnknown(String),
    #[error(transparent)]
    #[serde(skip)]
    Database(#[from] store::Error),
    /// A task has panicked.
    #[error(transparent)]
    #[serde(skip)]
    Task(#[from] tokio::task::JoinError),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn refuse<T>(advice: impl Into<String>) -> Result<T> {
    Err(Error::Refused(advice.into()))
}
