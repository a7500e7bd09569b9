//! `[approvals]`.

use serde::Deserialize;

use super::{limits::Seconds, values::HttpUrl};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApprovalsConfig {
    pub(crate) expiry_seconds: Seconds,
    pub(crate) webhook_url: Option<HttpUrl>,
    /// After an approval has ended. 0 keeps it for ever.
    pub(crate) retention_days: u16,
}

impl Default for ApprovalsConfig {
    fn default() -> Self {
        Self { expiry_seconds: Seconds::of(900), webhook_url: None, retention_days: 30 }
    }
}
