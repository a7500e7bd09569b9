//! What a model has refused, and how later requests go around that.
//!
//! Every quirk is learned from the server's own answer, so there is no list of models to keep up.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::{Map, Value, json};

use crate::error::Rejection;

/// What Gemini takes in place of a signature, for a call that it did not make itself.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// The tokens that a model which must think gets for that, beyond those for its answer.
const THINKING_TOKENS: u64 = 3072;

/// The order is that in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quirk {
    NoTemperature,
    /// It takes tools only with its reasoning turned off.
    NoReasoningWithTools,
    NoTools,
    NoJsonSchema,
    /// It refuses one request's schema. This is not remembered.
    RefusedSchema,
    NoResponseFormat,
    /// It gives an empty structured answer when it is told not to think.
    MustThink,
    /// Each earlier tool call must have a thought signature.
    NeedsSignatures,
    /// Each of its earlier messages must have `reasoning_content`.
    NeedsReasoning,
}

/// The quirks of one server's models, by their names. They last as long as the process.
#[derive(Debug, Default)]
pub(crate) struct Quirks(Mutex<HashMap<String, BTreeSet<Quirk>>>);

impl Quirks {
    pub(crate) fn of(&self, model: &str) -> BTreeSet<Quirk> {
        self.lock().get(model).cloned().unwrap_or_default()
    }

    pub(crate) fn remember(&self, model: &str, quirks: BTreeSet<Quirk>) {
        let mut all = self.lock();
        let known = all.entry(model.to_owned()).or_default();
        for quirk in quirks {
            if quirk != Quirk::RefusedSchema && known.insert(quirk) {
                tracing::info!(model, ?quirk, "requests to this model are adapted from now on");
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, BTreeSet<Quirk>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Quirk {
    /// Returns the quirk for which the server has refused `request`, if that is the reason.
    pub(crate) fn shown_by(rejection: &Rejection, request: &Value) -> Option<Self> {
        let has = |field| request.get(field).is_some();
        let names = |words: &[&str]| words.iter().any(|word| rejection.names(word));
        let is_schema =
            request.pointer("/response_format/type").is_some_and(|kind| kind == "json_schema");
        let lacks_tools = [
            "does not support tools",
            "tools param requires",
            "enable-auto-tool-choice",
            "support tool use",
        ];
        Some(match () {
            // This one quotes the model's output.
            () if names(&["error parsing tool call"]) => return None,
            () if has("response_format") && names(&["Invalid schema"]) => Self::RefusedSchema,
            () if has("tools") && names(&lacks_tools) => Self::NoTools,
            () if !rejection.blames_the_request() => return None,
            () if has("tools") && names(&["reasoning_effort"]) => {
                if has("reasoning_effort") {
                    Self::NoTools
                } else {
                    Self::NoReasoningWithTools
                }
            }
            () if has("temperature") && names(&["temperature"]) => Self::NoTemperature,
            () if names(&["thought_signature"]) => Self::NeedsSignatures,
            () if names(&["reasoning_content"]) => Self::NeedsReasoning,
            () if has("response_format")
                && names(&["response_format", "json_schema", "json_object"]) =>
            {
                if is_schema {
                    Self::NoJsonSchema
                } else {
                    Self::NoResponseFormat
                }
            }
            () => return None,
        })
    }

    /// Changes a request so that a model with this quirk takes it.
    pub(crate) fn adapt(self, request: &mut Map<String, Value>) {
        match self {
            Self::NoTemperature => drop(request.remove("temperature")),
            Self::NoReasoningWithTools if request.contains_key("tools") => {
                request.insert("reasoning_effort".into(), "none".into());
            }
            // Only the caller can write its prompt in another way.
            Self::NoReasoningWithTools | Self::NoTools => {}
            Self::NoJsonSchema | Self::RefusedSchema => move_schema_to_prompt(request),
            Self::NoResponseFormat => drop(request.remove("response_format")),
            Self::MustThink => {
                request.remove("think");
                let limit =
                    request.get_mut("options").and_then(|options| options.get_mut("num_predict"));
                if let Some(limit) = limit {
                    *limit =
                        limit.as_u64().unwrap_or_default().saturating_add(THINKING_TOKENS).into();
                }
            }
            Self::NeedsSignatures => {
                let calls = own_messages(request)
                    .filter_map(|message| message.get_mut("tool_calls")?.as_array_mut());
                for call in calls.flatten().filter_map(Value::as_object_mut) {
                    call.entry("extra_content")
                        .or_insert(json!({ "google": { "thought_signature": NO_SIGNATURE } }));
                }
            }
            Self::NeedsReasoning => {
                for message in own_messages(request) {
                    message.entry("reasoning_content").or_insert("".into());
                }
            }
        }
    }
}

/// The messages in a request that are the model's own.
fn own_messages(request: &mut Map<String, Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    let messages = request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    let messages = messages.filter_map(Value::as_object_mut);
    messages.filter(|message| message.get("role").is_some_and(|role| role == "assistant"))
}

/// Asks for plain JSON, and describes its shape in the first message.
fn move_schema_to_prompt(request: &mut Map<String, Value>) {
    let Some(format) = request.get_mut("response_format") else { return };
    let format = std::mem::replace(format, json!({ "type": "json_object" }));
    let first = request.get_mut("messages").and_then(|messages| messages.pointer_mut("/0/content"));
    if let (Some(Value::String(text)), Some(schema)) =
        (first, format.pointer("/json_schema/schema"))
    {
        *text =
            format!("{text}\n\nAnswer with one JSON object that fits this JSON Schema:\n{schema}");
    }
}
