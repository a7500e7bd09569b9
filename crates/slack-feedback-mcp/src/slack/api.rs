//! One call to the Web API.

use std::time::Duration;

use reqwest::{
    StatusCode,
    header::{HeaderMap, RETRY_AFTER},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{Slack, SlackError};

pub(super) const TIMEOUT: Duration = Duration::from_secs(8);
/// Less than that, so that a call which was never sent fails as such.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a call that someone has asked for waits for its turn.
pub(super) const PATIENCE: Duration = Duration::from_secs(6);
const MAX_REPLY_BYTES: usize = 16 << 20;
/// The methods whose lost reply leaves something in doubt.
const WRITES: [&str; 3] = ["chat.postMessage", "chat.update", "reactions.add"];

pub(super) type Arguments<'a> = [(&'a str, &'a str)];

impl Slack {
    pub(super) async fn call(
        &self,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Value, SlackError> {
        self.call_by(self.clock.after(PATIENCE), method, arguments).await
    }

    /// Waits for the budget until `deadline` at most. A short `Retry-After` is waited out, too.
    pub(super) async fn call_by(
        &self,
        deadline: i64,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Value, SlackError> {
        // Slack counts posts by channel, and all else by method.
        let channel =
            arguments.iter().find(|(name, _)| method == "chat.postMessage" && *name == "channel");
        let account =
            channel.map_or(method.to_owned(), |(_, channel)| format!("{method} {channel}"));
        loop {
            self.take_turn(&account, deadline).await?;
            match self.send(&self.bot_token, method, arguments).await {
                Err(SlackError::RateLimited(wait)) => self.back_off(&account, wait).await?,
                outcome => return outcome.map(|(_, reply)| reply),
            }
        }
    }

    /// Outside the budget.
    pub(super) async fn send(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<(HeaderMap, Value), SlackError> {
        self.exchange(token, method, arguments).await.map_err(|error| match error {
            SlackError::OutcomeUnknown(cause) if !WRITES.contains(&method) => {
                SlackError::ReadFailed(cause)
            }
            error => error,
        })
    }

    /// Form encoding is the one that every method takes.
    async fn exchange(
        &self,
        token: &SecretString,
        method: &str,
        arguments: &Arguments<'_>,
    ) -> Result<(HeaderMap, Value), SlackError> {
        let url = format!("{}/{method}", self.api_url.as_str().trim_end_matches('/'));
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
            Ok(body) => parse(&body),
            // The status alone says that nothing was done.
            Err(_) if status.is_client_error() => Value::Null,
            Err(_) => return Err(SlackError::OutcomeUnknown("its reply broke off".into())),
        };

        let code = reply.get("error").and_then(Value::as_str);
        if status == StatusCode::TOO_MANY_REQUESTS
            || matches!(code, Some("ratelimited" | "rate_limited"))
        {
            let seconds =
                headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
            return Err(SlackError::RateLimited(Duration::from_secs(
                seconds.unwrap_or(30).clamp(1, 3600),
            )));
        }
        match reply.get("ok").and_then(Value::as_bool) {
            Some(true) => Ok((headers, reply)),
            Some(false) if status.is_server_error() => {
                Err(SlackError::OutcomeUnknown(format!("HTTP {status}")))
            }
            Some(false) => Err(SlackError::of(&reply)),
            None if status.is_client_error() || status.is_redirection() => {
                Err(SlackError::Unreachable(format!(
                    "HTTP {status}; the operator should check `SLACK_API_URL`"
                )))
            }
            None => Err(SlackError::OutcomeUnknown(format!("HTTP {status}, without Slack's JSON"))),
        }
    }
}

/// Half of an emoji, which Slack sends when it cuts a text short, would fail the whole page.
pub(super) fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(json))))
        .unwrap_or_default()
}

fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), json);
    while let Some((before, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        let (length, keep) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, true),
            (Some(0xd800..0xe000), _) => (6, false),
            _ => (2, true),
        };
        let (sequence, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        mended.extend([before, if keep { sequence } else { "\u{fffd}" }]);
        rest = after;
    }
    mended + rest
}

pub(super) fn next_cursor(page: &Value) -> Option<String> {
    page.pointer("/response_metadata/next_cursor")?
        .as_str()
        .filter(|cursor| !cursor.is_empty())
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_an_emoji_costs_only_itself() {
        let parsed = super::parse(br#"["\ud83d", "\ud83d\ude00", "\\ud83d", "\ude00\n"]"#);
        assert_eq!(parsed, serde_json::json!(["\u{fffd}", "😀", "\\ud83d", "\u{fffd}\n"]));
    }
}
