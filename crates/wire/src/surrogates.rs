//! Repairing JSON strings that were cut in the middle of a character.

use std::borrow::Cow;

use regex::{Captures, regex};

/// Replaces each half of a surrogate pair that stands alone in JSON text with U+FFFD. JavaScript and
/// Python write and read these, but a Rust string cannot hold one.
pub fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    // An escaped backslash and a whole pair are matched too, so that they are passed over.
    let escapes = regex!(r"\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|(?<lone>\\u(?i:d[89a-f]..))");
    escapes.replace_all(json, |found: &Captures| match found.name("lone") {
        Some(_) => r"\ufffd".to_owned(),
        None => found.get_match().as_str().to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_half_that_stands_alone_is_replaced() {
        assert_eq!(
            replace_lone_surrogates(r"\ud83d \uDE00 \ud83d\ude00 \\ud83d"),
            r"\ufffd \ufffd \ud83d\ude00 \\ud83d"
        );
    }
}
