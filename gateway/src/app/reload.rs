//! Applying a changed configuration file.

use std::sync::Arc;

use super::{
    Gateway, restrictions,
    watcher::{ConfigWatcher, DEBOUNCE},
};
use crate::{
    config::{Config, Namespace, Source},
    snapshot::Snapshot,
    state::Backends,
};

impl Gateway {
    pub(super) async fn follow_config(&self, mut watcher: ConfigWatcher<'_>) {
        metrics::counter!("countersign_reloads_total", "outcome" => "failed").increment(0);
        loop {
            let source = watcher.next().await;
            let outcome = match self.reload(source, &mut watcher).await {
                Ok(true) => "ok",
                Ok(false) => continue,
                Err(error) => {
                    tracing::error!(
                        "keeping the old configuration, because the new one is bad: {error:#}"
                    );
                    "failed"
                }
            };
            metrics::counter!("countersign_reloads_total", "outcome" => outcome).increment(1);
        }
    }

    /// Applies a new configuration. False if the file changed again before it could be applied.
    async fn reload(
        &self,
        source: anyhow::Result<Source>,
        watcher: &mut ConfigWatcher<'_>,
    ) -> anyhow::Result<bool> {
        let (source, old) = (source?, self.state.snapshot());
        restrictions::check_reload(&old.config.source, &source)?;
        // A new table may come with new variables in `.env`.
        let config = Config::parse(source, &service::reread_settings()?)?;
        let ended_rules = config.ended(old.config.restrictions());
        if !ended_rules.is_empty() || config.lacks_settings_of(&old.config) {
            tracing::info!(
                "the new configuration takes something away, so it must first stay unchanged for {DEBOUNCE:?}"
            );
            if !watcher.stays_unchanged().await {
                return Ok(false);
            }
        }

        let Backends { upstreams, keys, .. } = &self.state.backends;
        let snapshot = Arc::new(
            Snapshot::build(config, &self.state.process, upstreams, keys, Some(&old)).await?,
        );
        self.warn_of_stopped_servers(&old, &snapshot);
        drop(old);
        self.state.current.store(Arc::clone(&snapshot));
        self.state.backends.upstreams.changes.send_replace(());
        restrictions::report_ended(&self.state.audit, &ended_rules);
        tracing::info!("the configuration is reloaded");
        if let Err(error) =
            restrictions::remember(&self.state.backends.database, &snapshot.config).await
        {
            tracing::warn!(%error, "cannot store which rules are in force");
        }
        Ok(true)
    }

    /// Warns of each built-in server that is enabled again, but was not when the process started.
    fn warn_of_stopped_servers(&self, old: &Snapshot, new: &Snapshot) {
        for Namespace(name) in old.config.disabled.difference(&new.config.disabled) {
            if self.state.process.built_in_names.contains(&name.as_str())
                && new.upstream(name).is_none()
            {
                tracing::warn!("the built-in server `{name}` starts only with a restart");
            }
        }
    }
}
