//! Noticing that the configuration should be read again.

use std::time::Duration;

use crate::{Installation, config::Source};

const POLL: Duration = Duration::from_millis(400);

/// Compares the file's text, which also works across the symlink swaps of Kubernetes.
pub(crate) struct Reloads<'a> {
    installation: &'a Installation,
    /// What was last handed out, whether or not it turned out to be valid.
    current: Option<Source>,
    #[cfg(unix)]
    hangups: tokio::signal::unix::Signal,
}

impl<'a> Reloads<'a> {
    pub(crate) fn watch(installation: &'a Installation, current: &Source) -> std::io::Result<Self> {
        Ok(Self {
            installation,
            current: installation.config_path().exists().then(|| current.clone()),
            #[cfg(unix)]
            hangups: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        })
    }

    /// The file, after SIGHUP or once it has changed.
    pub(crate) async fn next(&mut self) -> anyhow::Result<Source> {
        let mut candidate = self.current.clone();
        loop {
            let asked = tokio::time::timeout(POLL, self.hangup()).await.is_ok();
            let source = self.installation.read_config();
            let read = source.as_ref().ok().cloned();
            // Half a file may be valid and lack its rules, so a change must hold still for a moment.
            if asked || (read != self.current && read == candidate) {
                self.current = read;
                return source;
            }
            candidate = read;
        }
    }

    async fn hangup(&mut self) {
        #[cfg(unix)]
        self.hangups.recv().await;
        #[cfg(not(unix))]
        std::future::pending::<()>().await;
    }
}
