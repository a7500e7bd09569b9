//! Why a request got no answer from its upstream.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use futures::FutureExt;
use tokio::time::{Instant, timeout};

use super::backoff::LONGEST_PAUSE;
use crate::{audit::Outcome, connections::AccessError};

/// A failure to get an answer. The `Display` form is for the operator, and [`Fault::advice`] for
/// the caller.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// It takes no connection.
    #[error("{0}")]
    Unreachable(String),
    /// Its process has ended, or did not start in time. Only the operator may see `last_lines`.
    #[error("{cause}")]
    ProcessFailed { cause: Box<str>, last_lines: Arc<[String]> },
    #[error("it redirects to `{0}`; if you trust that address, set `url` to it")]
    Redirected(Box<str>),
    /// Connecting timed out. The server may be gone, or too busy to accept.
    #[error("it took no connection in time")]
    ConnectTimedOut,
    #[error("{0}")]
    Unavailable(String),
    /// What had to come before the request failed, so the request itself was not sent.
    #[error("its handshake failed: {0}")]
    Handshake(Box<Self>),
    #[error("the caller has their share of its {0} calls in flight")]
    Overloaded(usize),
    #[error("the limit of {limit} (`{setting}`) leaves no room for the caller")]
    NoConnectionLeft { setting: &'static str, limit: usize },
    #[error("it refused the caller's credential (HTTP 401)")]
    CredentialRefused,
    #[error("{0}")]
    NotConnected(AccountProblem),
    #[error("it answered HTTP 429 Too Many Requests")]
    RateLimited { retry_at: Option<Instant>, message: Option<Box<str>> },
    /// A status that says that the request was not acted on.
    #[error("it answered HTTP {0}{hint}", hint = hint(*.0))]
    Rejected(StatusCode),
    /// Any other status, which a proxy may send after the call has run.
    #[error("it answered HTTP {status}{hint}", hint = hint(*.status))]
    Failed { status: StatusCode, retry_at: Option<Instant> },
    #[error("{0}")]
    Broken(String),
    #[error("it was silent for {0:?}")]
    TimedOut(Duration),
    #[error("its reply is larger than {0} bytes")]
    TooLarge(usize),
    #[error("unread replies left no room for its reply")]
    NoRoom,
    #[error("the call that asked for input is no longer waiting")]
    NotWaiting,
}

/// Why a server that needs people's own accounts cannot be used through one.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum AccountProblem {
    #[error("no account is connected")]
    Missing,
    #[error("the connected account lacks a scope")]
    LacksScope,
    /// A new token got a 401 too, or none was given.
    #[error("it refuses the connected account's token")]
    Refused,
}

fn hint(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => {
            "; check `headers`, `oauth` or `trusted`, and which hosts and tokens it accepts"
        }
        404 | 405 => "; check that `url` is its MCP endpoint, which often ends in `/mcp` or `/sse`",
        _ => "",
    }
}

impl Fault {
    /// The fault of a server that has not answered since it was added.
    pub(crate) fn starting() -> Self {
        Self::Unavailable("it has not answered yet".into())
    }

    /// The fault of a request whose process or session ended before it could be sent.
    pub(super) fn disconnected() -> Self {
        Self::Unreachable("its connection has ended".into())
    }

    /// What its process printed last, if this is a process's fault.
    pub(crate) fn last_lines(&self) -> &[String] {
        match self {
            Self::ProcessFailed { last_lines, .. } => last_lines,
            _ => &[],
        }
    }

    /// The cause with the process's last lines, for the operator.
    pub(crate) fn report(&self) -> String {
        match self.last_lines() {
            [] => self.to_string(),
            lines => format!("{self}. Its last lines were:\n{}", lines.join("\n")),
        }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Unreachable(_)
            | Self::ProcessFailed { .. }
            | Self::Redirected(_)
            | Self::ConnectTimedOut
            | Self::Unavailable(_)
            | Self::CredentialRefused
            | Self::Handshake(_)
            | Self::Rejected(_) => Outcome::Unavailable,
            Self::NotConnected(_) => Outcome::NotConnected,
            Self::Overloaded(_) | Self::NoConnectionLeft { .. } => Outcome::Overloaded,
            Self::RateLimited { .. } => Outcome::RateLimited,
            _ => Outcome::OutcomeUnknown,
        }
    }

    /// Turns a handshake's fault into that of the request which waited for it, and so was not sent.
    pub(super) fn in_handshake(self) -> Self {
        if self.outcome() == Outcome::OutcomeUnknown { Self::Handshake(self.into()) } else { self }
    }

    /// Whether a server that is gone would fail in this way, by itself or behind a proxy.
    pub(super) fn is_silence(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::ConnectTimedOut | Self::Broken(_) | Self::TimedOut(_) => {
                true
            }
            Self::Failed { status, retry_at: None } => matches!(status.as_u16(), 502..=504),
            Self::Handshake(cause) => cause.is_silence(),
            _ => false,
        }
    }

    /// What is left of the wait that the server asked for.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::RateLimited { retry_at, .. } | Self::Failed { retry_at, .. } => {
                Some(retry_at.as_ref()?.saturating_duration_since(Instant::now()))
            }
            Self::Handshake(cause) => cause.retry_after(),
            _ => None,
        }
    }

    /// The wait that the server asked for, up to `longest`. Zero if it asked for none.
    pub(super) fn wait_up_to(&self, longest: Duration) -> Duration {
        self.retry_after().unwrap_or_default().min(longest)
    }

    /// Says what happened and what to do next, without addresses or other internals.
    pub(crate) fn advice(&self, namespace: &str, request_id: &str) -> String {
        let wait = self.retry_after();
        let seconds = wait.unwrap_or(LONGEST_PAUSE).as_millis().div_ceil(1000).max(1);
        let unit = if seconds == 1 { "second" } else { "seconds" };
        let retry = format!("Nothing was run. Try again in {seconds} {unit}.");
        let unknown = "The call was sent (outcome unknown), so check whether it took effect before \
            you repeat it.";
        let (what, next) = match self {
            Self::Unreachable(_)
            | Self::ProcessFailed { .. }
            | Self::Redirected(_)
            | Self::ConnectTimedOut
            | Self::Unavailable(_)
            | Self::Handshake(_) => ("is unavailable".to_owned(), &*retry),
            Self::NoConnectionLeft { setting, limit } => (
                format!("runs separately for each person, and the limit of {limit} (`{setting}`) leaves no room for you"),
                "Nothing was run. Try again in a few minutes.",
            ),
            Self::CredentialRefused => (
                "refused your credential (HTTP 401)".to_owned(),
                "Nothing was run. Call again, which gets a new one. If that is refused too, sign in again.",
            ),
            Self::NotConnected(problem) => (format!("cannot be used: {problem}"), "Nothing was run."),
            Self::Overloaded(limit) => {
                let what = format!(
                    "has a limit of {limit} calls in flight (`calls_in_flight`), and your share of it is in use"
                );
                (what, &*retry)
            }
            Self::RateLimited { message, .. } => {
                let words = message.as_ref().map(|text| format!(", and says: \"{text}\""));
                let what =
                    format!("has reached a rate limit (HTTP 429){}", words.unwrap_or_default());
                (what, if wait.is_some() { &*retry } else { "Nothing was run. Try again later." })
            }
            Self::Rejected(status) => (
                format!("turned the gateway's request away (HTTP {})", status.as_u16()),
                "Nothing was run.",
            ),
            Self::Failed { status, .. } => {
                let pause = wait.map(|_| format!(", and asks for a wait of {seconds} {unit}"));
                (format!("failed (HTTP {}){}", status.as_u16(), pause.unwrap_or_default()), unknown)
            }
            Self::Broken(_) => ("broke off without a usable answer".to_owned(), unknown),
            Self::TimedOut(limit) => {
                (format!("did not answer within the limit of {limit:?}"), unknown)
            }
            Self::TooLarge(limit) => (
                format!("sent more than the limit of {limit} bytes; ask for less at once"),
                unknown,
            ),
            Self::NoRoom => (
                "answered, but replies that are not yet read left no room for that (`bytes_in_flight`)".to_owned(),
                unknown,
            ),
            Self::NotWaiting => ("is no longer waiting for that input".to_owned(), unknown),
        };
        format!(
            "The `{namespace}` server {what}. {next} If this goes on, give the operator the request \
             id {request_id}."
        )
    }
}

/// Runs `work`, and fails with [`Fault::TimedOut`] after `limit`.
// Not an `async fn`, whose future would hold `work` twice.
pub(super) fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> impl Future<Output = Result<T, Fault>> {
    timeout(limit, work).map(move |outcome| outcome.unwrap_or(Err(Fault::TimedOut(limit))))
}

impl From<AccessError> for Fault {
    fn from(error: AccessError) -> Self {
        match error {
            AccessError::NotConnected => Self::NotConnected(AccountProblem::Missing),
            AccessError::Refused => Self::NotConnected(AccountProblem::Refused),
            AccessError::Unavailable(cause) => Self::Unavailable(format!("{cause:#}")),
        }
    }
}
