//! One `[[webhooks]]` table.

use anyhow::{Context, ensure};
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;

use super::{List, Pattern, values::HttpUrl};

/// The type of every event.
const EVENTS: [&str; 10] = [
    "approval.pending",
    "approval.reminder",
    "approval.approved",
    "approval.running",
    "approval.completed",
    "approval.outcome_unknown",
    "approval.denied",
    "approval.expired",
    "approval.cancelled",
    "tools.changed",
];
/// The shortest secret that Standard Webhooks allows.
const MIN_SECRET_BYTES: usize = 24;

/// A receiver of [signed events](notices.md#signed-webhooks).
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookConfig {
    /// Where each event is posted.
    pub(crate) url: HttpUrl,
    /// At least 24 random bytes in base64, with or without `whsec_` before them.
    #[cfg_attr(test, schemars(with = "String"))]
    pub(crate) secret: WebhookSecret,
    /// The types of event to send, such as `approval.*`. If it is not set, all are sent.
    #[serde(default)]
    events: List<Pattern>,
}

/// The key that signs a webhook's events.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WebhookSecret(pub(crate) hmac::Key);

impl WebhookConfig {
    pub(crate) fn wants(&self, event: &str) -> bool {
        self.events.is_empty() || Pattern::any_matches(&self.events, event)
    }

    /// Fails if it would never be sent anything.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            EVENTS.iter().any(|event| self.wants(event)),
            "`events` matches none of {}",
            EVENTS.join(", ")
        );
        Ok(())
    }
}

impl TryFrom<String> for WebhookSecret {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let text = text.trim();
        let bytes = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok();
        let bytes = bytes.filter(|bytes| bytes.len() >= MIN_SECRET_BYTES).context(
            "`secret` must be at least 24 bytes in base64; make one with `openssl rand -base64 32`",
        )?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
    }
}
