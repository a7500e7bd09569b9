//! Compares `wire`'s JSON reader with `serde_json`: both must accept the same texts and find the
//! same values.

#![no_main]
#![expect(clippy::expect_used, reason = "a panic is how a fuzz target reports a finding")]

use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_json::Value;
use wire::{BadJson, RawJson};

/// Less than `serde_json`'s own limit of 128.
const MAX_DEPTH: usize = 100;

fuzz_target!(|bytes: &[u8]| {
    let count = wire::count_values(bytes);
    let Ok(text) = str::from_utf8(bytes) else { return };

    let (lenient, strict) = (RawJson::parse(text), RawJson::parse_strictly(text, MAX_DEPTH));
    assert_eq!(lenient.is_ok(), serde_json::from_str::<IgnoredAny>(text).is_ok());
    let Ok(json) = lenient else { return assert!(strict.is_err()) };
    assert_eq!(json.get(), text.trim());
    assert_ne!(strict.as_ref().err(), Some(&BadJson::Syntax));

    // A detached copy is read again on demand, by other code than the first parse.
    let digests = [&json, &json.detached()].map(|json| wire::digest(Some(json)));
    if let Ok(strict) = &strict {
        assert!(digests.iter().all(|digest| *digest == wire::digest(Some(strict))));
    }

    let Some(expected) = serde_value(text) else { return };
    assert_eq!(to_value(&json), expected);
    assert_eq!(to_value(&json.detached()), expected);
    if let Some(object) = json.object() {
        assert_eq!(serde_value(object.to_json().get()).as_ref(), Some(&expected));
    }
    // A `Value` keeps one member for each key, so it is smaller exactly when a key is repeated.
    match strict {
        Ok(_) => assert_eq!(count, size(&expected)),
        Err(BadJson::RepeatedKey(_)) => assert!(count > size(&expected)),
        Err(error) => assert_eq!(error, BadJson::TooDeep(MAX_DEPTH)),
    }
});

/// Parses `text` with `serde_json`. Returns `None` for JSON that a `Value` cannot hold: a huge
/// number, a lone surrogate, very deep nesting, or a key that `serde_json` reserves for itself.
fn serde_value(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|_| !text.contains("$serde_json::private"))
}

/// Builds a `Value` from the parts that the reader finds.
fn to_value(json: &RawJson) -> Value {
    match json.get().chars().next() {
        Some('{') => {
            let object = json.object().expect("an object has members");
            object.entries().map(|(key, value)| (key, to_value(value))).collect()
        }
        Some('[') => json.items().expect("an array has items").iter().map(to_value).collect(),
        Some('"') => json.text().expect("a string has contents").into(),
        _ => serde_json::from_str(json.get()).expect("anything else is a number or a literal"),
    }
}

/// Counts `value` and all the values inside it.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::Object(members) => members.values().map(size).sum(),
        Value::Array(items) => items.iter().map(size).sum(),
        _ => 0,
    }
}
