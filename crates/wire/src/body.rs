//! Reading a request's body within its limits.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::IgnoredAny;

use crate::{RpcError, structure::check_structure};

/// Reads a body and checks its size, depth and keys. The caller parses it.
pub async fn read_json(
    body: Body,
    max_bytes: usize,
    max_depth: usize,
    timeout: Duration,
) -> Result<String, RpcError> {
    let too_large = || {
        let message = format!("The request is larger than the limit of {max_bytes} bytes.");
        RpcError::http(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let unreadable = |why: &str| RpcError::bad_request(RpcError::PARSE_ERROR, why);

    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    let bytes = match tokio::time::timeout(timeout, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(collected)) => collected.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(_)) => return Err(unreadable("The request's body broke off.")),
        Err(_) => {
            let message = format!("The request's body took longer than the limit of {timeout:?}.");
            return Err(RpcError::http(StatusCode::REQUEST_TIMEOUT, message));
        }
    };

    let mut json =
        String::from_utf8(bytes.into()).map_err(|_| unreadable("The request is not UTF-8."))?;
    if json.starts_with('\u{feff}') {
        json.remove(0);
    }
    check_structure(&json, max_depth).map_err(|fault| {
        RpcError::unparsable(&json)
            .unwrap_or_else(|| RpcError::bad_request(RpcError::INVALID_REQUEST, fault.to_string()))
    })?;
    Ok(json)
}

impl RpcError {
    /// The parse error for `json`, if its syntax is wrong.
    pub fn unparsable(json: &str) -> Option<Self> {
        let error = serde_json::from_str::<IgnoredAny>(json).err()?;
        Some(Self::bad_request(Self::PARSE_ERROR, format!("The request is not JSON: {error}.")))
    }
}
