//! Refusing JSON that two readers could understand differently, or that is too deep to read.

use std::borrow::Cow;

use crate::raw::Text;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadStructure {
    #[error("The JSON nests deeper than the limit of {0} levels. Send flatter arguments.")]
    TooDeep(usize),
    #[error("The key `{0:.60}` appears twice in one JSON object. Send each key once.")]
    RepeatedKey(String),
    #[error("A key in the JSON is not valid Unicode.")]
    BadKey,
}

/// Checks depth and keys in one pass that builds no values. Syntax is left to the parser.
pub fn check_structure(json: &str, max_depth: usize) -> Result<(), BadStructure> {
    let bytes = json.as_bytes();
    // The keys of every open object, and where each open object's or array's keys start.
    let mut keys: Vec<Cow<str>> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    let mut last_string = "";
    let mut at = 0;

    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => {
                let end = closing_quote(bytes, at);
                last_string = json.get(at..=end).unwrap_or_default();
                at = end;
            }
            b':' => {
                let key = serde_json::from_str(std::mem::take(&mut last_string));
                keys.push(key.map(|Text(key)| key).map_err(|_| BadStructure::BadKey)?);
            }
            b'{' | b'[' if open.len() >= max_depth => return Err(BadStructure::TooDeep(max_depth)),
            b'{' | b'[' => open.push(keys.len()),
            b'}' | b']' => {
                let start = open.pop().unwrap_or_default();
                let own = keys.get_mut(start..).unwrap_or_default();
                own.sort_unstable();
                if let Some([key, _]) = own.array_windows().find(|[a, b]| a == b) {
                    return Err(BadStructure::RepeatedKey(key.to_string()));
                }
                keys.truncate(start);
            }
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += offset;
        if bytes.get(at) == Some(&b'"') {
            return at;
        }
        at += 2;
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn repeated_keys_are_found_at_any_level_and_in_any_spelling() {
        let repeated = Err(BadStructure::RepeatedKey("a".into()));
        assert_eq!(check_structure(r#"{"a":1,"b":{"c":2},"a":3}"#, 9), repeated);
        assert_eq!(check_structure(r#"[{"x":{"a":1,"\u0061" : 2}}]"#, 9), repeated);
        assert_eq!(
            check_structure(r#"{"a":{"a":"a"},"b":[{"a":1},{"a":"\"a\":{\\"}]}"#, 9),
            Ok(())
        );
    }

    #[test]
    fn depth_counts_objects_and_arrays_but_not_brackets_in_strings() {
        assert_eq!(check_structure(r#"{"a":["[[["]}"#, 2), Ok(()));
        assert_eq!(check_structure(r#"{"a":[[]]}"#, 2), Err(BadStructure::TooDeep(2)));
    }

    proptest! {
        #[test]
        fn whatever_serde_writes_passes(key in ".*", text in r#"[{}\[\]":\\é,]*"#) {
            let json = serde_json::json!([{ key: { &text: &text } }, text]).to_string();
            prop_assert_eq!(check_structure(&json, 3), Ok(()));
        }

        #[test]
        fn broken_json_is_too_deep_only_when_it_opens_enough(text in r#"[{}\[\]":\\é,a]{0,12}"#) {
            prop_assert_ne!(check_structure(&text, 12), Err(BadStructure::TooDeep(12)));
        }
    }
}
