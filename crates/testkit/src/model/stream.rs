//! Streamed chat, in both dialects.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// Refuses what a real server would. The model `plain` has no tools.
pub(super) fn check(is_ollama: bool, request: &Value) -> Result<(), String> {
    if request["model"] == "plain" && request.get("tools").is_some() {
        return Err("plain does not support tools".into());
    }
    let mut unanswered: Vec<&Value> = Vec::new();
    for message in request["messages"].as_array().unwrap() {
        let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
        if calls.iter().any(|call| call["function"]["arguments"].is_object() != is_ollama) {
            return Err("the arguments of a tool call have the wrong type".into());
        }
        let is_in_order = match message["role"].as_str() {
            Some("tool") => unanswered
                .pop()
                .is_some_and(|call| is_ollama || call["id"] == message["tool_call_id"]),
            _ => std::mem::replace(&mut unanswered, calls.iter().rev().collect()).is_empty(),
        };
        if !is_in_order {
            return Err("each tool call must be followed by its result".into());
        }
    }
    let unknown = ["options", "format", "think", "truncate"]
        .into_iter()
        .find(|key| !is_ollama && request.get(key).is_some());
    unknown.map_or(Ok(()), |key| Err(format!("Unrecognized request argument supplied: {key}")))
}

fn thirds(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(3).map(String::from_iter).collect()
}

/// The deltas of a text, with three characters each.
pub(super) fn text(text: &str) -> Vec<Value> {
    thirds(text).into_iter().map(|piece| json!({ "content": piece })).collect()
}

/// The deltas of tool calls.
pub(super) fn calls(is_ollama: bool, calls: &[(String, Value)]) -> Vec<Value> {
    let mut deltas = Vec::new();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let part = |function| json!({ "tool_calls": [{ "index": index, "function": function }] });
        if is_ollama {
            deltas.push(
                json!({ "tool_calls": [{ "function": { "name": name, "arguments": arguments } }] }),
            );
        } else {
            deltas.push(part(json!({ "name": name })));
            deltas.extend(
                thirds(&arguments.to_string())
                    .into_iter()
                    .map(|piece| part(json!({ "arguments": piece }))),
            );
        }
    }
    deltas
}

/// Streams `deltas`, in chunks that end anywhere.
pub(super) fn respond(is_ollama: bool, deltas: Vec<Value>, reason: &str) -> Response {
    let (media_type, body): (_, String) = if is_ollama {
        let lines = deltas.into_iter().map(|delta| json!({ "message": delta, "done": false }));
        (
            "application/x-ndjson",
            lines
                .chain([json!({ "done": true, "done_reason": reason })])
                .map(|line| line.to_string() + "\n")
                .collect(),
        )
    } else {
        let choices =
            deltas.into_iter().map(|delta| json!({ "delta": delta, "finish_reason": null }));
        let events = choices
            .chain([json!({ "delta": {}, "finish_reason": reason })])
            .map(|choice| json!({ "choices": [choice] }).to_string());
        (
            "text/event-stream",
            events
                .chain(["[DONE]".into()])
                .flat_map(|data| ["data: ".into(), data, "\n\n".into()])
                .collect(),
        )
    };
    let chunks: Vec<_> =
        body.as_bytes().chunks(37).map(|chunk| Ok::<_, String>(chunk.to_vec())).collect();
    ([("content-type", media_type)], axum::body::Body::from_stream(futures::stream::iter(chunks)))
        .into_response()
}
