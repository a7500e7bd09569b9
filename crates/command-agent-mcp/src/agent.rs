//! The state that tools and pages share, and the person that they act for.

use std::{sync::Arc, time::Duration};

use approval::Ledger;
use axum::http::HeaderMap;
use identity::{Caller, Credential};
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

#[derive(Clone)]
pub(crate) struct Requester {
    pub(crate) caller: Caller,
    /// From the gateway, with this request. It lives only as long as the work that the request starts.
    pub(crate) delegation: Option<Credential>,
}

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

impl Requester {
    pub(crate) fn new(caller: &Caller, headers: &HeaderMap) -> Self {
        let delegation = headers
            .get(wire::DELEGATION_HEADER)
            .and_then(|value| Credential::new(value.to_str().ok()?));
        Self { caller: caller.clone(), delegation }
    }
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
