//! The job that delivers one destination's notices.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use store::{
    FromRow, Rows, Sql, Timestamp, Transaction,
    jobs::{Failure, Job, Outcome},
};
use tokio::time::sleep;
use url::Url;

use super::{Event, Notifier, chat_webhook, signed_webhook};
use crate::{
    approvals::{Approval, SlackApp, queries::id_lists},
    config::{Config, WebhookConfig},
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The longest `Retry-After` that is heeded.
const LONGEST_WAIT: Duration = Duration::from_mins(5);
/// The pause after each post to a chat, which takes about one a second.
const CHAT_PAUSE: Duration = Duration::from_secs(1);
/// How many notices are sent one by one before the turns are worked out again.
const BATCH: i64 = 20;
const DIGEST_BATCH: i64 = 500;

#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Chat(&'a Url),
    Signed(&'a WebhookConfig),
    Slack,
}

#[derive(FromRow)]
pub(super) struct Notice {
    pub(super) id: String,
    approval: String,
    pub(super) event: Event,
    pub(super) created_at: Timestamp,
}

impl<'a> Destination<'a> {
    pub(super) fn all(config: &'a Config) -> impl Iterator<Item = Self> {
        let chat = config.approvals.webhook_url.iter().map(|url| Self::Chat(&url.0));
        let signed = config.webhooks.iter().map(|table| Self::Signed(table.get_ref()));
        chat.chain(signed).chain(config.approvals.slack.as_ref().map(|_| Self::Slack))
    }

    /// Its name in the database. A URL may be a secret, so that has only a digest.
    pub(super) fn key(self) -> String {
        match self {
            Self::Chat(_) => "chat".to_owned(),
            Self::Signed(table) => format!("webhook {:.16}", wire::fingerprint(&table.url.0)),
            Self::Slack => "slack".to_owned(),
        }
    }

    pub(super) fn wants(self, event: Event, approval: &Approval) -> bool {
        match (self, event) {
            (Self::Slack, event) => event != Event::Running,
            (_, Event::Voted) | (Self::Chat(_), Event::Running) => false,
            (Self::Chat(_), event) => event != Event::Completed || approval.failed,
            (Self::Signed(table), event) => table.wants(&signed_webhook::type_of(event)),
        }
    }
}

impl Job for Notifier {
    const KIND: &'static str = "deliver_notices";
    type Output = ();

    async fn run(&self, key: &str) -> Result<(), Failure> {
        let mut has_delivered = false;
        loop {
            match self.deliver_some(key, &mut has_delivered).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                // A new job follows, so that a destination which works is not backed away from.
                Err(Failure::Transient { not_before, .. }) if has_delivered => {
                    sleep(not_before).await;
                    return Ok(());
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    async fn record(&self, _: &mut Transaction, _: &str, _: &Outcome<()>) -> store::Result<()> {
        Ok(())
    }
}

impl Notifier {
    /// Delivers a batch of a destination's notices. Returns false if it has none.
    async fn deliver_some(&self, key: &str, has_delivered: &mut bool) -> Result<bool, Failure> {
        let (approvals, snapshot) = (&self.approvals, self.current.load_full());
        let Some(destination) = Destination::all(&snapshot.config).find(|found| found.key() == key)
        else {
            // Another replica may have read a newer configuration, so they wait for their purge.
            let reason = "its destination is no longer configured".to_owned();
            return Err(Failure::Transient { reason, not_before: Duration::ZERO });
        };
        let limit = if matches!(destination, Destination::Chat(_)) { DIGEST_BATCH } else { BATCH };
        let batch = self.next_notices(key, limit).await?;
        if let Destination::Chat(url) = destination
            && !batch.is_empty()
        {
            let (message, covered) = chat_webhook::message(&batch, &snapshot.public_url);
            let outcome = post(url, "`webhook_url`", HeaderMap::new(), message.to_string()).await;
            self.settle(&covered, outcome).await?;
            *has_delivered = true;
            sleep(CHAT_PAUSE).await;
            return Ok(true);
        }
        for (notice, approval) in &batch {
            let outcome = match (destination, SlackApp::new(approvals, &snapshot)) {
                (Destination::Signed(table), _) => {
                    signed_webhook::send(approvals, table, notice, approval, &snapshot.public_url)
                        .await
                }
                (_, Some(app)) => app.announce(approval, notice.event).await,
                (_, None) => Ok(()),
            };
            self.settle(&[&notice.id], outcome).await?;
            *has_delivered = true;
        }
        Ok(!batch.is_empty())
    }

    /// The next notices, with their approvals. Each caller's first comes before anyone's second.
    async fn next_notices(&self, key: &str, limit: i64) -> store::Result<Vec<(Notice, Approval)>> {
        let select = Sql::new("SELECT * FROM notices WHERE destination = ?")
            .push("ORDER BY row_number() OVER (PARTITION BY person ORDER BY id), id LIMIT ?");
        let mut batch = Vec::new();
        for notice in
            self.approvals.database.read(select.bind(key).bind(limit)).await?.all::<Notice>()?
        {
            if let Some(approval) = self.approvals.get(&notice.approval).await? {
                batch.push((notice, approval));
            }
        }
        Ok(batch)
    }

    /// Removes notices that were delivered, or that never can be.
    async fn settle(&self, ids: &[&str], outcome: Result<(), Failure>) -> Result<(), Failure> {
        match outcome {
            Ok(()) => {}
            Err(Failure::Permanent { reason }) => tracing::error!("a notice was refused: {reason}"),
            transient => return transient,
        }
        for among in id_lists(ids) {
            self.approvals
                .database
                .write(Sql::new("DELETE FROM notices WHERE id IN").append(among))
                .await?;
        }
        Ok(())
    }
}

/// Posts JSON to a webhook. Errors call it `name`, since its URL may be its secret.
pub(super) async fn post(
    url: &Url,
    name: &str,
    headers: HeaderMap,
    body: String,
) -> Result<(), Failure> {
    let sending = async {
        let request = service::http_client(url).timeout(TIMEOUT).build()?.post(url.clone());
        request.headers(headers).header(CONTENT_TYPE, "application/json").body(body).send().await
    };
    let response = sending.await.map_err(|error| Failure::Transient {
        reason: format!("{name}: {}", service::root_cause(&error.without_url())),
        not_before: Duration::ZERO,
    })?;
    let reason = format!("{name} answered {}", response.status());
    match response.status() {
        status if status.is_success() => Ok(()),
        // These are about the notice itself, which must not hold up the rest.
        StatusCode::BAD_REQUEST
        | StatusCode::PAYLOAD_TOO_LARGE
        | StatusCode::UNPROCESSABLE_ENTITY => Err(Failure::Permanent { reason }),
        _ => {
            let wait = service::retry_after(response.headers()).unwrap_or_default();
            Err(Failure::Transient { reason, not_before: wait.min(LONGEST_WAIT) })
        }
    }
}
