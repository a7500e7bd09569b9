//! Calls to the Web API.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use store::Timestamp;
use url::Url;

use super::{error::SlackError, rate_limit::RateLimiter, reply};
use crate::clock::Clock;

/// The limit for one request.
pub(super) const TIMEOUT: Duration = Duration::from_secs(8);
/// Shorter than [`TIMEOUT`], so that a request which was never sent is known to have had no effect.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long [`WebApi::call`] waits for the rate limiter.
pub(super) const RATE_LIMIT_WAIT: Duration = Duration::from_secs(6);
/// The back-off after a rate-limit reply that has no `Retry-After`.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 16 << 20;
/// The methods whose outcome is unknown if their reply is lost.
const WRITES: [&str; 3] = ["chat.postMessage", "chat.update", "reactions.add"];

type Arguments<'a> = [(&'a str, &'a str)];

/// A rate-limited client of Slack's Web API.
pub(crate) struct WebApi {
    pub(super) http: reqwest::Client,
    pub(super) url: Url,
    pub(super) bot_token: SecretString,
    limiter: RateLimiter,
    clock: Clock,
}

impl WebApi {
    pub(crate) fn new(
        url: Url,
        bot_token: SecretString,
        limiter: RateLimiter,
        clock: Clock,
    ) -> reqwest::Result<Self> {
        let http = service::http_client(&url).connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Self { http, url, bot_token, limiter, clock })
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
            match self.call_unlimited(&self.bot_token, method, arguments).await {
                Err(SlackError::RateLimited(wait)) => self.limiter.back_off(&bucket, wait).await?,
                outcome => return outcome.map(|(_, reply)| reply),
            }
        }
    }

    /// Calls `method` once with `token`, without the rate limiter. Returns the reply's headers too.
    pub(super) async fn call_unlimited(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<(HeaderMap, Value), SlackError> {
        self.request(token, method, arguments).await.map_err(|error| match error {
            SlackError::OutcomeUnknown(cause) if !WRITES.contains(&method) => {
                SlackError::ReadFailed(cause)
            }
            error => error,
        })
    }

    /// Sends one request, without its empty arguments. It is form-encoded, which every method accepts.
    async fn request(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<(HeaderMap, Value), SlackError> {
        let url = format!("{}/{method}", self.url.as_str().trim_end_matches('/'));
        let given: Vec<_> = arguments.iter().filter(|(_, value)| !value.is_empty()).collect();
        let request =
            self.http.post(url).bearer_auth(token.expose_secret()).form(&given).timeout(TIMEOUT);
        let response = request.send().await.map_err(|error| {
            let unsent = error.is_connect() || error.is_builder();
            let cause = service::root_cause(&error.without_url());
            if unsent { SlackError::Unreachable(cause) } else { SlackError::OutcomeUnknown(cause) }
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let reply = match service::read_json(response, MAX_REPLY_BYTES).await {
            Ok(body) => reply::parse(&body),
            // The status alone says that nothing was done.
            Err(_) if status.is_client_error() => Value::Null,
            Err(_) => return Err(SlackError::OutcomeUnknown("its reply broke off".into())),
        };

        let code = reply.get("error").and_then(Value::as_str);
        if status == StatusCode::TOO_MANY_REQUESTS
            || matches!(code, Some("ratelimited" | "rate_limited"))
        {
            let wait = service::retry_after(&headers).unwrap_or(DEFAULT_RETRY_AFTER);
            return Err(SlackError::RateLimited(
                wait.clamp(Duration::from_secs(1), Duration::from_hours(1)),
            ));
        }
        match reply.get("ok").and_then(Value::as_bool) {
            Some(true) => Ok((headers, reply)),
            Some(false) if status.is_server_error() => {
                Err(SlackError::OutcomeUnknown(format!("HTTP {status}")))
            }
            Some(false) => Err(SlackError::from_reply(&reply)),
            None if status.is_client_error() || status.is_redirection() => {
                Err(SlackError::Unreachable(format!(
                    "HTTP {status}; the operator should check `SLACK_API_URL`"
                )))
            }
            None => Err(SlackError::OutcomeUnknown(format!("HTTP {status}, without Slack's JSON"))),
        }
    }
}
