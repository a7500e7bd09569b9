//! Models that are as strict as a vendor's own, each under a name of its own.

use serde_json::{Value, json};

use super::ModelReply;

/// What `gemini` and `deepseek` attach to a call.
pub const ATTACHED: &str = "opaque thoughts";

/// Returns the answer that the request's model gives in place of a completion, if it does.
pub(super) fn objection(request: &Value) -> Option<ModelReply> {
    let refuse = |status, message: &str| {
        let error = json!({ "message": message, "type": "invalid_request_error" });
        Some(ModelReply::status(status, json!({ "error": error })))
    };
    let has_tools = request.get("tools").is_some();
    let messages = request["messages"].as_array().unwrap();
    let mut with_calls = messages.iter().filter(|message| message.get("tool_calls").is_some());
    let format = request["response_format"]["type"].as_str();

    match request["model"].as_str().unwrap() {
        "gpt" if has_tools && request["reasoning_effort"] != "none" => refuse(
            400,
            "Function tools with reasoning_effort are not supported for gpt in /v1/chat/completions. \
             To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        ),
        "gpt" if request.get("temperature").is_some() && request["reasoning_effort"] != "none" => {
            refuse(
                400,
                "Unsupported value: 'temperature' does not support this value with this model.",
            )
        }
        "gemini" if !with_calls.all(is_signed) => {
            let message = "Function call is missing a thought_signature in functionCall parts.";
            let error = json!({ "code": 400, "message": message, "status": "INVALID_ARGUMENT" });
            Some(ModelReply::status(400, json!([{ "error": error }])))
        }
        "deepseek" if format == Some("json_schema") => {
            refuse(400, "This response_format type is unavailable now")
        }
        "deepseek" if format.is_some() && !request["messages"].to_string().contains("JSON") => {
            refuse(400, "Prompt must contain the word 'json' in some form.")
        }
        "deepseek" if with_calls.any(|message| !message["reasoning_content"].is_string()) => {
            refuse(
                400,
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            )
        }
        "routed" if has_tools => refuse(404, "No endpoints found that support tool use."),
        "gpt-oss" if request["think"] == false && request.get("format").is_some() => {
            Some(ModelReply::Says(String::new()))
        }
        "gpt" | "gemini" | "deepseek" => None,
        _ if request.get("reasoning_effort").is_some()
            || request["messages"].to_string().contains(ATTACHED) =>
        {
            refuse(400, "Extra inputs are not permitted")
        }
        _ => None,
    }
}

fn is_signed(message: &Value) -> bool {
    let signature = &message["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    signature == ATTACHED || signature == "skip_thought_signature_validator"
}

/// Returns the deltas that `model` streams with its first tool call.
pub(super) fn attachments(model: &str) -> Vec<Value> {
    match model {
        "gemini" => {
            let extra = json!({ "google": { "thought_signature": ATTACHED } });
            vec![json!({ "tool_calls": [{ "index": 0, "extra_content": extra }] })]
        }
        "deepseek" => {
            ATTACHED.split_inclusive(' ').map(|word| json!({ "reasoning_content": word })).collect()
        }
        _ => Vec::new(),
    }
}
