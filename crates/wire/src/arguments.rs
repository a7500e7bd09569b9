//! Correcting the mistakes that hosts make in tool arguments.
//!
//! This runs on calls to any server, so it only changes what the tool's schema would not accept,
//! and leaves alone whatever it does not understand.

use serde_json::Value;

use crate::{JSON_VALUES, ObjectWriter, RawJson, has_more_values, schema::Schema};

/// The keys that n8n adds to every call.
const HOST_KEYS: [&str; 5] = ["toolCallId", "tool", "sessionId", "action", "chatInput"];

/// The depth limit for JSON inside a string, which the request's own limits do not see.
const MAX_EMBEDDED_DEPTH: usize = 16;

/// Cleans a call's arguments against the tool's input schema. Returns `None` if they need no
/// change.
pub fn clean_arguments(schema: &Value, arguments: &RawJson) -> Option<RawJson> {
    let schema = Schema::root(schema).only_choice_for("object")?;
    clean_object(schema, arguments, if schema.is_composed() { &[] } else { &HOST_KEYS })
}

enum Cleaning {
    Keep,
    Replace(RawJson),
    Remove,
}

fn clean_object(schema: Schema, object: &RawJson, host_keys: &[&str]) -> Option<RawJson> {
    let object = object.object()?;
    let cleanings = object.entries().map(|(name, value)| {
        let property = schema.property(name);
        let is_unwanted = property
            .map_or_else(|| host_keys.contains(&name), |property| is_placeholder(property, value));
        if is_unwanted && !schema.requires(name) {
            return Cleaning::Remove;
        }
        property
            .and_then(|property| clean(property, value))
            .map_or(Cleaning::Keep, Cleaning::Replace)
    });
    let cleanings: Vec<_> = cleanings.collect();
    if cleanings.iter().all(|cleaning| matches!(cleaning, Cleaning::Keep)) {
        return None;
    }
    let mut writer = ObjectWriter::for_parts(&[&object]);
    for ((name, value), cleaning) in object.entries().zip(&cleanings) {
        writer = match cleaning {
            Cleaning::Keep => writer.value(name, value),
            Cleaning::Replace(cleaned) => writer.value(name, cleaned),
            Cleaning::Remove => writer,
        };
    }
    Some(writer.finish())
}

fn clean_array(schema: Schema, array: &RawJson) -> Option<RawJson> {
    let item_schema = schema.items()?;
    let (mut items, mut changed) = (array.items()?, false);
    for item in &mut items {
        if let Some(cleaned) = clean(item_schema, item) {
            (*item, changed) = (cleaned, true);
        }
    }
    changed.then(|| RawJson::array(&items))
}

fn clean(schema: Schema, value: &RawJson) -> Option<RawJson> {
    match type_of(value) {
        "object" => clean_object(schema.only_choice_for("object")?, value, &[]),
        "array" => clean_array(schema.only_choice_for("array")?, value),
        "string" if !schema.allows_type("string") => unquote(schema, value),
        _ => None,
    }
}

/// Parses `"5"` or `"[\"a\"]"` once, if that gives a type that the schema wants.
fn unquote(schema: Schema, string: &RawJson) -> Option<RawJson> {
    let text = string.text().filter(|text| !has_more_values(text.as_bytes(), JSON_VALUES))?;
    let value = RawJson::parse_strictly(&*text, MAX_EMBEDDED_DEPTH).ok()?;
    schema.allows_type(type_of(&value)).then(|| clean(schema, &value).unwrap_or(value))
}

/// Checks whether `value` is a `null` or `""` that stands for an unused field.
fn is_placeholder(schema: Schema, value: &RawJson) -> bool {
    match value.get() {
        "null" => !schema.allows_type("null"),
        r#""""# => !schema.allows_empty_string(),
        _ => false,
    }
}

fn type_of(value: &RawJson) -> &'static str {
    match value.get().as_bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check(arguments: &str, expected: Option<&str>) {
        let schema = json!({
            "type": "object",
            "required": ["id"],
            "$defs": {
                "a filter": {
                    "type": "object",
                    "properties": { "n": { "type": "integer" }, "and": { "$ref": "#/$defs/a%20filter" } },
                },
                "endless": { "anyOf": [{ "$ref": "#/$defs/endless" }, { "$ref": "#/$defs/endless" }] },
            },
            "properties": {
                "id": { "type": "integer" },
                "text": { "type": "string" },
                "action": { "type": "string" },
                "status": { "type": "string", "enum": ["new"] },
                "done": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] },
                "anything": {},
                "filter": { "$ref": "#/$defs/a%20filter" },
                "maybe": { "anyOf": [{ "$ref": "#/$defs/a%20filter" }, { "type": "null" }] },
                "wrapped": { "allOf": [{ "$ref": "#/$defs/a%20filter" }], "description": "Old." },
                "either": { "oneOf": [{ "$ref": "#/$defs/a%20filter" }, { "type": "object" }] },
                "named": { "$ref": "#/properties/text" },
                "remote": { "$ref": "https://example.org/schema" },
                "endless": { "$ref": "#/$defs/endless" },
                "rows": {
                    "type": "array",
                    "items": { "type": "object", "properties": { "n": { "type": "number" } } },
                },
            },
        });
        let cleaned = clean_arguments(&schema, &RawJson::parse(arguments).unwrap());
        assert_eq!(cleaned.as_ref().map(RawJson::get), expected);
    }

    #[test]
    fn values_in_strings_are_parsed_where_no_string_is_wanted() {
        check(
            r#"{"id":"9007199254740993","done":" true"}"#,
            Some(r#"{"id":9007199254740993,"done":true}"#),
        );
        check(r#"{"rows":"[{\"n\":\"1.50\"}]"}"#, Some(r#"{"rows":[{"n":1.50}]}"#));
        check(r#"{"text":"5","anything":"[1]","other":"5"}"#, None);
    }

    #[test]
    fn a_string_that_does_not_give_the_wanted_type_is_left_for_the_tool_to_refuse() {
        check(r#"{"id":"five","rows":"{}","done":"\"true\""}"#, None);
        check(r#"{"rows":"[{\"n\":1,\"n\":2}]"}"#, None);
    }

    #[test]
    fn references_and_unions_are_followed() {
        for name in ["filter", "maybe", "wrapped"] {
            check(
                &format!(r#"{{"{name}":"{{\"n\":\"1\",\"and\":{{\"n\":\"2\"}}}}"}}"#),
                Some(&format!(r#"{{"{name}":{{"n":1,"and":{{"n":2}}}}}}"#)),
            );
        }
        check(r#"{"either":"{\"n\":\"1\"}"}"#, Some(r#"{"either":{"n":"1"}}"#));
        check(r#"{"filter":null,"maybe":null}"#, Some(r#"{"maybe":null}"#));
        check(r#"{"named":"{}","remote":"{}","endless":"{}"}"#, None);
    }

    #[test]
    fn keys_from_n8n_go_unless_the_tool_declares_them() {
        check(
            r#"{"id":1,"toolCallId":"c","tool":"t","sessionId":"s","action":"a","chatInput":"i"}"#,
            Some(r#"{"id":1,"action":"a"}"#),
        );
        check(r#"{"rows":[{"tool":"kept"}]}"#, None);
    }

    #[test]
    fn a_key_that_a_member_of_a_union_may_declare_stays() {
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let members = json!([{ "properties": { "action": { "const": "list" } } }, {}]);
            let schema = json!({ "type": "object", keyword: members });
            assert!(
                clean_arguments(&schema, &RawJson::parse(r#"{"action":"list"}"#).unwrap())
                    .is_none()
            );
        }
    }

    #[test]
    fn placeholders_go_only_where_they_cannot_mean_anything() {
        check(r#"{"id":1,"text":null,"status":"","rows":""}"#, Some(r#"{"id":1}"#));
        check(r#"{"id":null,"text":"","done":null,"anything":null}"#, None);
    }
}
