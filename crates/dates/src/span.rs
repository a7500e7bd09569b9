//! Lengths of time.

use jiff::Span;

/// Parses a length of time such as `90s` or `2 Days`. `1M` is refused: it may be a minute or a month.
pub fn parse_span(text: &str) -> Option<Span> {
    let text = text.trim();
    if text.ends_with('M') { None } else { text.to_lowercase().parse().ok() }
}
