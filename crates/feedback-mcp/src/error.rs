//! The error that tools and pages turn into their own responses.

use std::sync::Arc;

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The text says what the caller should do instead.
    #[error("{0}")]
    Refused(String),
    /// Shared, as one failure ends a whole batch.
    #[error(transparent)]
    Database(Arc<store::Error>),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Database(error.into())
    }
}

impl Error {
    /// The same whether the item is missing or another person's.
    pub(crate) fn not_found() -> Self {
        Self::Refused("You have no feedback with that `id`. Find ids with search_feedback.".into())
    }
}
