//! Extracting the visible text of an HTML document.

use html5gum::{DefaultEmitter, Token, Tokenizer};

const HIDDEN_ELEMENTS: [&str; 5] = ["script", "style", "noscript", "template", "svg"];
const INLINE_ELEMENTS: [&str; 12] =
    ["a", "abbr", "b", "code", "em", "i", "mark", "small", "span", "strong", "sup", "u"];

/// Returns the text that a browser would show, one block on each line. It only tokenizes, because
/// building a tree takes quadratic time on deeply nested input.
pub(crate) fn visible_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut unread) = (String::new(), 0_usize);
    let is_among = |names: &[&str], name: &[u8]| names.iter().any(|known| known.as_bytes() == name);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::String(part) if unread == 0 => {
                text.push_str(&String::from_utf8_lossy(&part).replace('\n', " "));
            }
            Token::StartTag(tag) if is_among(&HIDDEN_ELEMENTS, &tag.name) => {
                unread += usize::from(!tag.self_closing);
            }
            Token::EndTag(tag) if is_among(&HIDDEN_ELEMENTS, &tag.name) => {
                unread = unread.saturating_sub(1);
            }
            Token::StartTag(tag) if !is_among(&INLINE_ELEMENTS, &tag.name) => text.push('\n'),
            Token::EndTag(tag) if !is_among(&INLINE_ELEMENTS, &tag.name) => text.push('\n'),
            _ => {}
        }
    }
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
