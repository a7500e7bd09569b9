//! Text and times on a page.

use std::sync::LazyLock;

use jiff::Timestamp;
use maud::{Markup, html};
use regex::Regex;

/// Whatever draws nothing, passes for a space, or reorders its neighbours.
static INVISIBLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}\u{fffc}--[ \n]]").ok()
});

pub fn has_invisible(text: &str) -> bool {
    INVISIBLE.as_ref().is_none_or(|invisible| invisible.is_match(text))
}

/// `text`, with each invisible character replaced by a mark that names it.
pub fn reveal(text: &str) -> Markup {
    let is_invisible =
        |c: char| !matches!(c, ' '..='~') && has_invisible(c.encode_utf8(&mut [0; 4]));
    html! {
        bdi {
            @for piece in text.split_inclusive(is_invisible) {
                @match piece.chars().next_back().filter(|&last| is_invisible(last)) {
                    Some(last) => {
                        (piece.strip_suffix(last).unwrap_or_default())
                        mark.invisible { (format!("U+{:04X}", u32::from(last))) }
                    }
                    None => (piece),
                }
            }
        }
    }
}

/// A stored time in UTC, which the script rewrites for the reader's zone.
pub fn time(millis: i64) -> Markup {
    let time = Timestamp::from_millisecond(millis).unwrap_or_default();
    html! { time datetime=(format!("{time:.0}")) { (time.strftime("%Y-%m-%d %H:%M UTC")) } }
}

/// `in_progress` as "In progress".
pub fn label(name: &str) -> String {
    let mut letters = name.chars().map(|c| if c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_named_and_markup_is_text() {
        let shown = reveal("<b>é 中\n\u{202e}x").into_string();
        assert_eq!(shown, "<bdi>&lt;b&gt;é 中\n<mark class=\"invisible\">U+202E</mark>x</bdi>");
        for hidden in
            "\0\t\r\u{7f}\u{a0}\u{ad}\u{200b}\u{2028}\u{2800}\u{3164}\u{fe0f}\u{feff}\u{e0041}"
                .chars()
        {
            assert!(!reveal(&hidden.to_string()).into_string().contains(hidden), "{hidden:?}");
        }
    }
}
