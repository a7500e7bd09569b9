//! Generates `docs/configuration.md` from the JSON Schema of the configuration types.

use std::{borrow::Cow, fmt::Write};

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{
    Config, List, Origin, Pattern, RedirectUri, Role, Wait,
    condition::{Number, Scalar},
    rule::Subject,
    values::HttpUrl,
};

#[test]
fn the_reference_is_up_to_date() {
    let (path, text) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/configuration.md"), render());
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run `just generate`");
}

/// Renders the page. Panics if a table or key has no doc comment.
fn render() -> String {
    let root = schemars::schema_for!(Config).to_value();
    let mut tables = Vec::new();
    find_tables(&root, &root, "", &mut tables);

    let mut page =
        String::from("# Configuration\n\n<!-- Generated from the code by `just generate`. -->\n");
    write_table(&mut page, &root, "", &tables);
    for table in &tables {
        writeln!(page, "\n## `{}`", table.header).unwrap();
        write_table(&mut page, table.schema, &table.header, &tables);
    }
    page
}

/// A TOML table that has a section of its own. One that several keys share appears once.
struct Table<'a> {
    /// The `$ref` that names it.
    reference: &'a str,
    /// Such as `[[oauth.clients]]`.
    header: String,
    schema: &'a Value,
}

impl Table<'_> {
    fn link(&self, text: &str) -> String {
        let anchor = self.header.replace(|c: char| !c.is_alphanumeric() && c != '_', "");
        format!("[{text}](#{anchor})")
    }
}

/// Collects the tables below `parent`, depth first.
fn find_tables<'a>(root: &'a Value, parent: &'a Value, prefix: &str, tables: &mut Vec<Table<'a>>) {
    for (key, property) in parent["properties"].as_object().unwrap() {
        let property = without_null(property);
        let (path, inner, is_array) = match (property.get("items"), entries(property)) {
            (Some(items), _) => (format!("{prefix}{key}"), items, true),
            (_, Some(entries)) if key == "toolsets" => (format!("{key}.<name>"), entries, false),
            (_, Some(entries)) => (format!("{prefix}{key}.<namespace>"), entries, false),
            (None, None) => (format!("{prefix}{key}"), property, false),
        };
        let Some(reference) = inner["$ref"].as_str() else { continue };
        if tables.iter().all(|table| table.reference != reference) {
            let schema = root.pointer(reference.trim_start_matches('#')).unwrap();
            let header = if is_array { format!("[[{path}]]") } else { format!("[{path}]") };
            tables.push(Table { reference, header, schema });
            find_tables(root, schema, &format!("{path}."), tables);
        }
    }
}

fn write_table(page: &mut String, schema: &Value, header: &str, tables: &[Table]) {
    writeln!(page, "\n{}\n", paragraphs(schema, header).join("\n\n")).unwrap();
    page.push_str("| Key | Type | Default | Meaning |\n|---|---|---|---|\n");
    for (key, property) in schema["properties"].as_object().unwrap() {
        let is_required =
            schema["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into()));
        let default = if is_required { "required".into() } else { default_of(key, property) };
        let meaning = paragraphs(property, &format!("{header} {key}")).join("<br><br>");
        writeln!(page, "| `{key}` | {} | {default} | {meaning} |", type_of(property, tables))
            .unwrap();
    }
}

/// Returns a doc comment's paragraphs, each on one line.
fn paragraphs(schema: &Value, name: &str) -> Vec<String> {
    let text =
        schema["description"].as_str().unwrap_or_else(|| panic!("`{name}` needs a doc comment"));
    text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect()
}

fn type_of(schema: &Value, tables: &[Table]) -> String {
    let schema = without_null(schema);
    if let Some(table) = tables.iter().find(|table| schema["$ref"] == table.reference) {
        return table.link("table");
    }
    if let Some(choices) = schema["enum"].as_array() {
        let choices = choices.iter().filter_map(Value::as_str).map(|choice| format!("`{choice}`"));
        return format!("one of {}", choices.collect::<Vec<_>>().join(", "));
    }
    // An optional value has the types `[name, "null"]`.
    let name = schema.get("title").or(schema["type"].get(0)).unwrap_or(&schema["type"]);
    match name.as_str().unwrap() {
        ONE_OR_MANY => format!("{}, or a list", type_of(&schema["items"], tables)),
        "array" => format!("list of {}", type_of(&schema["items"], tables)),
        "object" => format!("map of {}", type_of(entries(schema).unwrap(), tables)),
        "integer" => match schema.get("maximum") {
            Some(maximum) => format!("integer, {} to {maximum}", schema["minimum"]),
            None => format!("integer, {} or more", schema["minimum"]),
        },
        name => name.into(),
    }
}

fn default_of(key: &str, schema: &Value) -> String {
    match schema.get("default") {
        // Schemars leaves out a default that it cannot serialize.
        None if schema["type"] == "integer" => panic!("the type of `{key}` needs `Serialize`"),
        None | Some(Value::Null) => "not set".into(),
        Some(Value::Array(items)) if items.is_empty() => "not set".into(),
        Some(Value::Object(entries)) if entries.is_empty() => "not set".into(),
        Some(value) => match value.as_u64().filter(|_| key.contains("bytes")) {
            Some(bytes) if bytes % (1 << 20) == 0 => format!("`{bytes}` ({} MiB)", bytes >> 20),
            Some(bytes) if bytes % (1 << 10) == 0 => format!("`{bytes}` ({} KiB)", bytes >> 10),
            _ => format!("`{value}`"),
        },
    }
}

/// Returns the schema of `T`, given that of `T` or `Option<T>`.
fn without_null(schema: &Value) -> &Value {
    schema["anyOf"].get(0).unwrap_or(schema)
}

/// Returns the schema of a map's values, if `schema` describes a map.
fn entries(schema: &Value) -> Option<&Value> {
    schema.get("additionalProperties").filter(|entries| entries.is_object())
}

/// Implements `JsonSchema` for a type that has no section of its own.
macro_rules! inline_schema {
    ($type:ty $(where $item:ident)?, $schema:expr) => {
        impl$(<$item: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let schema: fn(&mut SchemaGenerator) -> Schema = $schema;
                schema(generator)
            }
        }
    };
}

const ONE_OR_MANY: &str = "one or many";

/// Stands in for [`identity::Provider`], whose crate does not use schemars.
pub(super) struct Provider;

inline_schema!(HttpUrl, |_| json_schema!({ "title": "URL" }));
inline_schema!(Number, |_| json_schema!({ "title": "number" }));
inline_schema!(Origin, |_| json_schema!({ "title": "URL" }));
inline_schema!(Pattern, |_| json_schema!({ "title": "pattern" }));
inline_schema!(RedirectUri, |_| json_schema!({ "title": "URI" }));
inline_schema!(Role, |_| json_schema!({ "title": "role" }));
inline_schema!(Scalar, |_| json_schema!({ "title": "string, number or boolean" }));
inline_schema!(Subject, |_| json_schema!({ "title": "subject" }));
inline_schema!(Wait, |_| json_schema!({ "type": "integer", "minimum": 1, "maximum": 2_592_000 }));
inline_schema!(List<T> where T, |generator| {
    json_schema!({ "title": ONE_OR_MANY, "items": generator.subschema_for::<T>() })
});
inline_schema!(Provider, |_| {
    let values =
        identity::Provider::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    json_schema!({ "enum": values.map(|value| value.get_name().to_owned()).collect::<Vec<_>>() })
});
