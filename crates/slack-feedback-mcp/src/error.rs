//! Why a request was not carried out.

use crate::slack::SlackError;

/// A failure of one of the server's use cases.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request was refused. The text says what the caller should do instead.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Slack(SlackError),
    #[error(transparent)]
    Database(#[from] store::Error),
}

impl From<SlackError> for Error {
    fn from(error: SlackError) -> Self {
        match error {
            SlackError::Database(cause) => Self::Database(cause),
            other => Self::Slack(other),
        }
    }
}
