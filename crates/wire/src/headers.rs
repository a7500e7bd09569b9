//! Headers that the gateway and the servers both use.

use axum::http::HeaderValue;

/// Names a request in replies and in the logs of every part that it passes.
pub const REQUEST_ID_HEADER: &str = "x-request-id";
pub const SESSION_HEADER: &str = "mcp-session-id";
/// The `Accept` header that the protocol asks of clients.
pub const ACCEPT_BOTH: &str = "application/json, text/event-stream";

pub fn new_request_id() -> HeaderValue {
    let mut buffer = uuid::Uuid::encode_buffer();
    let id = uuid::Uuid::new_v4().hyphenated().encode_lower(&mut buffer);
    HeaderValue::from_str(id).unwrap_or(HeaderValue::from_static("unknown"))
}
