//! Validating a parsed call against its tool, before it is shown to a person.

use llm::Attachments;
use regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    catalog::{Tool, find_tool},
    scan::ParsedCall,
};

/// The limit on a call's arguments. A person cannot review more.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// A call whose arguments fit its tool's schema. It is stored as JSON: optional fields may be
/// added, and none renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub(crate) tool: Tool,
    pub(crate) arguments: Map<String, Value>,
    /// The model's own description of the call, which is not verified.
    pub(crate) description: Option<String>,
    /// What goes back to the model with it, if it was a native call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) attachments: Option<Box<Attachments>>,
}

impl Proposal {
    /// Finds a call's tool and validates its arguments. The error is shown to both the model and
    /// the person.
    pub(crate) fn check(call: ParsedCall, tools: &[Tool]) -> Result<Self, String> {
        let tool = find_tool(tools, &call.tool)
            .ok_or_else(|| format!("There is no tool `{:.80}`.", call.tool))?;
        let description =
            call.description.map(|text| format!("{text:.300}")).filter(|text| !text.is_empty());
        Ok(Self { description, ..Self::new(tool.clone(), &call.arguments)? })
    }

    /// Validates arguments for `tool`. It first cleans them as the gateway will, so that what is
    /// shown is what is sent.
    pub(crate) fn new(tool: Tool, arguments: &Value) -> Result<Self, String> {
        let (name, sent) = (&tool.name, wire::raw(arguments));
        if sent.get().len() > MAX_ARGUMENT_BYTES {
            return Err(format!(
                "The arguments for `{name}` are longer than the limit of {MAX_ARGUMENT_BYTES} bytes."
            ));
        }
        let cleaned = wire::clean_arguments(&tool.schema, &sent).unwrap_or(sent);
        let arguments: Map<_, _> = serde_json::from_str(cleaned.get())
            .map_err(|_| format!("The arguments for `{name}` must be a JSON object."))?;

        let is_open = tool
            .schema
            .get("additionalProperties")
            .or(tool.schema.get("patternProperties"))
            .is_some_and(|more| *more != false);
        let known = tool.schema.get("properties").and_then(Value::as_object).filter(|_| !is_open);
        if let Some(key) =
            known.and_then(|known| arguments.keys().find(|key| !known.contains_key(*key)))
        {
            return Err(format!("`{name}` has no argument `{key:.80}`."));
        }
        let validator = jsonschema::validator_for(&tool.schema)
            .map_err(|_| format!("`{name}` has a schema that cannot be checked."))?;
        if let Err(error) = validator.validate(&arguments.clone().into()) {
            let place = error.instance_path().as_str().trim_start_matches('/');
            let what = if place.is_empty() { "it".to_owned() } else { format!("`{place:.80}`") };
            return Err(format!(
                "The arguments do not fit `{name}`: {:.300}.",
                error.masked_with(what).to_string()
            ));
        }
        Ok(Self { tool, arguments, description: None, attachments: None })
    }

    /// Refuses arguments that have rounded a whole number in `source`, the text that they were read from.
    pub(crate) fn check_numbers(self, source: &str) -> Result<Self, String> {
        let arguments = wire::raw(&self.arguments);
        let is_rounded = |digits: &&str| {
            let number = serde_json::from_str::<Value>(digits).ok().filter(Value::is_f64);
            number.is_some_and(|rounded| arguments.get().contains(&rounded.to_string()))
        };
        match regex!(r"-?[0-9]{19,}").find_iter(source).map(|found| found.as_str()).find(is_rounded)
        {
            Some(digits) => Err(format!(
                "The number `{digits:.80}` is too large to send exactly. Put it in quotes, if `{}` takes it as text.",
                self.tool.name
            )),
            None => Ok(self),
        }
    }

    /// Checks whether both have the same tool and arguments.
    pub(crate) fn is_same_call(&self, other: &Self) -> bool {
        self.tool.name == other.tool.name && self.arguments == other.arguments
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(tool: &str, arguments: Value) -> String {
        let schema = json!({ "type": "object", "properties": { "n": { "type": "integer", "maximum": 9 } }, "required": ["n"] });
        let tools = ["a_count", "a_list", "b_list"].map(|name| Tool {
            name: name.into(),
            description: String::new(),
            schema: schema.clone(),
            is_read_only: true,
        });
        Proposal::check(ParsedCall { tool: tool.into(), arguments, description: None }, &tools)
            .map_or_else(
                |why| why,
                |proposal| format!("{}{}", proposal.tool.name, json!(proposal.arguments)),
            )
    }

    #[test]
    fn a_whole_number_is_never_rounded() {
        let tool = Tool {
            name: "a".into(),
            description: String::new(),
            schema: json!({}),
            is_read_only: true,
        };
        for (typed, is_kept) in [
            (r#"{"n":12345678901234567890123}"#, false),
            (r#"{"n":[-9223372036854775809]}"#, false),
            (r#"{"n":18446744073709551615}"#, true),
            (r#"{"n":"12345678901234567890123"}"#, true),
            (r#"{"n":6.022e23}"#, true),
        ] {
            let proposal =
                Proposal::new(tool.clone(), &serde_json::from_str(typed).unwrap()).unwrap();
            assert_eq!(proposal.check_numbers(typed).is_ok(), is_kept, "{typed}");
        }
    }

    #[test]
    fn only_a_call_that_fits_one_tool_is_proposed() {
        assert_eq!(check("Count", json!({ "n": "3" })), r#"a_count{"n":3}"#);
        assert_eq!(check("b.list", json!({ "n": 3 })), r#"b_list{"n":3}"#);
        for (tool, arguments, why) in [
            ("list", json!({ "n": 3 }), "no tool `list`"),
            ("a_list", json!({}), "\"n\" is a required property"),
            ("a_list", json!({ "n": 10 }), "`n` is greater than"),
            ("a_list", json!({ "n": 3, "force": true }), "no argument `force`"),
            ("a_list", json!([3]), "must be a JSON object"),
        ] {
            testkit::assert_contains(check(tool, arguments), why);
        }
    }
}
