//! What is checked on stdio before rmcp parses a request.

use bytes::Bytes;
use tokio::io::{AsyncRead, Stdout};
use wire::{RawJson, RawObject, raw};

use crate::arguments::MAX_VALUES;

/// The method of the request that stands in for a refused one. rmcp alone may write to stdout, so
/// the refusal must come from the handler.
pub(crate) const TOO_MANY_VALUES_METHOD: &str = "countersign/too_many_values";

pub(crate) fn transport() -> (impl AsyncRead + Send + Unpin, Stdout) {
    (service::map_lines(tokio::io::stdin(), limit_values), tokio::io::stdout())
}

fn limit_values(line: Bytes) -> Bytes {
    if wire::has_more_values(&line, MAX_VALUES) {
        placeholder(line).unwrap_or_default()
    } else {
        line
    }
}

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
