//! The server's settings.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use service::Settings;
use url::Url;

use crate::slack::Address;

/// The settings, validated.
pub(crate) struct Config {
    pub(crate) api_url: Url,
    pub(crate) bot_token: SecretString,
    /// The app-level token, which turns on Socket Mode.
    pub(crate) app_token: Option<SecretString>,
    pub(crate) channels: Channels,
    pub(crate) correction_window: Duration,
}

/// Where the operator lets the server read and write.
#[derive(Clone)]
pub(crate) struct Channels {
    pub(crate) default: Address,
    /// The other channels that a session may choose.
    others: Vec<Address>,
    /// The channel or person that escalated questions go to.
    pub(crate) escalate_to: Option<Address>,
}

impl Config {
    /// Reads and validates the settings. Returns `None` if Slack is not set up at all.
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let (bot_token, channel) =
            match (settings.secret("SLACK_BOT_TOKEN")?, settings.text("SLACK_CHANNEL")) {
                (Some(token), Some(channel)) => (token, channel),
                // The token alone may be in the environment for some other program.
                (_, None) => return Ok(None),
                (None, Some(_)) => {
                    bail!("`SLACK_CHANNEL` is set, but `SLACK_BOT_TOKEN` is not; set both")
                }
            };
        let app_token = settings.secret("SLACK_APP_TOKEN")?;
        ensure!(
            !bot_token.expose_secret().starts_with("xapp-"),
            "`SLACK_BOT_TOKEN` holds an app-level token; use the bot token, which starts with `xoxb-`"
        );
        ensure!(
            app_token.as_ref().is_none_or(|token| !token.expose_secret().starts_with("xox")),
            "`SLACK_APP_TOKEN` must be an app-level token, which starts with `xapp-`"
        );
        let api_url = slack_api::api_url(settings)?;

        let others = settings
            .text("SLACK_CHANNELS")
            .unwrap_or_default()
            .split([',', ' ', '\n'])
            .filter(|name| !name.is_empty());
        let escalate_to = settings.text("SLACK_ESCALATE_TO").map(|text| {
            Address::parse(text).context("`SLACK_ESCALATE_TO` must be a channel, a member id such as `U012AB3CD`, or an email address")
        });
        let window = settings.number("SLACK_CORRECTION_SECONDS", 0..=3600)?.unwrap_or(30);
        let channels = Channels {
            default: parse_channel("SLACK_CHANNEL", channel)?,
            others: others
                .map(|name| parse_channel("SLACK_CHANNELS", name))
                .collect::<Result<_, _>>()?,
            escalate_to: escalate_to.transpose()?,
        };
        let correction_window = Duration::from_secs(window.into());
        Ok(Some(Self { api_url, bot_token, app_token, channels, correction_window }))
    }
}

impl Channels {
    /// Returns the channels in which questions may be asked.
    pub(crate) fn for_questions(&self) -> impl Iterator<Item = &Address> {
        std::iter::once(&self.default).chain(&self.others)
    }

    /// Returns the channels for questions, and the escalation target.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Address> {
        self.for_questions().chain(&self.escalate_to)
    }
}

fn parse_channel(setting: &str, text: &str) -> anyhow::Result<Address> {
    let channel = Address::parse(text).filter(|address| !address.is_person());
    channel.with_context(|| {
        format!("`{setting}` has `{text}`; give a channel's name, or its id such as `C012AB3CD`")
    })
}
