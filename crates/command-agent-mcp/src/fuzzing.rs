//! The command parser's entry point for `fuzz/targets/commands.rs`.

use crate::{
    catalog::Tool,
    scan::{Completeness, scan},
};

/// Returns `reply` without its commands, read as still streaming, as complete and as cut off.
pub fn prose_of(reply: &str, tool_names: &[&str]) -> [String; 3] {
    let tool = |&name: &&str| Tool {
        name: name.into(),
        description: String::new(),
        schema: serde_json::json!({}),
        is_read_only: true,
    };
    let tools: Vec<_> = tool_names.iter().map(tool).collect();
    [Completeness::Streaming, Completeness::Complete, Completeness::Truncated]
        .map(|completeness| scan(reply, completeness, &tools).prose)
}
