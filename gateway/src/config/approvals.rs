//! `[approvals]`.

use serde::Deserialize;

use super::{limits::Seconds, values::HttpUrl};

/// Settings for every [approval](approvals.md).
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApprovalsConfig {
    /// How long an approval can stay `pending`, and then how long it can stay `approved`. A rule
    /// can set its own value.
    pub(crate) expiry_seconds: Seconds,
    /// Receives `{"text": …}`, the format of Slack's incoming webhooks, for each new approval. The
    /// text has the caller, the tool and the link, but no arguments. Delivery is attempted up to
    /// six times, and a message can arrive twice.
    pub(crate) webhook_url: Option<HttpUrl>,
    /// How long an approval is kept after it ends, with its arguments and result. Both are stored
    /// unredacted, including any secrets. 0 keeps it forever.
    pub(crate) retention_days: u16,
}

impl Default for ApprovalsConfig {
    fn default() -> Self {
        Self { expiry_seconds: Seconds::of(900), webhook_url: None, retention_days: 30 }
    }
}
