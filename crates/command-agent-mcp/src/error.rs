//! The errors that tools and pages report.

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request cannot be carried out. The text says what to do instead.
    #[error("{0}")]
    Refused(String),
    /// The named kind of thing does not exist, or belongs to someone else.
    #[error("You have no {0} with that id.")]
    NotFound(&'static str),
    #[error(transparent)]
    Database(#[from] store::Error),
    /// A task has panicked.
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an [`Error::Refused`].
pub(crate) fn refuse<T>(advice: impl Into<String>) -> Result<T> {
    Err(Error::Refused(advice.into()))
}
