//! Elicitation and multi-round requests, between any two eras.

use serde_json::{Value, json};
use testkit::{Client, Era, Events, assert_contains, fixture::Dialect, until};

use crate::{every_upstream, stdio_table, up, up_with};

const TWO_ROUNDS: &str = "test_input_required_result_multi_round";

fn answer(number: usize) -> Value {
    json!({ "action": "accept", "content": { "answer": number } })
}

/// The parameters that answer an `input_required` result.
fn continuation(tool: &str, asking: &Value, number: usize) -> Value {
    let key = asking["inputRequests"].as_object().unwrap().keys().next().unwrap();
    json!({ "name": tool, "inputResponses": { key: answer(number) }, "requestState": asking["requestState"] })
}

/// Answers each question with its number, and gives the final result.
async fn converse(client: &Client, tool: &str) -> Value {
    let mut params = json!({ "name": tool });
    if client.era == Era::Modern {
        for number in 1..10 {
            let result = client.request("tools/call", params).await.result().clone();
            if result["resultType"] == "complete" {
                return result;
            }
            params = continuation(tool, &result, number);
        }
        panic!("the questions do not end");
    }
    let mut events = Events::open(client.post(client.message("tools/call", params))).await;
    for number in 1..10 {
        let mut message = events.next().await.unwrap();
        if message["method"] != "elicitation/create" {
            return message["result"].take();
        }
        assert_eq!(
            client
                .send(json!({ "jsonrpc": "2.0", "id": message["id"], "result": answer(number) }))
                .await
                .status,
            202
        );
    }
    panic!("the questions do not end");
}

#[tokio::test]
async fn a_tool_asks_twice_and_gets_both_answers() {
    for (stack, _fixture) in every_upstream().await {
        for client in stack.clients("--sub u").await {
            let result =
                converse(&client.declaring(json!({ "elicitation": {} })).await, TWO_ROUNDS).await;
            assert_eq!(result["content"][0]["text"], json!({ "step2": answer(2) }).to_string());
        }
    }
}

#[tokio::test]
async fn a_client_that_declared_nothing_is_not_asked() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let reply =
        stack.client(Era::Legacy, "--sub u").await.call("test_elicitation", json!({})).await;
    assert_contains(reply.tool_error(), "needs input that this client did not say it can give");

    let (stack, _fixture) = up_with(Dialect::Sessions, "").await;
    for client in stack.clients("--sub u").await {
        let reply = client.call("test_elicitation", json!({})).await;
        assert_eq!((reply.refusal(), reply.notifications.len()), ((200, -32603), 0));
    }
}

#[tokio::test]
async fn a_waiting_call_goes_on_only_for_its_person_and_arguments_and_only_once() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let capable = async |flags| {
        stack.client(Era::Modern, flags).await.declaring(json!({ "elicitation": {} })).await
    };
    let (owner, other) = (capable("--sub owner").await, capable("--sub other").await);
    let asking = owner.call("test_elicitation", json!({})).await.result().clone();
    let params = continuation("test_elicitation", &asking, 1);
    let mut changed = params.clone();
    changed["arguments"] = json!({ "more": 1 });

    assert_contains(
        other.request("tools/call", params.clone()).await.tool_error(),
        "no longer waiting",
    );
    assert_contains(owner.request("tools/call", changed).await.tool_error(), "no longer waiting");
    assert_contains(owner.request("tools/call", params.clone()).await.content(), "accept");
    assert_contains(owner.request("tools/call", params).await.tool_error(), "outcome unknown");
    assert_eq!(fixture.state().calls.len(), 1);
}

#[tokio::test]
async fn only_the_person_who_was_asked_can_answer_a_legacy_question() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let owner = stack
        .client(Era::Legacy, "--sub owner")
        .await
        .declaring(json!({ "elicitation": {} }))
        .await;
    let mut events = Events::open(
        owner.post(owner.message("tools/call", json!({ "name": "test_elicitation" }))),
    )
    .await;
    let id = events.next().await.unwrap()["id"].take();
    for (client, number) in [(stack.client(Era::Legacy, "--sub other").await, 1), (owner, 2)] {
        client.send(json!({ "jsonrpc": "2.0", "id": id, "result": answer(number) })).await;
    }
    assert_eq!(
        events.next().await.unwrap()["result"]["content"][0]["text"],
        json!({ "user_name": answer(2) }).to_string()
    );
}

#[tokio::test]
async fn a_shared_process_asks_nobody_while_the_question_could_be_anothers() {
    let stack = up(&(stdio_table(Dialect::Sessions) + "shared = true")).await;
    let asker = stack
        .client(Era::Modern, "--sub asker")
        .await
        .declaring(json!({ "elicitation": {} }))
        .await;
    let other = stack.client(Era::Modern, "--sub other").await;
    let busy = tokio::spawn(async move { other.call("test_slow", json!({ "ms": 600_000 })).await });
    let running =
        async || asker.call("test_whoami", json!({})).await.structured()["running"].take();
    until("the other call runs", async || running().await == 1).await;
    assert_eq!(asker.call("test_elicitation", json!({})).await.refusal().1, -32603);

    busy.abort();
    until("it is cancelled", async || running().await == 0).await;
    assert_eq!(
        asker.call("test_elicitation", json!({})).await.refusal().1,
        -32603,
        "a server may ignore a cancellation"
    );
}

#[tokio::test]
async fn a_question_on_the_sessions_own_stream_reaches_its_persons_call_within_a_rate_limit() {
    let (stack, fixture) = up_with(Dialect::Sessions, "[limits]\ntools = { '*' = 1 }").await;
    fixture.state().asks_apart = true;
    for era in Era::BOTH {
        let client = stack.client(era, &format!("--sub {era:?}")).await;
        let result =
            converse(&client.declaring(json!({ "elicitation": {} })).await, TWO_ROUNDS).await;
        assert_eq!(result["content"][0]["text"], json!({ "step2": answer(2) }).to_string());
    }
}

#[tokio::test]
async fn one_person_can_leave_only_so_many_calls_waiting_and_a_reload_keeps_them() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let client =
        stack.client(Era::Modern, "--sub u").await.declaring(json!({ "elicitation": {} })).await;
    let mut asking = Value::Null;
    for _ in 0..16 {
        asking = client.call("test_elicitation", json!({})).await.result().clone();
    }
    assert_eq!(client.call("test_elicitation", json!({})).await.refusal().1, -32603);

    let limits = "[limits]\ncalls_in_flight = 16\nupstream_timeout_seconds = 50";
    stack.sandbox.write(
        "countersign.toml",
        format!("[upstreams.test]\nurl = '{}'\n{limits}", fixture.url()),
    );
    stack.process.wait_for("the configuration is reloaded").await;
    assert_contains(client.call("test_echo", json!({})).await.tool_error(), "limit of 16 calls");
    assert_contains(
        client.request("tools/call", continuation("test_elicitation", &asking, 1)).await.content(),
        "accept",
    );
}
