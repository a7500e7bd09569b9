//! Locating Markdown code in a text: spans, fenced blocks and indented blocks.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};
use regex::regex;

/// Returns the byte range of each piece of code, with its backticks or fences.
pub(super) fn ranges(text: &str) -> Vec<Range<usize>> {
    // Both replacements keep offsets. A tag would start an HTML block, which hides the code after it.
    let text = text.replace('<', "x");
    // Models open a fence at the end of a sentence, where Markdown would not see it.
    let text = regex!(r"(?m)([^\s>*+-]) (```\w+\r?)$").replace_all(&text, "$1\n$2");
    Parser::new(&text)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))))
        .map(|(_, range)| range)
        .collect()
}

/// Returns the start of `rest` that is code when it follows `before`, or `None` if it starts
/// outside code.
pub(super) fn continued<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    let ranges = ranges(&format!("{before}{rest}"));
    let code = ranges.iter().find(|range| range.contains(&before.len()))?;
    rest.get(..code.end - before.len())
}
