//! Reading a client's request, and answering it.

use std::time::Duration;

use axum::{
    Json,
    body::{Body, Bytes},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};

use super::error::OAuthError;

const MAX_BODY_BYTES: usize = 32 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn read_body(body: Body) -> Result<Bytes, OAuthError> {
    let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    read.ok().and_then(Result::ok).ok_or_else(|| {
        OAuthError::invalid_request(format!(
            "Send a body of at most {MAX_BODY_BYTES} bytes, within {BODY_TIMEOUT:?}."
        ))
    })
}

/// Parses a form or a query. An empty parameter counts as absent, and a repeated one is an error.
pub(super) fn read_parameters<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, OAuthError> {
    let given = url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
    let given = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    serde_urlencoded::from_str(&given).map_err(|error| {
        OAuthError::invalid_request(format!("The form-encoded parameters do not fit: {error}."))
    })
}

/// Builds a JSON response that no cache may keep.
pub(super) fn uncached_json(status: StatusCode, body: &impl Serialize) -> Response {
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}
