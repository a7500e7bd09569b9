//! Errors in the form of RFC 6749, and reading a client's request.

use std::time::Duration;

use axum::{
    Json,
    body::{Body, Bytes},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::auth::{GrantTokenError, LoginError};

const MAX_BODY_BYTES: usize = 32 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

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
        (extra, private(status, &self)).into_response()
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

/// JSON that no cache may keep.
pub(super) fn private(status: StatusCode, body: &impl Serialize) -> Response {
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

pub(super) async fn read_body(body: Body) -> Result<Bytes, OAuthError> {
    let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    read.ok().and_then(Result::ok).ok_or_else(|| {
        OAuthError::invalid_request(format!(
            "Send a body of at most {MAX_BODY_BYTES} bytes, within {BODY_TIMEOUT:?}."
        ))
    })
}

/// An empty parameter counts as absent, and a repeated one is an error.
pub(super) fn read_parameters<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, OAuthError> {
    let given = url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
    let given = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    serde_urlencoded::from_str(&given).map_err(|error| {
        OAuthError::invalid_request(format!("The form-encoded parameters do not fit: {error}."))
    })
}
