//! Waking the requests that wait for a conversation to change.

use std::time::Duration;

use tokio::sync::watch;

/// How soon a waiter notices what another replica did.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// A signal that this process has changed some conversation. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Changes(watch::Sender<()>);

impl Changes {
    /// Wakes this process's waiters.
    pub(super) fn notify(&self) {
        self.0.send_replace(());
    }

    /// Waits for the next notification, or until it is time to poll the database.
    pub(super) async fn wait(&self) {
        let _ = tokio::time::timeout(POLL_INTERVAL, self.0.subscribe().changed()).await;
    }
}
