//! The state that tools and pages share.

use std::{sync::Arc, time::Duration};

use approval::Ledger;
use service::Settings;
use store::Database;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{config::Config, models::Models, remote::Remote};

/// How soon a watcher notices what another replica did.
const POLL: Duration = Duration::from_millis(400);
const DRAIN: Duration = Duration::from_secs(25);

pub(crate) struct Agent {
    pub(crate) config: Config,
    pub(crate) database: Database,
    pub(crate) ledger: Ledger,
    pub(crate) models: Models,
    pub(crate) remote: Remote,
    /// Replies and runs, which outlive the requests that start them.
    pub(crate) tasks: TaskTracker,
    changes: watch::Sender<()>,
}

impl Agent {
    pub(crate) fn new(
        database: Database,
        models: Models,
        settings: &Settings,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            config: Config::from_settings(settings)?,
            ledger: Ledger::new(database.clone(), "commands"),
            remote: Remote::from_settings(settings)?,
            tasks: TaskTracker::new(),
            changes: watch::Sender::new(()),
            database,
            models,
        }))
    }

    /// Wakes this process's watchers.
    pub(crate) fn announce(&self) {
        self.changes.send_replace(());
    }

    /// Returns when it is worth reading a conversation again.
    pub(crate) async fn pause(&self) {
        let _ = tokio::time::timeout(POLL, self.changes.subscribe().changed()).await;
    }

    /// What has not ended by then shows as interrupted, or as an unknown outcome.
    pub(crate) async fn finish_after(&self, stop: &CancellationToken) {
        stop.cancelled().await;
        self.tasks.close();
        let _ = tokio::time::timeout(DRAIN, self.tasks.wait()).await;
    }
}
