//! The definitions of `gateway_await_approval` and `gateway_cancel_approval`.

use std::sync::LazyLock;

use serde_json::{Value, json};
use wire::{RawJson, raw};

pub(super) const AWAIT_TOOL: &str = "gateway_await_approval";
pub(super) const CANCEL_TOOL: &str = "gateway_cancel_approval";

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
        "description": "Wait for a person's decision on a call that needs approval, and get that \
            call's result. Use it after you have given them the link. Waiting runs nothing: the \
            approval itself starts the call. Call it again while the approval is pending.",
        "inputSchema": *AWAIT_SCHEMA,
        "annotations": { "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false },
    }))
});

pub(super) static CANCEL_DEFINITION: LazyLock<RawJson> = LazyLock::new(|| {
    raw(&json!({
        "name": CANCEL_TOOL,
        "title": "Withdraw a request for approval",
        "description": "Withdraw your own call that waits for approval, so that it never runs. Use it \
            when the call is no longer wanted, since an approval would run it even after you have moved on.",
        "inputSchema": {
            "type": "object",
            "properties": { "approval_id": AWAIT_SCHEMA.pointer("/properties/approval_id") },
            "required": ["approval_id"],
        },
        "annotations": { "readOnlyHint": false, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false },
    }))
});
