//! Counting the values in JSON before it is parsed.
//!
//! Once parsed, each value can take a few hundred bytes, however short its text is.

use super::text::scan_string;

/// Checks whether `json` has more than `limit` values. Text that is too short for that is not read.
pub fn has_more_values(json: &[u8], limit: usize) -> bool {
    json.len() > limit && count_values(json) > limit
}

/// Counts the strings, numbers, literals, arrays and objects in `json`. It allocates nothing, and
/// counts text that is not JSON at least as far as a parser could get.
pub fn count_values(json: &[u8]) -> usize {
    let (mut rest, mut count, mut has_just_opened) = (json, 1, false);
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        if byte.is_ascii_whitespace() {
            continue;
        }
        // Every value but the outermost is the first in its container, or follows a comma.
        count += usize::from(byte == b',' || (has_just_opened && !matches!(byte, b']' | b'}')));
        has_just_opened = matches!(byte, b'[' | b'{');
        if byte == b'"' {
            let Some((length, _)) = scan_string(rest) else { break };
            rest = rest.get(length..).unwrap_or_default();
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_but_not_keys_or_what_strings_hold() {
        for (json, values) in [
            ("[ ]", 1),
            ("[0, {}, [ ], null]", 5),
            (r#"{"a,":"[1,2\",3]","b":{"c":[[true]]}}"#, 6),
            ("[[[1,2", 5),
        ] {
            let is_over = [values - 1, values].map(|limit| has_more_values(json.as_bytes(), limit));
            assert_eq!(is_over, [true, false], "{json}");
        }
    }
}
