//! What a model attaches to its tool calls, and expects to get back with them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The fields that go back: a thought signature, reasoning, and a router's form of both.
const FIELDS: [&str; 3] = ["extra_content", "reasoning_content", "reasoning_details"];

/// Fields that only the model that wrote them understands. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attachments {
    pub(crate) model: String,
    /// Those of the message that had the call.
    pub(crate) message: Map<String, Value>,
    pub(crate) call: Map<String, Value>,
}

/// Adds the fields of one part of a stream to `all`. Returns roughly how many bytes that adds.
pub(crate) fn gather(all: &mut Map<String, Value>, part: &Value) -> usize {
    let mut bytes = 0;
    for name in FIELDS {
        let Some(new) = part.get(name).filter(|value| !value.is_null()) else { continue };
        bytes += new.to_string().len();
        match (all.get_mut(name), new) {
            (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
            (Some(Value::Array(items)), Value::Array(more)) => items.extend_from_slice(more),
            _ => drop(all.insert(name.to_owned(), new.clone())),
        }
    }
    bytes
}
