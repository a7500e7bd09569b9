//! The errors that tools and pages report.

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The text says what to do instead.
    #[error("{0}")]
    Refused(String),
    #[error("You have no {0} with that id.")]
    NotFound(&'static str),
    #[error(transparent)]
    Database(#[from] store::Error),
    /// A task has panicked.
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn refuse<T>(advice: impl Into<String>) -> Result<T> {
    Err(Error::Refused(advice.into()))
}
