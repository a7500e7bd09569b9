//! JSON-RPC replies.

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{ALLOW, CONNECTION, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{RawJson, RawObject, raw};

/// A refused request: a JSON-RPC error and the HTTP status that it travels under.
#[derive(Debug, Serialize)]
pub struct RpcError {
    #[serde(skip)]
    pub status: StatusCode,
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
}

impl RpcError {
    pub const PARSE_ERROR: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const HEADER_MISMATCH: i32 = -32020;
    pub const UNSUPPORTED_VERSION: i32 = -32022;

    pub fn new(status: StatusCode, code: i32, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), data: None }
    }

    pub fn bad_request(code: i32, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    /// Creates an error that JSON-RPC has no code for. Its code is the HTTP status, which is
    /// outside the range that the protocol reserves.
    pub fn http(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(status, status.as_u16().into(), message)
    }

    #[must_use]
    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Builds the response to the request `id`, or to a request whose id could not be read.
    pub fn reply_to(&self, id: Option<&RawJson>) -> Response {
        json_response(self.status, self.body(id.unwrap_or(&RawJson::null())))
    }

    pub fn body(&self, id: &RawJson) -> Bytes {
        body(id, "error", &raw(self))
    }
}

/// Responds to a request whose body may be unread, and closes the connection. It cannot be used
/// again, and a client that was not told so would lose its next request.
impl IntoResponse for RpcError {
    fn into_response(self) -> Response {
        ([(CONNECTION, "close")], self.reply_to(None)).into_response()
    }
}

/// Returns the 405 response to GET and DELETE. Any other status sends some clients into a reconnect
/// loop.
pub fn post_only() -> Response {
    let refusal = RpcError::http(StatusCode::METHOD_NOT_ALLOWED, "Send MCP messages with POST.");
    ([(ALLOW, "POST")], refusal).into_response()
}

/// Builds the message that answers the request `id` with `result`.
pub fn result_body(id: &RawJson, result: &RawObject) -> Bytes {
    body(id, "result", &result.to_json())
}

fn body(id: &RawJson, key: &str, value: &RawJson) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#).into()
}

/// Builds the result of a failed tool call, which hosts show to the model.
pub fn tool_error(text: &str) -> RawObject {
    let mut result = RawObject::default();
    result.set("content", raw(&json!([{ "type": "text", "text": text }])));
    result.set("isError", raw(&true));
    result
}

pub(crate) fn json_response(status: StatusCode, body: Bytes) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
