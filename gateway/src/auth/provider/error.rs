//! The ways in which a request to the provider fails.

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProviderError {
    /// The provider refuses this person.
    #[error("{0}")]
    Refused(String),
    /// The provider limits our requests, or has renewed the person's tokens without giving all
    /// their claims.
    #[error(transparent)]
    Busy(anyhow::Error),
    /// The provider is down, or the gateway is misconfigured. Neither signs anyone out.
    #[error(transparent)]
    Unavailable(#[from] anyhow::Error),
}
