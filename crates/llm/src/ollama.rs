//! Ollama's own `/api/chat`, which can size the context and report an overflow. Its `/v1` cuts a
//! long prompt silently.

use serde_json::{Map, Value, json};

use crate::{ModelError, Structured};

const CONTEXT_TOKENS: u32 = 8192;
/// The longest answer. Small models can repeat themselves for ever.
const ANSWER_TOKENS: u32 = 1024;

/// Builds the body of a request for a `T`.
pub(crate) fn request<T: Structured>(model: &str, messages: &[Value]) -> Map<String, Value> {
    let options =
        json!({ "temperature": 0, "num_ctx": CONTEXT_TOKENS, "num_predict": ANSWER_TOKENS });
    let fields = [
        ("model", model.into()),
        ("messages", messages.into()),
        ("format", T::schema()),
        ("stream", false.into()),
        ("think", false.into()),
        ("truncate", false.into()),
        ("shift", false.into()),
        ("options", options),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Returns the answer's text, unless it was cut off.
pub(crate) fn content(reply: &Value) -> Result<&str, ModelError> {
    let text = |path| reply.pointer(path).and_then(Value::as_str);
    match text("/done_reason") {
        Some("length") => Err(ModelError::CutOff),
        _ => Ok(text("/message/content").unwrap_or_default()),
    }
}
