//! Telling a Slack-compatible webhook of a new approval.

use std::{sync::Arc, time::Duration};

use approval::State;
use arc_swap::ArcSwap;
use axum::http::StatusCode;
use serde_json::json;
use store::{
    Transaction,
    jobs::{Failure, Job, Outcome},
};

use super::{Approval, Approvals};
use crate::snapshot::Snapshot;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The job that posts to the webhook.
pub(crate) struct WebhookJob {
    pub(crate) approvals: Approvals,
    pub(crate) current: Arc<ArcSwap<Snapshot>>,
}

impl Job for WebhookJob {
    const KIND: &'static str = "announce_approval";
    type Output = ();

    async fn run(&self, id: &str) -> Result<(), Failure> {
        let snapshot = self.current.load_full();
        let approval = self
            .approvals
            .get(id)
            .await?
            .filter(|approval| approval.status.state == State::Pending);
        let (Some(approval), Some(webhook)) = (approval, &snapshot.config.approvals.webhook_url)
        else {
            return Ok(());
        };
        let message = json!({ "text": text(&approval, &snapshot.public_url), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false });
        let sending = async {
            service::http_client(&webhook.0)
                .timeout(TIMEOUT)
                .build()?
                .post(webhook.0.clone())
                .json(&message)
                .send()
                .await
        };
        // The URL is the webhook's secret, so no error may show it.
        let response = sending.await.map_err(|error| Failure::Transient {
            reason: service::root_cause(&error.without_url()),
            not_before: Duration::ZERO,
        })?;
        let (status, reason) =
            (response.status(), format!("`webhook_url` answered {}", response.status()));
        if status.is_success() {
            Ok(())
        } else if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            let wait = service::retry_after(response.headers()).unwrap_or_default();
            Err(Failure::Transient { reason, not_before: wait.min(Duration::from_mins(5)) })
        } else {
            Err(Failure::Permanent { reason })
        }
    }

    async fn record(&self, _: &mut Transaction, _: &str, _: &Outcome<()>) -> store::Result<()> {
        Ok(())
    }
}

/// The message. It leaves the arguments out, because a channel has more readers than the approval.
fn text(approval: &Approval, public_url: &str) -> String {
    let words = format!(
        "{:.100} asks to run {}. It needs the approval of {:.300}.",
        approval.caller.display_name(),
        approval.tool,
        approval.approvers()
    );
    // Some servers that take Slack's format ping on a bare `@channel`.
    let words = words
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}");
    format!("{words}\n{public_url}{}", approval.path())
}
