//! A fingerprint of a call's arguments.

use crate::raw::{RawJson, raw, write_canonical};

/// Returns the BLAKE3 hash, in hex, of the JSON with sorted keys, no whitespace and the fewest
/// escapes. Numbers stay as they were written.
///
/// Every call is hashed, and on a large one SHA-256 would cost more than all the rest.
pub fn digest(arguments: Option<&RawJson>) -> String {
    let canonical = arguments.map_or_else(|| "{}".to_owned(), canonical);
    blake3::hash(canonical.as_bytes()).to_hex().as_str().to_owned()
}

/// Returns the text that [`digest`] hashes.
pub fn canonical(json: &RawJson) -> String {
    let mut text = String::with_capacity(json.get().len());
    write_canonical(json, &mut text);
    text
}

/// Returns the [`digest`] of any value's JSON.
pub fn fingerprint(value: &impl serde::Serialize) -> String {
    digest(Some(&raw(value)))
}

/// Hashes a tool's name and arguments together. This identifies a call that a person approves
/// somewhere other than on its approval page.
pub fn call_digest(tool: &str, arguments: Option<&RawJson>) -> String {
    fingerprint(&(tool, digest(arguments)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(json: &str) -> String {
        digest(Some(&RawJson::parse(json).unwrap()))
    }

    #[test]
    fn spelling_does_not_matter_but_content_does() {
        assert_eq!(
            of(r#"{ "b": [1, {"y":2,"x":"\u00e9"}], "a": null }"#),
            of(r#"{"a":null,"b":[1,{"x":"é","y":2}]}"#)
        );
        assert_eq!(of(r#""\/\u000a\"\\u""#), of(r#""/\n\"\\u""#));
        assert_ne!(of(r#"{"a":9007199254740993}"#), of(r#"{"a":9007199254740992}"#));
        assert_ne!(of(r#"{"a":[1,2]}"#), of(r#"{"a":[12]}"#));
    }

    #[test]
    fn it_is_what_b3sum_gives_for_the_compact_form() {
        assert_eq!(
            digest(None),
            "6e46dd10defc9b56c29a6ec56b508c21f54c08192194e4df25bf36f0c9c3c279"
        );
        assert_eq!(of("{ }"), digest(None));
    }
}
