//! An authorization server's errors, and telling a refused grant from a refused client.

use std::{fmt, time::Duration};

use anyhow::anyhow;
use oauth2::{RequestTokenError, basic::BasicErrorResponse};
use reqwest::StatusCode;
use serde_json::Value;

/// How providers describe a wrong client id or secret when they call it `invalid_grant`. The word
/// "client" alone will not do: the standard's own text for a bad grant has it.
const CLIENT_FAULTS: [&str; 10] = [
    "client authentication",
    "authenticate client",
    "authenticate the client",
    "client credential",
    "client secret",
    "client not found",
    "invalid client",
    "invalid secret",
    "unauthorized client",
    "unknown client",
];

/// Why a request gave no tokens.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("{0}")]
    Answered(ErrorReply),
    #[error("{0:#}")]
    Failed(anyhow::Error),
}

/// A response that reports an error, in OAuth's form or only by its status.
#[derive(Debug)]
pub(crate) struct ErrorReply {
    pub(crate) status: StatusCode,
    /// The `error` field, or empty text.
    pub(crate) code: String,
    description: String,
    pub(crate) retry_after: Option<Duration>,
}

impl ErrorReply {
    /// Reads the error in a response, if it has one. GitHub and Slack send theirs with 200.
    pub(crate) fn find(status: StatusCode, body: &[u8]) -> Option<Self> {
        let fields: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
        let reply = Self {
            status,
            code: text("error"),
            description: text("error_description"),
            retry_after: None,
        };
        (!status.is_success() || !reply.code.is_empty()).then_some(reply)
    }

    /// Wraps the error with which an authorization endpoint has sent a browser back.
    pub(crate) fn from_redirect(code: String, description: String) -> Self {
        Self { status: StatusCode::SEE_OTHER, code, description, retry_after: None }
    }

    pub(super) fn redact(&mut self, secret: &str) {
        self.code = self.code.replace(secret, "[redacted]");
        self.description = self.description.replace(secret, "[redacted]");
    }

    /// Returns true if the server is in trouble or busy, whatever else it says.
    pub(crate) fn is_temporary(&self) -> bool {
        self.status.is_server_error()
            || self.status == StatusCode::TOO_MANY_REQUESTS
            || matches!(&*self.code, "temporarily_unavailable" | "server_error")
    }

    /// Returns true if the authorization server itself said no, and not a proxy before it.
    pub(crate) fn is_decision(&self) -> bool {
        !self.is_temporary() && (!self.code.is_empty() || self.status == StatusCode::UNAUTHORIZED)
    }

    /// Returns true if a token that was to be revoked no longer works anyway.
    pub(crate) fn says_token_is_invalid(&self) -> bool {
        !self.is_temporary() && (self.code == "invalid_token" || self.blames_the_grant())
    }

    /// Returns true if the error is about the refresh token, which means that the client was
    /// accepted.
    pub(crate) fn blames_the_grant(&self) -> bool {
        match &*self.code {
            "invalid_grant" => !self.blames_the_client(),
            "invalid_request" | "invalid_token" => self.describes("refresh token"),
            // GitHub's word, and Slack's.
            "bad_refresh_token" | "invalid_refresh_token" | "token_revoked" => true,
            _ => false,
        }
    }

    /// Returns true if the server does not accept the client's id or secret.
    pub(crate) fn blames_the_client(&self) -> bool {
        match &*self.code {
            "invalid_client" | "unauthorized_client" => true,
            "invalid_grant" if self.describes("refresh token") => false,
            "invalid_grant" => CLIENT_FAULTS.iter().any(|fault| self.describes(fault)),
            "invalid_request" => self.describes("secret"),
            _ => false,
        }
    }

    /// Returns true if the server does not let the client have a scope that it asked for.
    pub(crate) fn blames_a_scope(&self) -> bool {
        self.code == "invalid_scope" || self.describes("scope") || self.describes("offline")
    }

    /// Returns true if it refuses a request without saying why, as `LemonLDAP::NG` does any bad grant.
    pub(crate) fn gives_no_reason(&self) -> bool {
        self.code == "invalid_request" && self.description.is_empty()
    }

    /// Returns true if both say the same, apart from their descriptions, which may have a trace id.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.status, &self.code) == (other.status, &other.code)
    }

    fn describes(&self, words: &str) -> bool {
        self.description.to_lowercase().replace('_', " ").contains(words)
    }
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { status, code, description, .. } = self;
        let status = if status.is_redirection() { String::new() } else { format!(" {status}") };
        let words = format!("it answered{status}: {code:.60} {description:.200}");
        formatter.write_str(words.trim_end_matches([' ', ':']))
    }
}

impl From<anyhow::Error> for TokenError {
    fn from(cause: anyhow::Error) -> Self {
        Self::Failed(cause)
    }
}

impl From<RequestTokenError<Self, BasicErrorResponse>> for TokenError {
    fn from(error: RequestTokenError<Self, BasicErrorResponse>) -> Self {
        match error {
            RequestTokenError::Request(error) => error,
            // The crate's own account may quote the response, and so a token.
            _ => Self::Failed(anyhow!("it sent no access token")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn invalid_grant_blames_the_grant_unless_it_describes_the_client() {
        for (description, is_the_grant) in [
            ("", true),
            ("The resource owner credentials are invalid, or were issued to another client", true),
            ("Session doesn't have required client", true),
            ("Invalid refresh_token or client credentials", true),
            ("Client authentication failed", false),
            ("invalid client_secret", false),
        ] {
            let body = json!({ "error": "invalid_grant", "error_description": description });
            let reply =
                ErrorReply::find(StatusCode::BAD_REQUEST, body.to_string().as_bytes()).unwrap();
            assert_eq!(reply.blames_the_grant(), is_the_grant, "{description}");
        }
    }
}
