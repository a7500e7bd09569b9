//! Hosted models and Ollama, as they really answer.

use serde_json::json;
use testkit::{ATTACHED, ModelReply, assert_contains};

use super::{Harness, calls, says};

const BLOCK: &str = "<command>\ntool: test_slow\nparameters: {\"ms\": 1}\n</command>";

async fn hosted(model: &str) -> Harness {
    Harness::start(&[("LLM_BASE_URL", ""), ("AGENT_LLM_MODEL", model)], "").await
}

fn repaired() -> ModelReply {
    ModelReply::json(json!({ "command": { "tool": "test_slow", "parameters": { "ms": 2 } } }))
}

/// Runs the command in `proposal`, and waits until the model has explained its result.
async fn run_and_explain(harness: &Harness, proposal: ModelReply) {
    let result = harness.chat("test_slow", [proposal, says("It waited.")]).await;
    harness.run(result["commands"][0]["id"].as_str().unwrap_or_else(|| panic!("{result}"))).await;
    let id = &result["conversation_id"];
    harness.messages_when(id, |messages| messages[2]["text"] == "It waited.").await;
}

#[tokio::test]
async fn a_refused_way_of_asking_is_learned_once_and_doctor_finds_the_one_that_works() {
    for (model, proposal, report) in [
        (
            "gpt",
            calls("test_slow", json!({ "ms": 1 })),
            "gpt, the usual model, answers and takes tools",
        ),
        ("routed", says(BLOCK), "answers and proposes commands in text"),
    ] {
        let harness = hosted(model).await;
        run_and_explain(&harness, proposal).await;
        assert_eq!(harness.model.objections(), 1, "{model}");
        assert_contains(harness.stack.run(&["doctor"]).await.ok(), report);
    }
}

#[tokio::test]
async fn doctor_fails_a_model_that_refuses_every_chat_and_the_log_has_its_words() {
    let harness = hosted("gemini").await;
    let error = json!([{ "error": { "code": 400, "message": "User location is not supported." } }]);
    harness.model.script([ModelReply::status(400, error)]);
    harness.call("chat", json!({ "message": "Hi" })).await.tool_error();
    harness.stack.process.wait_for("User location is not supported.").await;
    let report = harness.stack.run(&["doctor"]).await;
    assert!(!report.success);
    assert_contains(report.stdout, "gemini: The model server refused the request");
}

#[tokio::test]
async fn what_a_model_attaches_to_a_call_goes_back_with_it_and_to_no_other_model() {
    for (model, place) in [
        ("gemini", "/tool_calls/0/extra_content/google/thought_signature"),
        ("deepseek", "/reasoning_content"),
    ] {
        let settings = [("LLM_BASE_URL", ""), ("AGENT_LLM_MODEL", model), ("AGENT_MODELS", "able")];
        let harness = Harness::start(&settings, "").await;
        let (conversation, id) = harness.propose("test_slow", json!({ "ms": 1 })).await;
        harness.run(&id).await;
        harness.messages_when(&conversation, |messages| messages[2]["status"] == "done").await;
        assert_eq!(harness.last_request()["messages"][2].pointer(place).unwrap(), ATTACHED);

        let next = json!({ "message": "Thanks", "conversation_id": conversation, "model": "able" });
        harness.call("chat", next).await.structured();
        assert_eq!(harness.model.objections(), 0);

        // A command in text has nothing attached, and is sent back as a native call.
        run_and_explain(&harness, says(BLOCK)).await;
    }
}

#[tokio::test]
async fn a_repair_works_where_schemas_are_refused_or_need_thinking() {
    let ollama = Harness::start(&[("AGENT_LLM_MODEL", "gpt-oss")], "").await;
    for harness in [hosted("deepseek").await, ollama] {
        for _ in 0..2 {
            let result =
                harness.chat("test_slow", [says("<command>wait</command>"), repaired()]).await;
            assert_eq!(result["commands"][0]["arguments"], r#"{"ms":2}"#, "{result}");
        }
        assert_eq!(harness.model.objections(), 1);
    }
}

#[tokio::test]
async fn a_call_that_ollama_cannot_parse_gets_one_repair() {
    let harness = Harness::start(&[], "").await;
    let error = json!({ "error": "error parsing tool call: raw='{\"ms\":', err=unexpected end of JSON input" });
    let unparsed = ModelReply::status(500, error);
    let result = harness.chat("test_slow", [unparsed.clone(), repaired()]).await;
    assert_eq!(result["commands"][0]["arguments"], r#"{"ms":2}"#);

    let result = harness.chat("test_slow", [unparsed]).await;
    assert_contains(result["notices"].to_string(), "could not be read");
    assert_eq!(harness.model.requests().len(), 4);
}

#[tokio::test]
async fn the_usual_model_is_the_first_that_can_call_tools() {
    let harness = Harness::start(&[("AGENT_LLM_MODEL", "")], "").await;
    harness.chat("Hi", [says("Hello.")]).await;
    assert_eq!(harness.last_request()["model"], "able:latest");
    let page = harness.browser.get("/console/agent/").await;
    assert!(page.ok().contains("plain:latest") && !page.html.contains("retriever"));
}

#[tokio::test]
async fn words_that_a_refusal_quotes_teach_nothing() {
    let harness = hosted("able").await;
    let error = json!({ "message": "Flagged", "metadata": { "flagged_input": "Do you support tool use?" } });
    harness.model.script([ModelReply::status(403, json!({ "error": error }))]);
    harness.call("chat", json!({ "message": "Do you support tool use?" })).await.tool_error();
    let result = harness.chat("Hi", [says("Hello.")]).await;
    assert!(harness.last_request()["tools"].is_array());

    let page = harness.stack.browser("--sub bob").await.get(result["link"].as_str().unwrap()).await;
    assert_contains(page.refused(404), "You are signed in as bob");
}
