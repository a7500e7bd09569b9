//! The stdio transport, with a limit on the JSON values that rmcp is given to parse.

use bytes::Bytes;
use tokio::io::{AsyncRead, Stdout};
use wire::{RawJson, RawObject, raw};

use crate::arguments::MAX_VALUES;

/// The method of the placeholder that replaces a request with too many values. Only rmcp may write
/// to stdout, so the refusal must come from the handler.
pub(crate) const TOO_MANY_VALUES_METHOD: &str = "countersign/too_many_values";

pub(crate) fn transport() -> (impl AsyncRead + Send + Unpin, Stdout) {
    (service::map_lines(tokio::io::stdin(), limit_values), tokio::io::stdout())
}

/// Passes a line through, unless it has too many values. Such a request is replaced by a
/// placeholder, and any other such line is dropped.
fn limit_values(line: Bytes) -> Bytes {
    if wire::has_more_values(&line, MAX_VALUES) {
        placeholder(line).unwrap_or_default()
    } else {
        line
    }
}

/// Builds a small request with the same id and `_meta`, for the handler to refuse.
fn placeholder(line: Bytes) -> Option<Bytes> {
    let message = RawJson::parse(wire::message_text(line)?).ok()?.object_within(MAX_VALUES)?;
    let is_small = |json: &&RawJson| !wire::has_more_values(json.get().as_bytes(), MAX_VALUES);
    let params = message.get("params").and_then(|params| params.object_within(MAX_VALUES));
    let meta = params.as_ref().and_then(|params| params.get("_meta")).filter(is_small);
    let params = meta.map(|meta| RawObject::from([("_meta", meta.clone())])).unwrap_or_default();
    let request = RawObject::from([
        ("jsonrpc", raw("2.0")),
        ("id", message.get("id").filter(is_small)?.clone()),
        ("method", raw(TOO_MANY_VALUES_METHOD)),
        ("params", params.to_json()),
    ]);
    Some(request.to_json().into_bytes())
}
