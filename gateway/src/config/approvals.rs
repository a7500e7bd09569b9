//! `[approvals]`, and the tables that only `ask` rules have.

use std::time::Duration;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::values::HttpUrl;
use crate::util::Secret;

const MAX_WAIT_SECONDS: u32 = 30 * 24 * 3600;

/// Settings for every [approval](approvals.md).
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApprovalsConfig {
    /// How long an approval can stay `pending`, up to 30 days. A rule can set its own value.
    pub(crate) expiry_seconds: Wait,
    /// Receives [notices](notices.md#a-chat-webhook) as `{"text": …}`, the format of Slack's
    /// incoming webhooks.
    pub(crate) webhook_url: Option<HttpUrl>,
    /// How long an approval is kept after it ends, with its arguments, preview and result. All are
    /// stored unredacted, including any secrets. 0 keeps it forever.
    pub(crate) retention_days: u16,
    /// The gateway's own Slack app.
    pub(crate) slack: Option<SlackAppConfig>,
}

/// The tokens of the [Slack app for approvals](notices.md#slack). It must be another app than the
/// Slack server's, because Slack sends each click to only one of an app's connections.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct SlackAppConfig {
    /// The bot token, which starts with `xoxb-`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub(crate) bot_token: Secret,
    /// An app-level token with the scope `connections:write`, which starts with `xapp-`.
    #[cfg_attr(test, schemars(with = "String"))]
    pub(crate) app_token: Secret,
}

/// Where an `ask` rule's approvals go in [Slack](notices.md#slack).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SlackRoute {
    /// A channel's name or id. Without one, each approver who has linked their Slack account gets a
    /// direct message.
    pub(crate) channel: Option<String>,
    /// Whether the message has the arguments and the preview, with Approve and Deny. Everyone who
    /// can read the channel sees them.
    pub(crate) decide: bool,
}

/// The call that shows approvers [what would change](approvals.md#previews).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct PreviewCall {
    /// A read-only tool, by its canonical name. Without one, the held call itself is made, with
    /// `arguments` laid over its own.
    pub(crate) tool: Option<String>,
    /// The arguments for `tool`, in which `{name}` stands for an argument of the held call. Without
    /// `tool`, those that make the call a dry run.
    #[serde(default)]
    #[cfg_attr(
        test,
        schemars(with = "std::collections::BTreeMap<String, super::condition::Scalar>")
    )]
    pub(crate) arguments: Map<String, Value>,
    /// The argument of the held call that would replace the result of `tool`. The page shows the
    /// difference between the two. Without it, the page shows the result.
    pub(crate) compare: Option<String>,
}

/// A time of up to 30 days, in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(Serialize))]
#[serde(try_from = "i64")]
pub(crate) struct Wait(u32);

impl Default for ApprovalsConfig {
    fn default() -> Self {
        Self { expiry_seconds: Wait(900), webhook_url: None, retention_days: 30, slack: None }
    }
}

impl SlackAppConfig {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.bot_token.expose().starts_with("xoxb-")
                && self.app_token.expose().starts_with("xapp-"),
            "in `[approvals.slack]`, `bot_token` must start with `xoxb-`, and `app_token` with `xapp-`"
        );
        Ok(())
    }
}

impl PreviewCall {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.tool.is_some() || !self.arguments.is_empty(),
            "`preview` needs a read-only `tool`, or the `arguments` that make the call a dry run"
        );
        ensure!(
            self.tool.is_some() || self.compare.is_none(),
            "`preview.compare` needs a `tool`; a dry run's result is shown as it is"
        );
        Ok(())
    }
}

impl Wait {
    pub(crate) fn get(self) -> Duration {
        Duration::from_secs(self.0.into())
    }
}

impl TryFrom<i64> for Wait {
    type Error = String;

    fn try_from(seconds: i64) -> Result<Self, String> {
        let seconds = u32::try_from(seconds).ok().filter(|s| (1..=MAX_WAIT_SECONDS).contains(s));
        seconds.map(Self).ok_or(format!("give 1 to {MAX_WAIT_SECONDS} seconds, which is 30 days"))
    }
}
