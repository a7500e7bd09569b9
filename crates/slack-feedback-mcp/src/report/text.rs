//! Limiting the length of what people wrote.

const MAX_CHARS: usize = 4000;

/// Cuts a long text, and says so at its end.
pub(super) fn truncate(text: &str) -> String {
    if text.chars().nth(MAX_CHARS).is_some() {
        format!("{text:.MAX_CHARS$} [cut short]")
    } else {
        text.to_owned()
    }
}
