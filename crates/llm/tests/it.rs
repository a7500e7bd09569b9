#![cfg(test)]

mod common;

use std::time::Duration;

use common::{ask, model, named};
use llm::ModelError;
use serde_json::json;
use testkit::{FakeModel, ModelReply, assert_contains};

fn good() -> ModelReply {
    ModelReply::json(json!({ "confidence": 0.5 }))
}

#[tokio::test]
async fn each_api_gets_the_text_in_the_messages_and_only_what_it_takes() {
    let fake = FakeModel::start([good()]).await;
    for setting in ["LLM_BASE_URL", "WORKFLOWAI_API_URL", "OLLAMA_HOST"] {
        assert_eq!(ask(&model(&fake, setting)).await, Ok(0.5));
    }
    let [(openai_headers, openai), (workflow_headers, workflow), (_, ollama)] =
        &fake.requests()[..]
    else {
        panic!()
    };
    for request in [openai, workflow, ollama] {
        assert_eq!(request["messages"][1], json!({ "role": "user", "content": "{{ text }}" }));
    }
    assert_eq!(openai["response_format"]["json_schema"]["strict"], true);
    assert_eq!(
        (&openai["metadata"], &workflow["metadata"]),
        (&json!(null), &json!({ "agent_id": "a" }))
    );
    assert_eq!(
        [&openai_headers["authorization"], &workflow_headers["authorization"]],
        ["Bearer k1", "Bearer k2"]
    );
    assert_eq!((&ollama["truncate"], &ollama["options"]["num_ctx"]), (&json!(false), &json!(8192)));
}

#[tokio::test]
async fn an_answer_is_found_inside_a_fence_or_after_thinking() {
    let fake = FakeModel::start([ModelReply::Says(
        "<think>{no}</think>Here:\n```json\n{\"confidence\": 1}\n```".into(),
    )])
    .await;
    assert_eq!(ask(&model(&fake, "LLM_BASE_URL")).await, Ok(1.0));
}

#[tokio::test]
async fn a_wrong_answer_gets_one_correction() {
    let too_sure = || ModelReply::json(json!({ "confidence": 85 }));
    let fake = FakeModel::start([too_sure(), good(), too_sure()]).await;
    let model = model(&fake, "LLM_BASE_URL");
    assert_eq!(ask(&model).await, Ok(0.5));
    assert_contains(fake.requests()[1].1["messages"][3]["content"].as_str().unwrap(), "too sure");
    assert_eq!(ask(&model).await, Err(ModelError::BadAnswer("too sure".into())));
    assert_eq!(fake.requests().len(), 4);
}

#[tokio::test]
async fn a_model_that_refuses_a_temperature_is_asked_without_one_from_then_on() {
    let refusal = json!({ "error": { "message": "Unsupported value", "param": "temperature", "code": "unsupported_value" } });
    let fake = FakeModel::start([ModelReply::status(400, refusal), good()]).await;
    let model = model(&fake, "LLM_BASE_URL");
    assert_eq!((ask(&model).await, ask(&model).await), (Ok(0.5), Ok(0.5)));
    let sent: Vec<_> =
        fake.requests().iter().map(|(_, body)| body.get("temperature").is_some()).collect();
    assert_eq!(sent, [true, false, false]);
}

#[tokio::test]
async fn each_vendors_quirk_is_met_once() {
    for (setting, name) in
        [("LLM_BASE_URL", "gpt"), ("LLM_BASE_URL", "deepseek"), ("OLLAMA_HOST", "gpt-oss")]
    {
        let fake = FakeModel::start([good()]).await;
        let model = named(&fake, setting, name);
        assert_eq!((ask(&model).await, ask(&model).await), (Ok(0.5), Ok(0.5)), "{name}");
        assert_eq!(fake.objections(), 1, "{name}");
        assert_contains(fake.requests()[1].1.to_string(), "confidence");
    }
}

#[tokio::test]
async fn faults_are_told_apart() {
    let busy = |status, millis| ModelError::Busy { status, wait: Duration::from_millis(millis) };
    let with =
        |status, header| ModelReply::Raw { status, headers: vec![header], body: "<html>".into() };
    let choice = |choice| ModelReply::status(200, json!({ "choices": [choice] }));
    for (reply, expected) in [
        (with(429, ("retry-after", "7")), busy(429, 7000)),
        (with(503, ("retry-after-ms", "250")), busy(503, 250)),
        (with(429, ("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")), busy(429, 600_000)),
        (with(500, ("x-should-retry", "false")), ModelError::BadRequest(500)),
        (with(307, ("location", "/v1/chat/completions")), ModelError::BadRequest(307)),
        (
            ModelReply::status(429, json!({ "error": { "code": "insufficient_quota" } })),
            ModelError::NoCredit,
        ),
        (
            ModelReply::status(401, json!({ "error": { "message": "Bad key k1" } })),
            ModelError::BadKey,
        ),
        (
            ModelReply::status(
                200,
                json!({ "error": { "code": 502, "message": "Provider down" } }),
            ),
            busy(502, 0),
        ),
        (choice(json!({ "message": { "content": null, "refusal": "No." } })), ModelError::Declined),
        (
            choice(json!({ "message": { "content": "{}" }, "finish_reason": "length" })),
            ModelError::CutOff,
        ),
        (
            choice(json!({ "message": { "content": "" } })),
            ModelError::BadAnswer("it was empty".into()),
        ),
        (
            ModelReply::json(json!({ "confidence": "private" })),
            ModelError::BadAnswer("a field is not f64 at line 1 column 23".into()),
        ),
        (ModelReply::Hangs, ModelError::TimedOut),
    ] {
        let fake = FakeModel::start([reply]).await;
        assert_eq!(ask(&model(&fake, "LLM_BASE_URL")).await, Err(expected));
    }
}
