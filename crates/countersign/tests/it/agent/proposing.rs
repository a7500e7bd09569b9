use serde_json::json;
use testkit::{BreakableProxy, ModelReply, assert_contains};

use super::{Harness, calls, says};

const BLOCK: &str = "I will.\n<command>\ntool: test_slow\nparameters: {\"ms\": \"1\"}\ndescription: Wait\n</command>";

#[tokio::test]
async fn every_api_and_way_of_calling_gives_a_command_and_runs_nothing() {
    for api in ["UNUSED", "LLM_BASE_URL"] {
        for (model, reply) in [
            ("able", calls("test_slow", json!({ "ms": 1 }))),
            ("able", says(BLOCK)),
            ("plain", says(BLOCK)),
        ] {
            let harness = Harness::start(&[(api, ""), ("AGENT_LLM_MODEL", model)], "").await;
            let result = harness.chat("Use test_slow", [reply, says("It waited.")]).await;
            let (command, request) = (&result["commands"][0], harness.last_request());
            assert_eq!(
                [&command["tool"], &command["arguments"], &command["status"]],
                ["test_slow", r#"{"ms":1}"#, "pending"],
                "{result}"
            );
            assert!(!result["reply"].to_string().contains("command") && harness.calls_made() == 0);
            assert_eq!(
                result["link"],
                harness.stack.url(&format!(
                    "/console/agent/c/{}",
                    result["conversation_id"].as_str().unwrap()
                ))
            );
            assert_eq!(request["messages"].to_string().contains("<command>"), model == "plain");
            assert_eq!(request["options"]["num_ctx"] == 8192, api == "UNUSED");

            harness.run(command["id"].as_str().unwrap()).await;
            harness
                .messages_when(&result["conversation_id"], |messages| {
                    messages[2]["text"] == "It waited."
                })
                .await;
            let request = harness.last_request();
            assert_eq!(
                request.get("temperature").unwrap_or(&request["options"]["temperature"]),
                0.2
            );
        }
    }
}

#[tokio::test]
async fn a_command_that_does_not_fit_gets_one_repair_and_is_never_shown() {
    let harness = Harness::start(&[], "").await;
    let repaired = |parameters| {
        ModelReply::json(json!({ "command": { "tool": "test_slow", "parameters": parameters } }))
    };
    let result = harness
        .chat("test_slow", [says("<command>wait a bit</command>"), repaired(json!({ "ms": 2 }))])
        .await;
    assert_eq!(result["commands"][0]["arguments"], r#"{"ms":2}"#);
    assert_contains(harness.last_request()["format"].to_string(), r#"{"const":"test_slow"}"#);

    for (reply, why, requests) in [
        (calls("test_slow", json!({ "ms": "soon" })), "do not fit `test_slow`", 2),
        (calls("agent_chat", json!({ "message": "Hi" })), "no tool `agent_chat`", 2),
        (
            ModelReply::CutOff("<command>\ntool: test_slow\nparameters:\n  ms: 1".into()),
            "cut off",
            1,
        ),
    ] {
        let before = harness.model.requests().len();
        let result = harness.chat("test_slow", [reply, repaired(json!({ "seconds": 2 }))]).await;
        assert_eq!(
            (&result["commands"], &result["reply"], harness.model.requests().len() - before),
            (&json!([]), &json!(""), requests)
        );
        assert_contains(result["notices"].to_string(), why);
    }
}

#[tokio::test]
async fn json_is_a_command_only_if_it_names_a_tool() {
    let harness = Harness::start(&[], "").await;
    let answer =
        "Add this:\n```json\n{\"name\": \"Run tests\", \"args\": [\"-m\", \"pytest\"]}\n```";
    let result = harness.chat("How do I debug?", [says(answer)]).await;
    assert_eq!((&result["reply"], &result["commands"]), (&json!(answer), &json!([])));
    assert!(
        !result["notices"].to_string().contains("command") && harness.model.requests().len() == 1
    );

    let call = "```json\n{\"name\": \"test_slow\", \"args\": {\"ms\": 1}}\n```";
    let result = harness.chat("test_slow", [says(&format!("{answer}\n{call}"))]).await;
    assert_eq!([&result["reply"], &result["commands"][0]["tool"]], [answer, "test_slow"]);
}

#[tokio::test]
async fn what_does_not_fit_the_context_is_left_out_with_a_notice() {
    let harness = Harness::start(&[("AGENT_CONTEXT_TOKENS", "4096")], "").await;
    let first = harness
        .chat(
            &format!("FIRST {}", "a ".repeat(1200)),
            [calls("test_big", json!({ "bytes": 50_000 })), says("OK")],
        )
        .await;
    assert_contains(first["notices"].to_string(), "most relevant of");
    let id = &first["conversation_id"];
    harness.run(first["commands"][0]["id"].as_str().unwrap()).await;
    let messages = harness.messages_when(id, |messages| messages[2]["status"] == "done").await;
    assert_contains(messages[2]["notices"].to_string(), "bytes of a long result");

    let second = harness.call("chat", json!({ "conversation_id": id, "message": format!("Archive my intents. {}", "b ".repeat(1200)) })).await.structured();
    assert_contains(second["notices"].to_string(), "not shown your first 1 of 2 messages");
    let request = harness.last_request().to_string();
    assert!(
        request.contains("intent_archive_intent")
            && !request.contains("FIRST")
            && request.len() < 4096 * 3,
        "{request}"
    );

    let whole = harness.call("chat", json!({ "message": "c".repeat(19_000) })).await;
    assert_contains(whole.tool_error(), "does not fit the model's context");
}

#[tokio::test]
async fn a_slow_model_gives_an_id_to_ask_about() {
    let harness = Harness::start(&[], "").await;
    harness.model.script([says("At last.").after(std::time::Duration::from_secs(2))]);
    let early =
        harness.call("chat", json!({ "message": "Well?", "wait_seconds": 0 })).await.structured();
    let id = &early["conversation_id"];
    assert_eq!(early["status"], "writing");
    assert_contains(
        harness
            .call("chat", json!({ "message": "And?", "conversation_id": id }))
            .await
            .tool_error(),
        "still answering",
    );

    let later = harness
        .call(
            "get_conversation",
            json!({ "conversation_id": id, "version": early["version"], "wait_seconds": 45 }),
        )
        .await
        .structured();
    assert_eq!(
        [&later["messages"][1]["text"], &later["messages"][1]["status"]],
        ["At last.", "done"]
    );
    let listed = harness.call("list_conversations", json!({})).await.structured();
    assert_eq!(
        (&listed["conversations"][0]["conversation_id"], &listed["conversations"][0]["title"]),
        (id, &json!("Well?"))
    );
}

#[tokio::test]
async fn a_first_run_offers_the_installed_models_and_explains_what_is_missing() {
    let mut harness = Harness::start(&[("AGENT_LLM_MODEL", "")], "").await;
    let page = harness.browser.get("/console/agent/").await;
    assert_contains(
        page.ok(),
        "<option>able:latest</option><option>plain:latest</option></select>",
    );
    assert_contains(page.ok(), "<strong>feedback</strong>");
    assert_eq!(harness.chat("Hi", [says("Hello.")]).await["reply"], "Hello.");
    assert_contains(
        harness.call("chat", json!({ "message": "Hi", "model": "dear" })).await.tool_error(),
        "Choose one of: able:latest",
    );

    let mut ollama = BreakableProxy::start(harness.model.server.address).await;
    harness.stack.sandbox.set("OLLAMA_HOST", &ollama.address.to_string());
    harness.stack.sandbox.set("AGENT_LLM_MODEL", "absent");
    harness.stack.crash_and_restart().await;
    harness.client = harness.client.at(&harness.stack.url("/mcp"));
    harness.model.script([ModelReply::status(404, json!({ "error": "model 'absent' not found" }))]);
    for advice in ["`ollama pull absent`", "`ollama serve`"] {
        assert_contains(
            harness.call("chat", json!({ "message": "Hi" })).await.tool_error(),
            advice,
        );
        assert_contains(harness.stack.run(&["doctor"]).await.stdout, advice);
        ollama.cut().await;
    }
}
