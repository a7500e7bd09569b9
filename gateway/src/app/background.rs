//! The work that a running gateway does apart from requests.

use std::time::Duration;

use crate::{admin, approvals::Notifier, auth::REVOCATION_POLL, state::GatewayState};

const HOUSEKEEPING: Duration = Duration::from_mins(1);

/// Warns once about each likely mistake, as the catalogs that show it arrive.
pub(super) async fn log_warnings(state: &GatewayState) {
    let (mut changes, mut reported) = (state.backends.upstreams.changes.subscribe(), Vec::new());
    loop {
        let snapshot = state.snapshot();
        let catalogs = snapshot
            .upstreams()
            .map(|upstream| (upstream.namespace.to_string(), upstream.catalog()));
        let warnings = admin::warnings(&snapshot.config, &catalogs.collect());
        drop(snapshot);
        warnings
            .iter()
            .filter(|warning| !reported.contains(*warning))
            .for_each(|warning| tracing::warn!("{warning}"));
        reported = warnings;
        let _ = changes.changed().await;
    }
}

pub(super) async fn follow_revocations(state: &GatewayState) {
    loop {
        tokio::time::sleep(REVOCATION_POLL).await;
        state.apply_revocations().await;
    }
}

async fn remove_old_rows(state: &GatewayState) -> store::Result<()> {
    let snapshot = state.snapshot();
    let (audit_days, approval_days) =
        (snapshot.config.audit.retention_days, snapshot.config.approvals.retention_days);
    let grace_start = store::Timestamp::now() - snapshot.config.oauth.refresh_grace();
    drop(snapshot);
    state.approvals.purge(approval_days).await?;
    Notifier::purge(&state.approvals).await?;
    state.auth.purge().await?;
    state.connections().end_orphans().await?;
    state.auth.grant_tokens.forget_successors(grace_start).await?;
    state.audit.purge(audit_days).await
}

pub(super) async fn run_housekeeping(state: &GatewayState) {
    loop {
        state.snapshot().rate_limits.prune();
        if let Err(error) = remove_old_rows(state).await {
            tracing::warn!(%error, "cannot remove old rows");
        }
        tokio::time::sleep(HOUSEKEEPING).await;
    }
}
