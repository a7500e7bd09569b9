//! Repairing JSON strings that were cut in the middle of a character.

use std::borrow::Cow;

use regex::{Captures, regex};
use wire::RawJson;

/// Replaces each half of a surrogate pair that stands alone with U+FFFD. JavaScript and Python write
/// and read these, but a Rust string cannot hold one.
pub(crate) fn without_lone_surrogates(json: &RawJson) -> RawJson {
    // An escaped backslash and a whole pair are matched too, so that they are passed over.
    let escapes = regex!(r"\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|(?<lone>\\u(?i:d[89a-f]..))");
    let replacement = |found: &Captures| match found.name("lone") {
        Some(_) => r"\ufffd".to_owned(),
        None => found.get_match().as_str().to_owned(),
    };
    match escapes.replace_all(json.get(), replacement) {
        Cow::Borrowed(_) => json.clone(),
        Cow::Owned(repaired) => RawJson::parse(repaired).unwrap_or_else(|_| json.clone()),
    }
}
