//! Why a request got no answer from its upstream.

use std::time::Duration;

use axum::http::StatusCode;

use super::supervisor::LONGEST_PAUSE;
use crate::audit::Outcome;

/// The `Display` form is for the operator; [`Fault::advice`] is for the caller.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}")]
    Unavailable(String),
    #[error("it has {0} calls in flight")]
    Overloaded(usize),
    #[error("it answered HTTP {0}{hint}", hint = hint(*.0))]
    Rejected(StatusCode),
    #[error("{0}")]
    Broken(String),
    #[error("it was silent for {0:?}")]
    TimedOut(Duration),
    #[error("its reply is larger than {0} bytes")]
    TooLarge(usize),
    #[error("the call that asked for input is no longer waiting")]
    NotWaiting,
}

fn hint(status: StatusCode) -> &'static str {
    match status.as_u16() {
        301..=308 => "; set `url` to where it redirects",
        401 | 403 => "; check `headers` or `trusted`, and which hosts and tokens it accepts",
        404 | 405 => {
            "; check that `url` is its streamable HTTP endpoint, which often ends in `/mcp`"
        }
        _ => "",
    }
}

impl Fault {
    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Unavailable(_) | Self::Rejected(_) => Outcome::Unavailable,
            Self::Overloaded(_) => Outcome::Overloaded,
            _ => Outcome::OutcomeUnknown,
        }
    }

    /// Says what happened and what to do next, without addresses or other internals.
    pub(crate) fn advice(&self, namespace: &str, request_id: &str) -> String {
        let seconds = LONGEST_PAUSE.as_secs();
        let retry = format!("Nothing was run. Try again in {seconds} seconds.");
        let unknown = "The call was sent (outcome unknown), so check whether it took effect before \
            you repeat it.";
        let (what, next) = match self {
            Self::Unavailable(_) => ("is unavailable".to_owned(), &*retry),
            Self::Overloaded(limit) => {
                (format!("is at its limit of {limit} calls in flight (`calls_in_flight`)"), &*retry)
            }
            Self::Rejected(status) => (
                format!("turned the gateway's request away (HTTP {})", status.as_u16()),
                "Nothing was run.",
            ),
            Self::Broken(_) => ("broke off without a usable answer".to_owned(), unknown),
            Self::TimedOut(limit) => {
                (format!("did not answer within the limit of {limit:?}"), unknown)
            }
            Self::TooLarge(limit) => (
                format!("sent more than the limit of {limit} bytes; ask for less at once"),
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
