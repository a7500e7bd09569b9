//! The protocol's names, and the messages that travel in both directions.

pub(crate) mod mirror;
mod outbox;
mod surrogates;
mod tool_name;

use axum::http::HeaderName;
use bytes::Bytes;
pub(crate) use outbox::Outbox;
use serde::Serialize;
use serde_json::{Value, json};
pub(crate) use surrogates::without_lone_surrogates;
pub(crate) use tool_name::{CALL_READ_TOOL, CALL_WRITE_TOOL, FIND_TOOL, ToolName};
use wire::{RawJson, RawObject, raw};

pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const NEWEST_LEGACY: &str = "2025-11-25";
pub(crate) const LEGACY: [&str; 4] = [NEWEST_LEGACY, "2025-06-18", "2025-03-26", "2024-11-05"];

pub(crate) const VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const REQUEST_ID_HEADER: HeaderName = HeaderName::from_static(wire::REQUEST_ID_HEADER);
pub(crate) const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
pub(crate) const SESSION_HEADER: HeaderName = HeaderName::from_static(wire::SESSION_HEADER);

/// Keys of `_meta`.
pub(crate) mod meta {
    pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const SERVER: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub(crate) const PROGRESS: &str = "progressToken";
}

pub(crate) const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";
pub(crate) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The legacy era's code for a missing resource. The modern era uses "invalid params".
pub(crate) const RESOURCE_NOT_FOUND: i32 = -32002;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Era {
    /// Up to 2025-11-25: a handshake, optional sessions, and requests from server to client.
    Legacy,
    /// From 2026-07-28: every request stands alone, and a server asks by answering `input_required`.
    Modern,
}

pub(crate) fn implementation() -> Value {
    json!({ "name": "countersign", "title": "Countersign", "version": env!("CARGO_PKG_VERSION") })
}

/// A log level's place from `debug` to `emergency`.
pub(crate) fn severity(level: &str) -> Option<usize> {
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
        .iter()
        .position(|&known| known == level)
}

/// The capability that a client must have declared to be sent `method`.
pub(crate) fn capability_for(method: &str) -> Option<&'static str> {
    match method {
        "elicitation/create" => Some("elicitation"),
        "sampling/createMessage" => Some("sampling"),
        "roots/list" => Some("roots"),
        _ => None,
    }
}

pub(crate) fn notification(method: &str, params: &impl Serialize) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{}}}"#, raw(method), raw(params)).into()
}

/// Adds a text of the gateway's own to the end of a tool result's `content`.
pub(crate) fn append_text(result: &mut RawObject, text: &str) {
    let block = raw(&json!({ "type": "text", "text": text }));
    let content = result.get("content").and_then(|content| content.with_item(&block));
    result.set("content", content.unwrap_or_else(|| RawJson::array([&block])));
}

/// The answer to a server's request that no client will see: a ping succeeds, and all else fails.
pub(crate) fn fallback_reply(id: &RawJson, method: &str) -> Bytes {
    if method == "ping" {
        return wire::result_body(id, &RawObject::default());
    }
    let error = json!({ "code": -32601, "message": "No client can answer this request." });
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#).into()
}

/// A few HTTP headers. A map would cost more than it saves, for the one or two that each list has.
pub(crate) type Headers = Vec<(HeaderName, axum::http::HeaderValue)>;
