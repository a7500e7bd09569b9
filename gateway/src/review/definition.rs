//! The definitions that a catalog has, and how two versions of one are compared.

use std::collections::BTreeMap;

use regex::{Captures, regex};
use serde_json::Value;
use store::FromRow;
use wire::{RawJson, raw};

use crate::catalog::{Catalog, ItemKind, Listing};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, FromRow)]
pub(super) struct Key {
    pub(super) kind: ItemKind,
    /// The canonical name. Instructions have the namespace.
    pub(super) name: String,
}

/// Each item's definition, as JSON.
pub(super) type Definitions = BTreeMap<Key, String>;

pub(super) fn in_catalog(catalog: &Catalog) -> Definitions {
    let mut definitions = Definitions::new();
    if let Some(text) = &catalog.listing.instructions {
        let key = Key { kind: ItemKind::Instructions, name: catalog.namespace.to_string() };
        definitions.insert(key, raw(text).to_string());
    }
    for (kind, named) in [(ItemKind::Tool, &catalog.tools), (ItemKind::Prompt, &catalog.prompts)] {
        for entry in &named.entries {
            let key = Key { kind, name: entry.canonical.to_string() };
            definitions.insert(key, entry.definition().to_string());
        }
    }
    definitions
}

/// Returns `latest` with each item in its accepted version, and without those that have none.
/// Returns `None` if that is `latest` itself.
pub(super) fn as_accepted(latest: &Catalog, accepted: &Definitions) -> Option<Catalog> {
    let current = in_catalog(latest);
    if current.iter().all(|(key, json)| accepted.get(key) == Some(json)) {
        return None;
    }
    let served = |kind| {
        let keys = current.keys().filter(move |key| key.kind == kind);
        keys.filter_map(|key| RawJson::parse(accepted.get(key)?.as_str()).ok())
    };
    let listing = Listing {
        instructions: served(ItemKind::Instructions).find_map(|json| json.text().map(String::from)),
        tools: served(ItemKind::Tool).collect(),
        prompts: served(ItemKind::Prompt).collect(),
        ..latest.listing.clone()
    };
    let mut catalog = Catalog::new(&latest.namespace, listing);
    catalog.withheld.clone_from(&latest.withheld);
    let held = current.iter().filter(|(key, json)| !is_same(accepted.get(key), Some(json)));
    catalog.held = held.map(|(key, _)| (key.kind, key.name.clone())).collect();
    catalog.tools.heed_effects_of(&latest.tools);
    Some(catalog)
}

/// Checks whether two versions differ in no more than the order of keys and white space.
pub(super) fn is_same(a: Option<&String>, b: Option<&String>) -> bool {
    let normalized = |json: &String| {
        let mut value = serde_json::from_str(json).ok()?;
        collapse_prose(&mut value, true);
        Some(value)
    };
    a == b || a.and_then(normalized).is_some_and(|a| Some(a) == b.and_then(normalized))
}

/// Collapses the white space in titles, descriptions and instructions. In other strings, such as a
/// pattern or a default, it matters.
fn collapse_prose(value: &mut Value, is_prose: bool) {
    match value {
        Value::String(text) if is_prose => {
            *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| collapse_prose(item, false)),
        Value::Object(members) => {
            for (key, member) in members {
                collapse_prose(member, key == "description" || key == "title");
            }
        }
        _ => {}
    }
}

/// Lays a definition out for a diff, with sorted keys and one line of its text on each line.
pub(super) fn readable(json: Option<&String>) -> String {
    let Some(json) = json else { return String::new() };
    let mut value = serde_json::from_str(json).unwrap_or_else(|_| Value::from(json.as_str()));
    value.sort_all_objects();
    let break_line = |escape: &Captures| match escape.get_match().as_str() {
        r"\n" => "\\n\n    ".to_owned(),
        other => other.to_owned(),
    };
    regex!(r"\\.").replace_all(&web::reveal_json(&format!("{value:#}\n")), break_line).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_key_order_and_white_space_are_no_change() {
        let first =
            r#"{"name":"a","description":"Adds two\n  numbers.","x":{"pattern":"a b","n":[1,2]}}"#;
        for (second, expected) in [
            (
                r#"{ "x": {"n": [1, 2], "pattern": "a b"}, "description": " Adds two numbers. ", "name": "\u0061" }"#,
                true,
            ),
            (&first.replace("two", "three"), false),
            (&first.replace("two", "t wo"), false),
            (&first.replace("two", "two\u{200b}"), false),
            (&first.replace("a b", "a  b"), false),
            (&first.replace("1,2", "2,1"), false),
        ] {
            assert_eq!(is_same(Some(&first.into()), Some(&second.into())), expected, "{second}");
        }
        assert!(is_same(None, None) && !is_same(None, Some(&"null".into())));
    }

    #[test]
    fn a_diff_shows_what_is_invisible() {
        let shown = readable(Some(&"{\"b\":\"x\u{e0041}\\ny\",\"a\":1}".into()));
        assert_eq!(shown, "{\n  \"a\": 1,\n  \"b\": \"x\\udb40\\udc41\\n\n    y\"\n}\n");
        assert_eq!(readable(Some(&r#""C:\\new""#.into())).trim(), r#""C:\\new""#);
    }
}
