//! Calls to the Web API, within its rate limits.

use std::time::Duration;

use secrecy::SecretString;
use serde_json::Value;
use slack_api::{Arguments, Client, SlackError};
use store::Timestamp;

use super::rate_limit::RateLimiter;
use crate::clock::Clock;

/// How long [`WebApi::call`] waits for the rate limiter.
pub(super) const RATE_LIMIT_WAIT: Duration = Duration::from_secs(6);

/// A rate-limited client of Slack's Web API.
pub(crate) struct WebApi {
    pub(super) client: Client,
    pub(super) bot_token: SecretString,
    limiter: RateLimiter,
    clock: Clock,
}

impl WebApi {
    pub(crate) fn new(
        client: Client,
        bot_token: SecretString,
        limiter: RateLimiter,
        clock: Clock,
    ) -> Self {
        Self { client, bot_token, limiter, clock }
    }

    /// Calls `method` as the bot, and waits a few seconds for the rate limiter if need be.
    pub(super) async fn call(
        &self,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Value, SlackError> {
        self.call_by(self.clock.now() + RATE_LIMIT_WAIT, method, arguments).await
    }

    /// Calls `method` as the bot, if the rate limiter allows that at once.
    pub(super) async fn try_call(
        &self,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Value, SlackError> {
        self.call_by(Timestamp::UNIX_EPOCH, method, arguments).await
    }

    /// Calls `method` as the bot. Waits for the rate limiter, and for any `Retry-After`, until
    /// `deadline` at most.
    pub(super) async fn call_by(
        &self,
        deadline: Timestamp,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Value, SlackError> {
        // Slack counts posts by channel, and all else by method.
        let bucket = match arguments.iter().find(|(name, _)| *name == "channel") {
            Some((_, channel)) if method == "chat.postMessage" => format!("{method} {channel}"),
            _ => method.to_owned(),
        };
        loop {
            self.limiter.acquire(&bucket, deadline).await?;
            match self.client.call(&self.bot_token, method, arguments).await {
                Err(SlackError::RateLimited(wait)) => self.limiter.back_off(&bucket, wait).await?,
                outcome => return outcome.map(|(_, reply)| reply),
            }
        }
    }
}
