//! Shortens long values for a tool's result, and recognizes one that is sent back.

use super::Value;

/// Hosts refuse a result of more than some 25,000 tokens, and ours carries everything twice.
const MAX_CHARS: usize = 12_000;
/// The end of a value that was shortened.
const MARKER: &str = "more characters, which are not shown]";

/// Returns a value as text, shortened and marked if it is too long to show.
pub(crate) fn truncate(value: &Value) -> String {
    let text = value.to_string();
    match text.chars().count().checked_sub(MAX_CHARS) {
        Some(more @ 1..) => format!("{text:.MAX_CHARS$} [and {more} {MARKER}"),
        _ => text,
    }
}

/// Returns true if `text` contains the mark that [`truncate`] leaves.
pub(crate) fn is_truncated(text: &str) -> bool {
    text.contains(MARKER)
}
