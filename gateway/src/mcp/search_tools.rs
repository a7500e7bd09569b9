//! The definitions of the three tools that a toolset with `search` lists.

use std::sync::LazyLock;

use serde_json::{Value, json};
use wire::{RawJson, raw};

use crate::protocol::{CALL_READ_TOOL, CALL_WRITE_TOOL, FIND_TOOL};

pub(super) const DEFAULT_LIMIT: usize = 5;

pub(super) static FIND_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "What you want to do, in a few words, or a tool's name." },
            "limit": { "type": "integer", "minimum": 1, "maximum": ranking::MAX_HITS, "description": format!("{DEFAULT_LIMIT} by default.") },
        },
        "required": ["query"],
    })
});

pub(super) static CALL_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": format!("The tool's name, from `{FIND_TOOL}`.") },
            "arguments": { "type": "object", "additionalProperties": true, "description": "Its arguments, as its input schema describes them." },
        },
        "required": ["name"],
    })
});

/// The two that call have no output schema, because their result is that of the tool that they call.
static DEFINITIONS: LazyLock<[(&str, RawJson); 3]> = LazyLock::new(|| {
    let find = json!({
        "name": FIND_TOOL,
        "title": "Find tools",
        "description": "Find the tools for a task, among many that are not listed. Search once for \
            each step, such as \"create an invoice\", before you say that something cannot be done. \
            Each tool comes with its input schema, and with `call_with`, the tool that calls it.",
        "inputSchema": *FIND_SCHEMA,
        "annotations": { "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false },
    });
    let read = json!({
        "name": CALL_READ_TOOL,
        "title": "Call a tool that reads",
        "description": format!("Call a read-only tool that `{FIND_TOOL}` has found. It refuses any other."),
        "inputSchema": *CALL_SCHEMA,
        "annotations": { "readOnlyHint": true, "destructiveHint": false, "openWorldHint": true },
    });
    let write = json!({
        "name": CALL_WRITE_TOOL,
        "title": "Call a tool that writes",
        "description": format!("Call a tool that `{FIND_TOOL}` has found and that may change or delete things."),
        "inputSchema": *CALL_SCHEMA,
        "annotations": { "readOnlyHint": false, "destructiveHint": true, "openWorldHint": true },
    });
    [(FIND_TOOL, raw(&find)), (CALL_READ_TOOL, raw(&read)), (CALL_WRITE_TOOL, raw(&write))]
});

pub(super) fn listed() -> Vec<(&'static str, &'static RawJson)> {
    DEFINITIONS.iter().map(|(name, definition)| (*name, definition)).collect()
}
