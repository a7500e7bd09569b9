//! The OpenAI-compatible `/chat/completions`.

use serde_json::{Map, Value, json};

use crate::{ModelError, Structured};

/// Builds the body of a request for a `T`, with only the fields that every compatible server takes.
/// OpenAI refuses unknown fields, and no token limit has a name that all accept.
pub(crate) fn request<T: Structured>(
    model: &str,
    messages: &[Value],
    metadata: Option<&Map<String, Value>>,
) -> Map<String, Value> {
    let format = json!({
        "type": "json_schema",
        "json_schema": { "name": T::NAME, "strict": true, "schema": T::schema() },
    });
    let fields = [
        ("model", Some(model.into())),
        ("messages", Some(messages.into())),
        ("response_format", Some(format)),
        ("temperature", Some(0.into())),
        ("metadata", metadata.cloned().map(Value::from)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// Returns the answer's text. A response with status 200 can still be a refusal or half an answer.
pub(crate) fn content(reply: &Value) -> Result<&str, ModelError> {
    let text = |path| reply.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    match (text("/choices/0/finish_reason"), text("/choices/0/message/refusal")) {
        (Some("content_filter"), _) | (_, Some(_)) => Err(ModelError::Declined),
        (Some("length"), _) => Err(ModelError::CutOff),
        _ => text("/choices/0/message/content").ok_or(ModelError::BadAnswer("it was empty".into())),
    }
}
