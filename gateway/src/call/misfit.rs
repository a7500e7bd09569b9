//! Checking arguments against a tool's schema.

use serde_json::Value;
use wire::RawJson;

/// Says how `arguments` fail `schema`, without quoting them. A schema that cannot be compiled fails
/// nothing, and neither does `format`, which servers seldom enforce.
pub(crate) fn misfit(schema: &Value, arguments: Option<&RawJson>) -> Option<String> {
    let validator = jsonschema::options().should_validate_formats(false).build(schema).ok()?;
    let arguments = serde_json::from_str(arguments.map_or("{}", RawJson::get)).ok()?;
    let error = validator.validate(&arguments).err()?;
    let what = match error.instance_path().as_str().trim_start_matches('/') {
        "" => "it".to_owned(),
        place => format!("`{place:.80}`"),
    };
    Some(format!("{:.300}", error.masked_with(what).to_string()))
}
