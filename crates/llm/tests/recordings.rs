//! Replays what real model servers answered. Run by `just test-recordings DIR`.

#![cfg(test)]

mod common;

use llm::ModelError;
use serde_json::Value;
use testkit::{FakeModel, ModelReply};

#[tokio::test]
async fn recorded_replies_are_understood() {
    let directory = std::env::var("RECORDINGS").expect("`RECORDINGS` names the directory");
    for (name, expected) in [
        ("ollama-schema-feedback", Ok(0.85)),
        ("ollama-schema-number-bounds", Err(ModelError::BadAnswer("too sure".into()))),
        ("llamacpp-schema-number-bounds", Err(ModelError::BadAnswer("too sure".into()))),
        ("ollama-plain", Err(ModelError::BadAnswer("it holds no JSON object".into()))),
        ("ollama-schema-cut-off", Err(ModelError::CutOff)),
        ("llamacpp-schema-feedback", Err(ModelError::CutOff)),
        ("ollama-thinking-forced", Err(ModelError::CutOff)),
        ("ollama-api-chat-thinking-forced", Err(ModelError::CutOff)),
        ("ollama-schema-invalid", Err(ModelError::BadRequest(500))),
        ("ollama-unknown-model", Err(ModelError::NotFound)),
        ("ollama-api-chat-unknown-model", Err(ModelError::NotFound)),
        ("llamacpp-long-prompt", Err(ModelError::TooLong)),
        ("ollama-long-prompt-api-chat-truncate-false", Err(ModelError::TooLong)),
    ] {
        let text = std::fs::read_to_string(format!("{directory}/llm/{name}.json")).unwrap();
        let recording: Value = serde_json::from_str(&text).unwrap();
        let status = recording["status"].as_u64().unwrap().try_into().unwrap();
        let body = recording["response_body"].as_str().unwrap().into();
        let fake = FakeModel::start([ModelReply::Raw { status, headers: Vec::new(), body }]).await;
        let setting = if recording["request"]["path"] == "/api/chat" {
            "OLLAMA_HOST"
        } else {
            "LLM_BASE_URL"
        };
        assert_eq!(common::ask(&common::model(&fake, setting)).await, expected, "{name}");
    }
}

#[tokio::test]
async fn recorded_streams_are_understood() {
    let directory = std::env::var("RECORDINGS").expect("`RECORDINGS` names the directory");
    for (name, expected) in [
        ("ollama-stream", "text"),
        ("ollama-api-chat-stream", "cut off"),
        ("llamacpp-stream", "text"),
        ("ollama-stream-cut-off", "cut off"),
        ("ollama-tools-stream", "read_file"),
        ("ollama-api-chat-tools-stream", "read_file"),
        ("llamacpp-tools-stream", "read_file"),
        ("ollama-no-tool-support", "The model cannot call tools."),
    ] {
        let text = std::fs::read_to_string(format!("{directory}/llm/{name}.json")).unwrap();
        let recording: Value = serde_json::from_str(&text).unwrap();
        let status = recording["status"].as_u64().unwrap().try_into().unwrap();
        let body = recording["response_body"].as_str().unwrap().into();
        let fake = FakeModel::start([ModelReply::Raw { status, headers: Vec::new(), body }]).await;
        let settings = [("LLM_BASE_URL", &*fake.server.url("/v1"))].into_iter().collect();
        let server = llm::ModelServer::from_settings(&settings).unwrap().unwrap();
        let chat = llm::Chat {
            model: "m",
            messages: &[],
            tools: &[serde_json::json!({ "name": "read_file" })],
            schema: None,
            temperature: 0.0,
            context_tokens: 0,
            reply_tokens: 0,
        };
        let read = async {
            let mut reply = server.chat(&chat).await?;
            while reply.advance().await? {}
            let call = reply
                .calls()
                .into_iter()
                .find(|call| serde_json::from_str::<Value>(&call.arguments).is_ok());
            Ok::<_, ModelError>(match call {
                Some(call) => call.name.clone(),
                None if reply.is_cut_off => "cut off".into(),
                None => if reply.text.is_empty() { "nothing" } else { "text" }.into(),
            })
        };
        assert_eq!(read.await.unwrap_or_else(|error| error.to_string()), expected, "{name}");
    }
}
