//! Text and times on a page.

use std::fmt::Write;

use maud::{Markup, html};
use regex::regex;
use store::Timestamp;

/// Checks whether `text` has invisible characters, other than the tabs, line ends and emoji
/// selectors of everyday text.
pub fn has_invisible_characters(text: &str) -> bool {
    runs(text)
        .flat_map(|(_, hidden)| hidden.chars())
        .any(|c| !matches!(c, '\t' | '\r' | '\u{fe0f}'))
}

/// Renders `text`, with each run of invisible characters replaced by a mark that names them.
pub fn reveal(text: &str) -> Markup {
    let code = |c: char| format!("U+{:04X}", u32::from(c));
    html! {
        bdi {
            @for (visible, hidden) in runs(text) {
                (visible)
                @if !hidden.is_empty() { mark.invisible { (hidden.chars().map(code).collect::<Vec<_>>().join(" ")) } }
            }
        }
    }
}

/// Rewrites the invisible characters in JSON as escapes, which take less room than marks.
pub fn reveal_json(json: &str) -> String {
    // These can only be padding, since a string must escape them.
    reveal_text(&json.replace(['\t', '\r'], " "))
}

/// Rewrites the invisible characters in `text` as JSON's escapes, except for tabs.
pub fn reveal_text(text: &str) -> String {
    let mut revealed = String::with_capacity(text.len());
    for (visible, hidden) in runs(text) {
        revealed.push_str(visible);
        for unit in hidden.encode_utf16() {
            let _ =
                if unit == 9 { write!(revealed, "\t") } else { write!(revealed, "\\u{unit:04x}") };
        }
    }
    revealed
}

/// Splits `text` into pairs of a visible piece and the invisible one after it.
fn runs(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    // Whatever draws nothing, passes for a space, or reorders its neighbours.
    let invisible = regex!(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}\u{fffc}--[ \n]]+");
    std::iter::from_fn(move || {
        let whole = Some(text).filter(|text| !text.is_empty())?;
        let run = invisible.find(whole).map_or(whole.len()..whole.len(), |run| run.range());
        text = whole.get(run.end..)?;
        Some((whole.get(..run.start)?, whole.get(run)?))
    })
}

/// Renders one of our own messages, with the parts in backticks as code.
pub fn with_code(text: &str) -> Markup {
    html! { @for (place, piece) in text.split('`').enumerate() { @if place % 2 == 0 { (piece) } @else { code { (piece) } } } }
}

/// Renders a time in UTC, which the page's script rewrites for the reader's zone.
pub fn time(time: impl Into<Timestamp>) -> Markup {
    let time = time.into().to_jiff();
    html! { time datetime=(format!("{time:.0}")) { (time.strftime("%Y-%m-%d %H:%M UTC")) } }
}

/// Turns a name such as `in_progress` into "In progress".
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
        assert_eq!(reveal_json("[\t\"a\u{e0041}\"]"), r#"[ "a\udb40\udc41"]"#);
        assert!(
            has_invisible_characters("a\u{200b}") && !has_invisible_characters("❤\u{fe0f}\t\r\n")
        );
        for hidden in
            "\0\t\r\u{7f}\u{a0}\u{ad}\u{200b}\u{2028}\u{2800}\u{3164}\u{fe0f}\u{feff}\u{e0041}"
                .chars()
        {
            assert!(!reveal(&hidden.to_string()).into_string().contains(hidden), "{hidden:?}");
        }
    }
}
