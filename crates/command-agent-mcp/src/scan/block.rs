//! Parsing the inside of one block: lines of `key: value`, or JSON.

use serde_json::{Map, Value};

pub(super) const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "params"];
const OTHER_KEYS: [&str; 5] = ["name", "tool", "description", "type", "id"];

/// A command as the model wrote it, not yet checked.
#[derive(Debug, PartialEq)]
pub(crate) struct ParsedCall {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) description: Option<String>,
}

impl ParsedCall {
    /// Converts a native call. Missing arguments count as `{}`. Returns `None` if they are not
    /// JSON.
    pub(crate) fn from_native(call: &llm::ToolCall) -> Option<Self> {
        let arguments = serde_json::from_str(if call.arguments.trim().is_empty() {
            "{}"
        } else {
            &call.arguments
        })
        .ok()?;
        Some(Self { tool: call.name.clone(), arguments, description: None })
    }

    /// Reads a call that was written as a JSON object.
    pub(crate) fn from_json(call: &Value) -> Option<Self> {
        from_json(call, false)?.pop()
    }
}

/// Checks whether `text` starts as the inside of a block does.
pub(super) fn looks_like_a_call(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with(['{', '[']) || text.starts_with("<function=") || key_of(text).is_some()
}

/// Parses the inside of a block. Returns `None` if any of it is malformed.
pub(super) fn read(text: &str) -> Option<Vec<ParsedCall>> {
    let mut text = text.trim().trim_start_matches("```json").trim_matches('`').trim();
    if !text.starts_with(['{', '[']) {
        return from_lines(text).map(|call| vec![call]);
    }
    let mut calls = Vec::new();
    while !text.is_empty() {
        let (json, length) = first_json(text).ok()?;
        calls.extend(from_json(&json, false)?);
        text = text.split_at(length).1.trim_start_matches([',', ' ', '\n', '\r', '\t']);
    }
    Some(calls)
}

/// Parses the JSON value that `text` starts with, and returns it with its length in bytes.
pub(super) fn first_json(text: &str) -> serde_json::Result<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, values.byte_offset()))
}

/// Reads one call or a list of calls. Outside a tag, `needs_arguments` is set, so that only an
/// object with arguments is taken for a call.
pub(super) fn from_json(json: &Value, needs_arguments: bool) -> Option<Vec<ParsedCall>> {
    let one = |call: &Value| {
        let call = call.get("function").unwrap_or(call);
        let text = |name| call.get(name).and_then(Value::as_str).map(str::to_owned);
        let has_more = call.as_object()?.keys().any(|key| !OTHER_KEYS.contains(&&**key));
        let arguments = match ARGUMENT_KEYS.iter().find_map(|key| call.get(key)) {
            Some(Value::String(encoded)) => serde_json::from_str(encoded).ok()?,
            // The definition of a tool, not a call.
            Some(schema)
                if needs_arguments
                    && schema.get("properties").is_some()
                    && text("description").is_some() =>
            {
                return None;
            }
            Some(arguments) => arguments.clone(),
            None => (!needs_arguments && !has_more).then(Map::new)?.into(),
        };
        Some(ParsedCall {
            tool: text("name").or(text("tool"))?,
            arguments,
            description: text("description"),
        })
    };
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice).iter().map(one).collect()
}

/// Reads a call that was written as lines of `key: value`.
fn from_lines(mut text: &str) -> Option<ParsedCall> {
    let (mut tool, mut arguments, mut description) = (None, None, None);
    while !text.is_empty() {
        let (line, next) = text.split_once('\n').unwrap_or((text, ""));
        let (key, value) = key_of(text).unwrap_or(("", line));
        let on_this_line = value.lines().next().unwrap_or_default().trim();
        text = match key {
            "tool" => {
                let name = on_this_line.trim_matches(['"', '\'', '`', '[', ']', '*']);
                let is_a_name = !name.is_empty()
                    && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
                (is_a_name && tool.replace(name).is_none()).then_some(next)?
            }
            "parameters" => {
                let (read, rest) = parameters(value)?;
                arguments.replace(read).is_none().then_some(rest)?
            }
            "description" => {
                description = Some(on_this_line.trim_matches('"').to_owned());
                next
            }
            // Unless it only continues the description, a stray line may be arguments that we would lose.
            _ => (description.is_some() && (arguments.is_some() || !line.contains([':', '='])))
                .then_some(next)?,
        }
        .trim_start();
    }
    Some(ParsedCall {
        tool: tool?.to_owned(),
        arguments: arguments.unwrap_or_else(|| Map::new().into()),
        description,
    })
}

/// Returns the canonical name of the key that `text` starts with, and all that follows its colon.
fn key_of(text: &str) -> Option<(&'static str, &str)> {
    let (key, value) = text.split_once(':')?;
    match &*key.trim().to_lowercase() {
        "tool" | "name" => Some(("tool", value)),
        key if ARGUMENT_KEYS.contains(&key) => Some(("parameters", value)),
        "description" => Some(("description", value)),
        _ => None,
    }
}

/// Reads arguments as JSON, or as indented lines of `name: value` or `name="value"`. Also returns
/// the text after them.
fn parameters(text: &str) -> Option<(Value, &str)> {
    if text.trim_start().starts_with('{') {
        let (json, length) = first_json(text).ok()?;
        return Some((json, text.split_at(length).1));
    }
    let (first, mut rest) = text.split_once('\n').unwrap_or((text, ""));
    let mut arguments = matches!(first.trim(), "" | "none" | "None").then(Map::new)?;
    while rest.starts_with([' ', '\t', '-']) {
        let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
        rest = next;
        if line.trim().is_empty() {
            continue;
        }
        let (name, value) = line.trim().trim_start_matches("- ").split_once([':', '='])?;
        let value = value.trim();
        // A bare number stays text, which the tool's schema may turn into one.
        let value = if value.starts_with(['"', '[', '{']) {
            serde_json::from_str(value).ok()?
        } else {
            value.into()
        };
        arguments.insert(name.trim().trim_matches('"').to_owned(), value).is_none().then_some(())?;
    }
    Some((arguments.into(), rest))
}
