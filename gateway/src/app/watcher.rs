//! Noticing that the configuration should be read again.

use std::time::Duration;

use tokio::time::Instant;

use crate::{admin::Installation, config::Source};

const POLL: Duration = Duration::from_millis(400);
/// How long a file that takes something away must stay unchanged before it is applied.
pub(crate) const DEBOUNCE: Duration = Duration::from_secs(5);

/// Watches the configuration file by comparing its text, which also works across the symlink swaps
/// of Kubernetes.
pub(crate) struct ConfigWatcher<'a> {
    installation: &'a Installation,
    /// What was last handed out, whether or not it turned out to be valid.
    current: Option<Source>,
    /// Whether that changed again before it was applied.
    is_outdated: bool,
    #[cfg(unix)]
    hangups: tokio::signal::unix::Signal,
}

impl<'a> ConfigWatcher<'a> {
    pub(crate) fn watch(installation: &'a Installation, current: &Source) -> std::io::Result<Self> {
        Ok(Self {
            installation,
            current: installation.config_path().exists().then(|| current.clone()),
            is_outdated: false,
            #[cfg(unix)]
            hangups: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        })
    }

    /// The file, after SIGHUP or once it has changed and held still for a moment.
    pub(crate) async fn next(&mut self) -> anyhow::Result<Source> {
        let mut candidate = self.current.clone();
        loop {
            let asked = tokio::time::timeout(POLL, self.hangup()).await.is_ok();
            let source = self.installation.read_config();
            let read = source.as_ref().ok().cloned();
            if asked || ((self.is_outdated || read != self.current) && read == candidate) {
                (self.current, self.is_outdated) = (read, false);
                return source;
            }
            candidate = read;
        }
    }

    /// Whether the file stays as it was last handed out, for [`DEBOUNCE`].
    pub(crate) async fn stays_unchanged(&mut self) -> bool {
        let started = Instant::now();
        while !self.is_outdated && started.elapsed() < DEBOUNCE {
            tokio::time::sleep(POLL).await;
            self.is_outdated = self.installation.read_config().ok() != self.current;
        }
        !self.is_outdated
    }

    async fn hangup(&mut self) {
        #[cfg(unix)]
        self.hangups.recv().await;
        #[cfg(not(unix))]
        std::future::pending::<()>().await;
    }
}
