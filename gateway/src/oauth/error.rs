//! Errors in the form of RFC 6749.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

use crate::auth::{GrantTokenError, LoginError};

#[derive(Debug, Serialize)]
pub(super) struct OAuthError {
    pub(super) error: &'static str,
    pub(super) error_description: String,
}

impl OAuthError {
    pub(super) fn new(error: &'static str, description: impl Into<String>) -> Self {
        Self { error, error_description: description.into() }
    }

    pub(super) fn invalid_request(description: impl Into<String>) -> Self {
        Self::new("invalid_request", description)
    }

    pub(super) fn invalid_grant(description: impl Into<String>) -> Self {
        Self::new("invalid_grant", description)
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let (status, extra) = match self.error {
            "invalid_client" => (
                StatusCode::UNAUTHORIZED,
                Some([(header::WWW_AUTHENTICATE, r#"Basic realm="countersign""#)]),
            ),
            "temporarily_unavailable" => {
                (StatusCode::SERVICE_UNAVAILABLE, Some([(header::RETRY_AFTER, "5")]))
            }
            "too_many_requests" => {
                (StatusCode::TOO_MANY_REQUESTS, Some([(header::RETRY_AFTER, "5")]))
            }
            _ => (StatusCode::BAD_REQUEST, None),
        };
        (status, extra, [(header::CACHE_CONTROL, "no-store")], Json(self)).into_response()
    }
}

impl From<anyhow::Error> for OAuthError {
    fn from(cause: anyhow::Error) -> Self {
        tracing::error!("an OAuth request failed: {cause:#}");
        Self::new(
            "temporarily_unavailable",
            "The gateway cannot reach its database or identity provider. Try again.",
        )
    }
}

impl From<store::Error> for OAuthError {
    fn from(error: store::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<LoginError> for OAuthError {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Ended(why) => Self::invalid_grant(why),
            LoginError::Unavailable(cause) => cause.into(),
        }
    }
}

impl From<GrantTokenError> for OAuthError {
    fn from(error: GrantTokenError) -> Self {
        match error {
            GrantTokenError::Failed(cause) => cause.into(),
            refusal => Self::invalid_grant(refusal.to_string()),
        }
    }
}
