//! Reading a request's body within its limits.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use http_body_util::BodyExt;
use serde::de::IgnoredAny;

use crate::{RpcError, structure::check_structure};

/// Reads a body of up to `max_bytes`. `admit` is told the size of each piece, and can refuse it.
pub async fn read_body(
    mut body: Body,
    max_bytes: usize,
    timeout: Duration,
    mut admit: impl FnMut(usize) -> Result<(), RpcError>,
) -> Result<Vec<u8>, RpcError> {
    let too_large = || {
        let message = format!("The request is larger than the limit of {max_bytes} bytes.");
        RpcError::http(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    let reading = async {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| unreadable("The request's body broke off."))?;
            let piece = frame.into_data().unwrap_or_default();
            if bytes.len() + piece.len() > max_bytes {
                return Err(too_large());
            }
            admit(piece.len())?;
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes)
    };
    tokio::time::timeout(timeout, reading).await.unwrap_or_else(|_| {
        let message = format!("The request's body took longer than the limit of {timeout:?}.");
        Err(RpcError::http(StatusCode::REQUEST_TIMEOUT, message))
    })
}

fn unreadable(why: &str) -> RpcError {
    RpcError::bad_request(RpcError::PARSE_ERROR, why)
}

/// A body as text, once its depth and keys are checked. The caller parses it.
pub fn checked_json(bytes: Vec<u8>, max_depth: usize) -> Result<String, RpcError> {
    let mut json = String::from_utf8(bytes).map_err(|_| unreadable("The request is not UTF-8."))?;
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
