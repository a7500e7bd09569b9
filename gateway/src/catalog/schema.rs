//! Repairing a tool's schemas into the form that every client accepts.

use serde_json::{Map, Value, json};

/// Repairs an input schema. Arguments are always an object, so it need not say so. Returns `None`
/// if it says otherwise.
pub(super) fn repair_input_schema(schema: &Value) -> Option<Value> {
    let mut schema = schema.clone();
    restore_empty_object(&mut schema);
    let keywords = schema.as_object_mut()?;
    let allows_objects = match keywords.get("type") {
        None | Some(Value::Null) => true,
        Some(Value::Array(types)) => types.iter().any(|name| name == "object"),
        Some(name) => name == "object",
    };
    keywords.insert("type".into(), "object".into());
    allows_objects.then(|| repair_root(schema))?
}

/// Repairs an output schema. Returns `None` unless it describes an object.
pub(super) fn repair_output_schema(schema: &Value) -> Option<Value> {
    (schema.get("type")? == "object").then(|| repair_root(schema.clone()))?
}

/// Repairs what clients check: that `properties` holds objects, and `required` holds names.
fn repair_root(mut schema: Value) -> Option<Value> {
    restore_empty_objects(&mut schema);
    let keywords = schema.as_object_mut()?;
    let is_list_of_names =
        |value: &Value| value.as_array().is_some_and(|all| all.iter().all(Value::is_string));
    keywords.retain(|keyword, value| match &**keyword {
        "properties" => value.is_object(),
        "required" => is_list_of_names(value),
        _ => true,
    });
    let properties = keywords.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Map::values_mut) {
        match property {
            Value::Object(_) => {}
            Value::Bool(false) => *property = json!({ "not": {} }),
            _ => *property = json!({}),
        }
    }
    Some(schema)
}

/// Turns `[]` into `{}` wherever an object belongs, at any depth. PHP writes both as `[]`.
fn restore_empty_objects(schema: &mut Value) {
    restore_empty_object(schema);
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match &**keyword {
            "items" | "additionalProperties" | "not" => restore_empty_objects(value),
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
                value.as_array_mut().into_iter().flatten().for_each(restore_empty_objects);
            }
            "properties" | "patternProperties" | "$defs" | "definitions" => {
                restore_empty_object(value);
                let named = value.as_object_mut().into_iter().flat_map(Map::values_mut);
                named.for_each(restore_empty_objects);
            }
            _ => {}
        }
    }
}

fn restore_empty_object(value: &mut Value) {
    if *value == json!([]) {
        *value = json!({});
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_schema_that_some_client_accepts_is_repaired_for_all() {
        let object = |properties: Value| json!({ "type": "object", "properties": properties });
        let plain = json!({ "type": "object" });
        for (given, expected) in [
            (json!([]), plain.clone()),
            (json!({}), plain.clone()),
            (json!({ "type": ["object", "null"], "required": true, "properties": null }), plain),
            (json!({ "properties": [] }), object(json!({}))),
            (
                object(json!({ "a": [], "b": "string", "c": false, "d": object(json!([])) })),
                object(json!({ "a": {}, "b": {}, "c": { "not": {} }, "d": object(json!({})) })),
            ),
            (
                object(
                    json!({ "a": { "anyOf": [[], { "items": [] }], "default": [], "enum": [[]] } }),
                ),
                object(
                    json!({ "a": { "anyOf": [{}, { "items": {} }], "default": [], "enum": [[]] } }),
                ),
            ),
        ] {
            assert_eq!(repair_input_schema(&given), Some(expected), "{given}");
        }
        assert_eq!(repair_input_schema(&json!({ "type": "array" })), None);
        assert_eq!(repair_output_schema(&json!({ "properties": {} })), None);
    }
}
