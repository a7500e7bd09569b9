//! Removing old transcripts from the history cache.

use std::time::Duration;

use crate::slack::History;

const INTERVAL: Duration = Duration::from_mins(10);

/// Evicts expired transcripts now and then. Never returns.
pub(crate) async fn evict_periodically(history: &History) {
    loop {
        if let Err(error) = history.evict_expired().await {
            tracing::warn!(%error, "cannot remove old readings");
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
