//! Keeping a foreign entry from spoiling a list.
//!
//! The official SDKs refuse a whole list for one field of the wrong type, and behind a gateway that
//! list is everyone's. So an optional field that is wrong is left out, and an entry whose required
//! field is wrong is withheld.

use serde_json::Value;
use wire::{RawJson, RawObject, raw};

use super::schema::{repair_input_schema, repair_output_schema};
use crate::protocol::without_lone_surrogates;

const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Tool,
    Prompt,
    Resource,
    Template,
}

impl Shape {
    /// The field that identifies an entry.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Tool | Self::Prompt => "name",
            Self::Resource => "uri",
            Self::Template => "uriTemplate",
        }
    }
}

/// The entry as it can be listed, if it can. Whatever is left out is added to `withheld`.
pub(super) fn repair(
    shape: Shape,
    json: &RawJson,
    withheld: &mut Vec<String>,
) -> Option<RawObject> {
    let json = &without_lone_surrogates(json);
    let mut entry = json.object().unwrap_or_default();
    let Some(name) = entry.text(shape.key()).filter(|name| !name.is_empty()) else {
        withheld.push(format!("an entry has no `{}`", shape.key()));
        return None;
    };
    let name = format!("{name:.80}");
    if wire::has_more_values(json.get().as_bytes(), MAX_VALUES) {
        withheld.push(format!("`{name}` has more than the limit of {MAX_VALUES} values"));
        return None;
    }
    if RawJson::parse_strictly(json.get(), MAX_DEPTH).is_err() {
        withheld.push(format!("`{name}` nests too deeply, or repeats a key"));
        return None;
    }
    let fields: serde_json::Map<_, _> = serde_json::from_str(json.get())
        .map_err(|error| withheld.push(format!("`{name}` cannot be read: {error}")))
        .ok()?;

    for (field, value) in &fields {
        let schema = match &**field {
            "inputSchema" => Some(repair_input_schema(value)),
            "outputSchema" => Some(repair_output_schema(value)),
            _ => None,
        };
        match schema {
            Some(Some(repaired)) if repaired == *value => {}
            Some(Some(repaired)) => entry.replace(field, raw(&repaired)),
            None if fits(field, value) => {}
            _ => {
                entry.remove(field);
                let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
                withheld
                    .extend((!is_empty).then(|| format!("the `{field}` of `{name}` is not valid")));
            }
        }
    }
    if entry.get("name").is_none() {
        entry.set("name", raw(&name));
    }
    if shape == Shape::Tool && entry.get("inputSchema").is_none() {
        withheld.push(format!("`{name}` has no input schema of type `object`"));
        return None;
    }
    Some(entry)
}

/// Whether a field that the protocol knows has its type, wherever it occurs.
fn fits(field: &str, value: &Value) -> bool {
    let has_fitting_fields = |value: &Value| {
        value
            .as_object()
            .is_some_and(|fields| fields.iter().all(|(field, value)| fits(field, value)))
    };
    let each =
        |holds: &dyn Fn(&Value) -> bool| value.as_array().is_some_and(|all| all.iter().all(holds));
    match field {
        "name" | "title" | "description" | "mimeType" | "src" | "lastModified" => value.is_string(),
        "required" | "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => {
            value.is_boolean()
        }
        "size" => value.is_number(),
        "priority" => value.as_f64().is_some_and(|priority| (0.0..=1.0).contains(&priority)),
        "taskSupport" => ["forbidden", "optional", "required"].iter().any(|known| value == known),
        "_meta" => value.is_object(),
        "annotations" | "execution" => has_fitting_fields(value),
        "sizes" => each(&Value::is_string),
        "audience" => each(&|role| role == "user" || role == "assistant"),
        "icons" => each(&|icon| icon.get("src").is_some() && has_fitting_fields(icon)),
        "arguments" => {
            each(&|argument| argument.get("name").is_some() && has_fitting_fields(argument))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn repaired(shape: Shape, json: &str) -> (Option<String>, Vec<String>) {
        let mut withheld = Vec::new();
        let entry = repair(shape, &RawJson::parse(json).unwrap(), &mut withheld);
        (entry.map(|entry| entry.to_json().to_string()), withheld)
    }

    #[test]
    fn a_wrong_optional_field_goes_and_the_entry_stays() {
        let (entry, withheld) = repaired(
            Shape::Tool,
            r#"{"name":"a","description":null,"annotations":{"readOnlyHint":"yes"},"x":1.50,
                "inputSchema":{"type":"object","properties":{"any":true},"required":null},"outputSchema":{"type":"array"}}"#,
        );
        assert_eq!(
            entry.unwrap(),
            r#"{"name":"a","x":1.50,"inputSchema":{"type":"object","properties":{"any":{}}}}"#
        );
        assert_eq!(
            withheld,
            ["the `annotations` of `a` is not valid", "the `outputSchema` of `a` is not valid"]
        );
        assert_eq!(
            repaired(Shape::Resource, r#"{"uri":"a://b"}"#).0.unwrap(),
            r#"{"uri":"a://b","name":"a://b"}"#
        );
    }

    #[test]
    fn half_an_emoji_is_replaced_and_nothing_else() {
        let tool = |text: &str| {
            format!(r#"{{"name":"a","description":"{text}","inputSchema":{{"type":"object"}}}}"#)
        };
        assert_eq!(
            repaired(Shape::Tool, &tool(r"\ude00 \ud83d\ude00 \\ud83d \uD83D")),
            (Some(tool(r"\ufffd \ud83d\ude00 \\ud83d \ufffd")), Vec::new())
        );
    }

    #[test]
    fn an_entry_that_cannot_be_mended_is_withheld() {
        let deep = format!(r#"{{"name":"a","x":{}{}}}"#, "[".repeat(20_000), "]".repeat(20_000));
        for json in [
            "7",
            r#"{"name":"a"}"#,
            r#"{"name":"a","name":"b","inputSchema":{"type":"object"}}"#,
            &deep,
        ] {
            let (entry, withheld) = repaired(Shape::Tool, json);
            assert_eq!((entry, withheld.len()), (None, 1), "{json:.60}");
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn what_is_mended_needs_no_more_mending(fields in prop::collection::btree_map(
            "title|description|icons|annotations|arguments|_meta|outputSchema|size|other",
            r#"null|1|"a"|\[\]|\[\{"name":("a"|2)\}\]|\{"title":(null|"a")\}|\{"type":"object","properties":\{"a":(true|1|\{\})\}\}"#,
            0..5,
        )) {
            let fields: Vec<_> = fields.iter().map(|(name, value)| format!(r#","{name}":{value}"#)).collect();
            let (entry, _) = repaired(Shape::Prompt, &format!(r#"{{"name":"a"{}}}"#, fields.concat()));
            let entry = entry.unwrap();
            prop_assert_eq!(repaired(Shape::Prompt, &entry), (Some(entry.clone()), Vec::new()));
        }
    }
}
