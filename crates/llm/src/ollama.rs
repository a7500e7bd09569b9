//! Ollama's own `/api/chat`, which can size the context and report an overflow. Its `/v1` cuts a
//! long prompt silently.

use serde_json::{Value, json};

use crate::{ModelError, Structured};

const CONTEXT_TOKENS: u32 = 8192;
/// The longest answer. Small models can repeat themselves for ever.
const ANSWER_TOKENS: u32 = 1024;

/// Builds the body of a request for a `T`.
pub(crate) fn request<T: Structured>(model: &str, messages: &[Value]) -> Value {
    json!({
        "model": model,
        "messages": messages,
        "format": T::schema(),
        "stream": false,
        "think": false,
        "truncate": false,
        "shift": false,
        "options": { "temperature": 0, "num_ctx": CONTEXT_TOKENS, "num_predict": ANSWER_TOKENS },
    })
}

/// Returns the answer's text, unless it is empty or was cut off.
pub(crate) fn content(reply: &Value) -> Result<&str, ModelError> {
    let text = |path| reply.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    match text("/done_reason") {
        Some("length") => Err(ModelError::CutOff),
        _ => text("/message/content").ok_or(ModelError::BadAnswer("it was empty".into())),
    }
}
