//! A fingerprint of a call's arguments.

use std::fmt::Write;

use aws_lc_rs::digest::{Context, SHA256};
use serde_json::value::RawValue;

use crate::{RawObject, raw, raw_str};

/// The SHA-256, in hex, of the JSON with sorted keys, no padding and the fewest escapes. Numbers
/// stay as they were written.
pub fn digest(arguments: Option<&RawValue>) -> String {
    let mut hash = Context::new(&SHA256);
    match arguments {
        Some(arguments) => feed(&mut hash, arguments),
        None => hash.update(b"{}"),
    }
    hash.finish().as_ref().iter().fold(String::with_capacity(64), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// The [`digest`] of any value's JSON.
pub fn fingerprint(value: &impl serde::Serialize) -> String {
    digest(Some(&raw(value)))
}

/// Names one call of a tool, for a person who approves it somewhere else than on its own page.
pub fn call_digest(tool: &str, arguments: Option<&RawValue>) -> String {
    fingerprint(&(tool, digest(arguments)))
}

fn feed(hash: &mut Context, value: &RawValue) {
    let json = value.get();
    if let Some(object) = json.starts_with('{').then(|| RawObject::parse(json)).flatten() {
        let mut entries: Vec<_> = object.entries().collect();
        entries.sort_unstable_by_key(|&(key, _)| key);
        feed_each(hash, *b"{}", entries, |hash, (key, value)| {
            hash.update(raw(key).get().as_bytes());
            hash.update(b":");
            feed(hash, value);
        });
    } else if let Some(Ok(items)) = json.starts_with('[').then(|| serde_json::from_str(json)) {
        feed_each(hash, *b"[]", items, feed);
    } else if let Some(text) = json.contains('\\').then(|| raw_str(value)).flatten() {
        hash.update(raw(&text).get().as_bytes());
    } else {
        hash.update(json.as_bytes());
    }
}

fn feed_each<T>(
    hash: &mut Context,
    [open, close]: [u8; 2],
    items: Vec<T>,
    one: impl Fn(&mut Context, T),
) {
    hash.update(&[open]);
    for (place, item) in items.into_iter().enumerate() {
        if place > 0 {
            hash.update(b",");
        }
        one(hash, item);
    }
    hash.update(&[close]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(json: &str) -> String {
        digest(Some(serde_json::from_str(json).unwrap()))
    }

    #[test]
    fn spelling_does_not_matter_but_content_does() {
        assert_eq!(
            of(r#"{ "b": [1, {"y":2,"x":"\u00e9"}], "a": null }"#),
            of(r#"{"a":null,"b":[1,{"x":"é","y":2}]}"#)
        );
        assert_ne!(of(r#"{"a":9007199254740993}"#), of(r#"{"a":9007199254740992}"#));
        assert_ne!(of(r#"{"a":[1,2]}"#), of(r#"{"a":[12]}"#));
    }

    #[test]
    fn it_is_what_sha256sum_gives_for_the_compact_form() {
        assert_eq!(
            digest(None),
            "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
        );
        assert_eq!(of("{ }"), digest(None));
    }
}
