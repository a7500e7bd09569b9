//! The definition of `gateway_await_approval`.

use std::sync::LazyLock;

use serde_json::{Value, json};
use wire::{RawJson, raw};

pub(super) const AWAIT_TOOL: &str = "gateway_await_approval";

pub(super) static AWAIT_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "type": "object",
        "properties": {
            "approval_id": { "type": "string", "description": "From the result of the call that needs approval." },
            "wait_seconds": { "type": "integer", "minimum": 0, "maximum": 45, "description": "45 by default." },
        },
        "required": ["approval_id"],
    })
});

/// The tool as it is listed. It has no output schema, because its result is that of
/// whichever tool was approved.
pub(super) static AWAIT_DEFINITION: LazyLock<RawJson> = LazyLock::new(|| {
    raw(&json!({
        "name": AWAIT_TOOL,
        "title": "Wait for an approval",
        "description": "Wait for a person's decision on a call that needs approval. Use it after you \
            have given them the link. Once they approve, it runs that call, once, and returns the \
            call's result. Call it again while the approval is pending.",
        "inputSchema": *AWAIT_SCHEMA,
        "annotations": { "readOnlyHint": false, "destructiveHint": true, "idempotentHint": true, "openWorldHint": true },
    }))
});
