use futures::future::join_all;
use serde_json::{Value, json};
use testkit::{Era, ModelReply, Reply, assert_contains, until};

use super::{EXECUTE, Harness, calls, post, says};

fn first_command(messages: &Value) -> &Value {
    &messages[1]["commands"][0]
}

#[tokio::test]
async fn twenty_clicks_on_two_replicas_run_it_once_and_each_sees_the_run() {
    let harness = Harness::start(&[], "").await;
    let (_process, other) = harness.stack.replica().await;
    let (_, id) = harness.propose("test_slow", json!({ "ms": 600, "beats": 2 })).await;
    let click = |number: usize| {
        post(
            &harness.browser,
            [&harness.stack.origin, &other][number % 2],
            EXECUTE,
            json!({ "commandId": id }),
        )
    };
    for page in join_all((0..20).map(click)).await {
        // A slow reader gets both progress reports in one event.
        assert_contains(page.ok(), r#"data: {"type":"output","content":"[0/100]"#);
        assert_contains(page.ok(), "[1/100]");
        assert!(
            page.ok()
                .trim_end()
                .ends_with(r#"data: {"type":"complete","exitCode":0,"status":"completed"}"#),
            "{page:?}"
        );
    }
    harness.post(EXECUTE, json!({ "commandId": id })).await.ok();
    assert_eq!(harness.calls_made(), 1);
}

#[tokio::test]
async fn only_its_owners_browser_runs_a_command_and_only_as_it_was_stored() {
    let harness = Harness::start(&[], "").await;
    let (conversation, id) = harness.propose("test_echo", json!({})).await;
    let body = json!({ "commandId": id });
    let with_token = harness.client.at(&harness.stack.url(&format!("/console/agent{EXECUTE}")));
    assert_eq!(Reply::of(with_token.post(&body)).await.status, 401);
    harness.browser.send(harness.browser.http.post(&with_token.url).json(&body)).await.refused(403);
    harness
        .post(EXECUTE, json!({ "commandId": id, "parameters": { "other": 1 } }))
        .await
        .refused(400);

    let admin = harness.stack.browser("--sub ben --role admin").await;
    for path in [EXECUTE, &format!("/commands/{id}/cancel")] {
        post(&admin, &harness.stack.origin, path, body.clone()).await.refused(404);
    }
    for path in ["", "/events"] {
        admin
            .get(&format!("/console/agent/c/{}{path}", conversation.as_str().unwrap()))
            .await
            .refused(404);
    }
    let ben = harness.stack.client(Era::Legacy, "--sub ben --role admin").await;
    let intrusion =
        ben.call("agent_chat", json!({ "conversation_id": conversation, "message": "Hi" })).await;
    assert_contains(intrusion.tool_error(), "no conversation with that id");

    assert_eq!(
        harness.call("cancel_command", json!({ "command_id": id })).await.structured()["status"],
        "cancelled"
    );
    assert_contains(harness.post(EXECUTE, body).await.refused(409), "It is cancelled");
    let (_, stale) = harness.propose("test_echo", json!({})).await;
    harness.stack.sandbox.storage.execute("agent", "UPDATE commands SET deadline = 1").await;
    assert_contains(
        harness.post(EXECUTE, json!({ "commandId": stale })).await.refused(409),
        "It is expired",
    );
    assert_eq!(harness.calls_made(), 0);
}

#[tokio::test]
async fn a_result_is_kept_when_the_model_fails_and_explained_on_another_try() {
    let harness = Harness::start(&[], "").await;
    let (conversation, id) = harness.propose("test_simple_text", json!({})).await;
    harness.model.script([ModelReply::status(500, json!({})), says("Explained.")]);
    harness.run(&id).await;
    let messages =
        harness.messages_when(&conversation, |messages| messages[2]["status"] == "failed").await;
    assert_eq!(
        [&first_command(&messages)["status"], &first_command(&messages)["result"]],
        ["completed", "simple_text"]
    );
    harness.post("/say", json!({ "conversation_id": conversation })).await.ok();
    harness.messages_when(&conversation, |messages| messages[3]["text"] == "Explained.").await;
    assert_eq!(harness.last_request()["messages"][3]["content"], "simple_text");
}

#[tokio::test]
async fn a_retry_or_an_edit_is_a_new_command() {
    let harness = Harness::start(&[], "").await;
    let follow =
        async |id: &str, sequel| harness.post(&format!("/commands/{id}/follow"), sequel).await;
    let (conversation, id) = harness.propose("test_error_handling", json!({})).await;
    let events = harness.run(&id).await;
    assert_eq!((&events[0]["type"], &events[1]["exitCode"]), (&json!("error"), &json!(1)));
    assert_eq!(follow(&id, json!("retry")).await.ok(), follow(&id, json!("retry")).await.ok());
    let commands = &harness.messages_when(&conversation, |_| true).await[1]["commands"];
    assert_eq!(
        [&commands[0]["status"], &commands[1]["status"], &commands[2]],
        [&json!("error"), &json!("pending"), &Value::Null]
    );

    let (_, id) = harness.propose("test_slow", json!({ "ms": 1 })).await;
    for (typed, advice) in [("{ms: 2}", "not a JSON object"), (r#"{"ms": "x"}"#, "do not fit")] {
        assert_contains(follow(&id, json!({ "edit": typed })).await.refused(409), advice);
    }
    let edited = follow(&id, json!({ "edit": r#"{"ms": 2}"# })).await.between(r#""id":""#, "\"");
    harness.post(EXECUTE, json!({ "commandId": id })).await.refused(409);
    harness.run(&edited).await;
    assert_contains(&harness.fixture.state().calls[1].1, r#""arguments":{"ms":2}"#);
}

#[tokio::test]
async fn an_unknown_outcome_is_told_by_its_mark_and_cannot_be_retried() {
    let harness = Harness::start(&[], "").await;
    let mark = json!({ "countersign/outcome": "unknown" });
    let failure = |text: &str, meta: &Value| {
        let content = [json!({ "type": "text", "text": text })];
        json!({ "result": json!({ "isError": true, "content": content, "_meta": meta }).to_string() })
    };
    let error =
        |data: &Value| json!({ "error": { "code": -32603, "message": "Lost.", "data": data } });
    for (arguments, status) in [
        (failure("It was published, and could not be removed.", &mark), "outcome_unknown"),
        (error(&mark), "outcome_unknown"),
        (error(&json!({ "_meta": mark })), "outcome_unknown"),
        (failure("There is no page titled 'outcome unknown'.", &json!({})), "error"),
        (error(&json!("other")), "error"),
    ] {
        let (conversation, id) = harness.propose("test_reply", arguments.clone()).await;
        assert_eq!(harness.run(&id).await.last().unwrap()["status"], status, "{arguments}");
        harness.messages_when(&conversation, |messages| messages[2]["status"] == "done").await;
        let page = harness
            .browser
            .get(&format!("/console/agent/c/{}", conversation.as_str().unwrap()))
            .await;
        let retry = harness.post(&format!("/commands/{id}/follow"), json!("retry")).await;
        assert_eq!([page.ok().contains(">Retry<"), retry.status == 200], [status == "error"; 2]);
    }
}

#[tokio::test]
async fn a_running_command_ends_by_stop_by_its_time_limit_or_unknown_by_a_crash() {
    let mut harness = Harness::start(&[("AGENT_COMMAND_TIMEOUT_SECONDS", "4")], "").await;
    let endless = json!({ "ms": 600_000 });
    let (_, id) = harness.propose("test_slow", endless.clone()).await;
    let stop = async {
        until("it runs", async || harness.fixture.state().running == 1).await;
        harness.call("cancel_command", json!({ "command_id": id })).await.structured()
    };
    let (events, stopped) = tokio::join!(harness.run(&id), stop);
    assert_eq!([&events.last().unwrap()["status"], &stopped["status"]], ["cancelled"; 2]);
    until("the server has stopped", async || harness.fixture.state().cancelled == 1).await;

    let (_, id) = harness.propose("test_slow", endless.clone()).await;
    assert_contains(
        harness.run(&id).await[0].to_string(),
        "within the limit of 4 s (outcome unknown)",
    );

    assert_contains(harness.last_request().to_string(), "within the limit");
    let (conversation, id) = harness.propose("test_slow", endless).await;
    tokio::select! {
        _ = harness.run(&id) => panic!("it ended"),
        () = until("it runs", async || harness.calls_made() == 3) => {}
    }
    harness.stack.crash_and_restart().await;
    harness.client = harness.client.at(&harness.stack.url("/mcp"));
    harness
        .messages_when(&conversation, |messages| {
            first_command(messages)["status"] == "outcome_unknown"
        })
        .await;
    let request = harness
        .browser
        .http
        .post(harness.stack.url(&format!("/console/agent{EXECUTE}")))
        .json(&json!({ "commandId": id }));
    let csrf = harness
        .browser
        .get(&harness.stack.url("/console/clients"))
        .await
        .between(r#"name="csrf" value=""#, "\"");
    assert_contains(
        harness.browser.send(request.header("x-csrf-token", csrf)).await.ok(),
        "outcome_unknown",
    );
    assert_eq!(harness.calls_made(), 3);
}

#[tokio::test]
async fn follow_up_rounds_are_capped() {
    let harness = Harness::start(&[("AGENT_MAX_ROUNDS", "2")], "").await;
    let id = &harness.chat("test_echo", [calls("test_echo", json!({}))]).await["conversation_id"];
    for round in 1..=2 {
        let messages =
            harness.messages_when(id, |messages| messages[round]["status"] == "done").await;
        harness.run(messages[round]["commands"][0]["id"].as_str().unwrap()).await;
    }
    let last = &harness.messages_when(id, |messages| messages[3]["status"] == "done").await[3];
    assert_contains(last["notices"].to_string(), "After 2 rounds");
    assert_eq!((&last["commands"], harness.last_request().get("tools")), (&json!([]), None));
}

#[tokio::test]
async fn a_result_with_too_many_values_is_not_parsed() {
    let harness = Harness::start(&[], "").await;
    let (conversation, id) = harness.propose("test_big", json!({ "values": 200_000 })).await;
    harness.run(&id).await;
    let messages = harness.messages_when(&conversation, |_| true).await;
    assert_contains(first_command(&messages).to_string(), "limit of 100000 JSON values");
}
