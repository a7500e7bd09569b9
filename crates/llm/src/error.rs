//! How a model call fails, and whether to try it again.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

const MAX_RETRY_WAIT: Duration = Duration::from_mins(10);

/// Why a model call failed. Users may see these texts, so they hold no address and none of the
/// server's own words.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("The model server could not be reached.")]
    Unreachable,
    #[error("The model did not answer in time. The operator can raise `LLM_TIMEOUT_SECONDS`.")]
    TimedOut,
    #[error("The model server is busy or failing (HTTP {status}). Its own log may say why.")]
    Busy { status: u16, wait: Duration },
    #[error("The model server refused the key. The operator should check the API key.")]
    BadKey,
    #[error("The model account has no credit left.")]
    NoCredit,
    #[error("The model server has no such model or path. The operator should check both.")]
    NotFound,
    #[error("The text does not fit the model's context.")]
    TooLong,
    #[error("The model server refused the request (HTTP {0}). The operator's log says why.")]
    BadRequest(u16),
    #[error("The model cannot call tools.")]
    NoTools,
    #[error("The model wrote a tool call that its server could not read.")]
    BadToolCall,
    #[error("The model declined to answer.")]
    Declined,
    #[error("The model's answer was cut off.")]
    CutOff,
    #[error("The model's answer was not usable: {0}.")]
    BadAnswer(String),
}

impl ModelError {
    /// Returns how long to wait before another try, or `None` if it would fail the same way.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Busy { wait, .. } => Some(*wait),
            Self::Unreachable | Self::TimedOut | Self::CutOff | Self::BadAnswer(_) => {
                Some(Duration::ZERO)
            }
            _ => None,
        }
    }
}

/// An error reply. Servers disagree on its shape, and OpenRouter sends some with status 200.
pub(crate) struct Rejection {
    status: u16,
    error: Value,
    wait: Duration,
    should_retry: Option<bool>,
}

impl Rejection {
    /// Returns the error that a response holds, if it holds one.
    pub(crate) fn find(status: StatusCode, headers: &HeaderMap, body: &Value) -> Option<Self> {
        // Gemini wraps it in an array.
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").or_else(|| body.pointer("/choices/0/error"));
        let error = error.filter(|error| !error.is_null());
        let status = if status.is_success() {
            let code = error?.get("code").and_then(Value::as_u64);
            code.and_then(|code| code.try_into().ok()).unwrap_or(502)
        } else {
            status.as_u16()
        };
        let header = |name| headers.get(name)?.to_str().ok();
        let wait = header("retry-after-ms")
            .and_then(|text| seconds(text).map(|wait| wait / 1000))
            .or_else(|| service::retry_after(headers));
        Some(Self {
            status,
            error: error.unwrap_or(body).clone(),
            wait: wait.unwrap_or_default().min(MAX_RETRY_WAIT),
            should_retry: header("x-should-retry").and_then(|text| text.parse().ok()),
        })
    }

    pub(crate) fn message(&self) -> &str {
        self.error.as_str().unwrap_or_else(|| self.field("message"))
    }

    pub(crate) fn blames_the_request(&self) -> bool {
        matches!(self.status, 400 | 422)
    }

    /// Checks whether the server's own text has `words`. OpenRouter nests its provider's error, and
    /// has other fields that quote the prompt.
    pub(crate) fn names(&self, words: &str) -> bool {
        let nested =
            self.error.pointer("/metadata/raw").and_then(Value::as_str).unwrap_or_default();
        [self.message(), self.field("param"), nested].iter().any(|text| text.contains(words))
    }

    fn field(&self, name: &str) -> &str {
        self.error.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn classify(&self) -> ModelError {
        let is = |name| self.field("code") == name || self.field("type") == name;
        let too_long = is("context_length_exceeded")
            || is("exceed_context_size_error")
            || self.message().contains("context length");
        let is_transient = matches!(self.status, 408 | 409 | 429 | 500..)
            // Ollama reports this fault of the request as one of its own.
            && !self.message().contains("invalid JSON schema");
        match self.status {
            _ if self.names("error parsing tool call") => ModelError::BadToolCall,
            status if status == 402 || is("insufficient_quota") => ModelError::NoCredit,
            status if self.should_retry.unwrap_or(is_transient) => {
                ModelError::Busy { status, wait: self.wait }
            }
            401 => ModelError::BadKey,
            404 => ModelError::NotFound,
            _ if too_long => ModelError::TooLong,
            status => ModelError::BadRequest(status),
        }
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
