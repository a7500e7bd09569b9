//! Reading a request's body within its limits.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::IgnoredAny;

use crate::{RawJson, RpcError, has_more_values, message_text};

/// The default limit on the number of values in a request.
pub const JSON_VALUES: usize = 100_000;

/// The smallest buffer that hyper reads into.
const READ_BUFFER: usize = 8 << 10;

/// Reads a body of up to `max_bytes`. `admit` is told the size of each chunk, and can refuse it.
pub async fn read_body(
    mut body: Body,
    max_bytes: usize,
    timeout: Duration,
    mut admit: impl FnMut(usize) -> Result<(), RpcError>,
) -> Result<Bytes, RpcError> {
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
            let frame = frame.map_err(|_| parse_error("The request's body broke off."))?;
            let chunk = frame.into_data().unwrap_or_default();
            if bytes.len() + chunk.len() > max_bytes {
                return Err(too_large());
            }
            admit(chunk.len())?;
            // A small body is copied, so that a long call does not hold a whole buffer.
            if bytes.is_empty() && chunk.len() > READ_BUFFER && body.is_end_stream() {
                return Ok(chunk);
            }
            // Reserve for the rest, but trust the announced length only so far.
            let announced = body.size_hint().lower().try_into().unwrap_or(usize::MAX);
            bytes.reserve(chunk.len() + announced.min(chunk.len() * 8));
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    };
    tokio::time::timeout(timeout, reading).await.unwrap_or_else(|_| {
        let message = format!("The request's body took longer than the limit of {timeout:?}.");
        Err(RpcError::http(StatusCode::REQUEST_TIMEOUT, message))
    })
}

fn parse_error(why: &str) -> RpcError {
    RpcError::bad_request(RpcError::PARSE_ERROR, why)
}

/// Refuses a request that has more than `max_values`.
pub fn check_values(json: &[u8], max_values: usize) -> Result<(), RpcError> {
    if has_more_values(json, max_values) { Err(too_many_values(max_values)) } else { Ok(()) }
}

pub fn too_many_values(limit: usize) -> RpcError {
    let message =
        format!("The JSON has more than the limit of {limit} values. Send fewer at once.");
    RpcError::bad_request(RpcError::INVALID_REQUEST, message)
}

/// Parses a body, and checks its depth, keys and number of values.
pub fn checked_json(
    bytes: Bytes,
    max_depth: usize,
    max_values: usize,
) -> Result<RawJson, RpcError> {
    check_values(&bytes, max_values)?;
    let text = message_text(bytes).ok_or_else(|| parse_error("The request is not UTF-8."))?;
    RawJson::parse_strictly(text.clone(), max_depth).map_err(|reason| {
        match serde_json::from_str::<IgnoredAny>(&text) {
            Err(error) => parse_error(&format!("The request is not JSON: {error}.")),
            Ok(_) => RpcError::bad_request(RpcError::INVALID_REQUEST, reason.to_string()),
        }
    })
}
