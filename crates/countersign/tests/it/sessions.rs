//! Upstreams that keep sessions.

use serde_json::{Value, json};
use testkit::{Client, Era, assert_contains, fixture::Dialect, until};
use tokio::task::JoinSet;

use crate::up_with;

async fn session(client: &Client) -> Value {
    client.call("test_whoami", json!({})).await.structured()["session"].take()
}

#[tokio::test]
async fn a_session_is_one_persons_and_is_opened_again_when_lost() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let [legacy, modern] = stack.clients("--sub u").await;
    let first = session(&legacy).await;
    assert_eq!(session(&modern).await, first);
    assert_ne!(session(&stack.client(Era::Modern, "--sub other").await).await, first);

    fixture.state().sessions.clear();
    fixture.state().calls.clear();
    assert_ne!(session(&modern).await, first);
    assert_eq!(fixture.state().calls.len(), 1);
}

#[tokio::test]
async fn calls_with_one_id_do_not_meet_in_a_session() {
    let (stack, _fixture) = up_with(Dialect::Sessions, "").await;
    let client = stack.client(Era::Legacy, "--sub u").await;
    let call = json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": { "name": "test_slow", "arguments": { "ms": 200 } } });
    let racing = (0..8)
        .map(|_| (client.clone(), call.clone()))
        .map(|(client, call)| async move { client.send(call).await });
    for reply in racing.collect::<JoinSet<_>>().join_all().await {
        assert_eq!((reply.content(), &reply.message["id"]), ("Done.", &json!(7)));
    }
}

#[tokio::test]
async fn sessions_are_bounded_and_the_evicted_ones_are_closed() {
    let (stack, fixture) = up_with(Dialect::Sessions, "[limits]\nupstream_sessions = 3").await;
    for person in 0..12 {
        assert!(
            session(&stack.client(Era::Modern, &format!("--sub u{person}")).await)
                .await
                .is_string()
        );
    }
    // One more listens for list changes.
    until("the rest are closed", async || fixture.state().sessions.len() <= 3 + 1).await;
}

#[tokio::test]
async fn abandoned_handshakes_open_nothing_and_one_person_cannot_multiply_sessions() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    for client in stack.clients("--sub u").await {
        let first = session(&client).await;
        for number in 0..50 {
            let varied =
                client.declaring(json!({ "experimental": { "n": { "n": number } } })).await;
            assert_eq!(session(&varied).await, first);
        }
    }
    // The person's, and the gateway's two for lists and their changes.
    assert!(fixture.state().sessions.len() <= 3);
}

#[tokio::test]
async fn a_ping_on_a_sessions_stream_is_answered_whatever_the_caller_declares() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let plain = stack.client(Era::Modern, "--sub u").await;
    for client in [plain.declaring(json!({ "elicitation": {} })).await, plain] {
        session(&client).await;
    }
    // The two, and those in which the gateway reads lists and listens for their changes.
    until("each has its stream", async || fixture.listeners() == 4).await;
    let sessions: Vec<_> = fixture.state().sessions.keys().cloned().collect();
    let answers = futures::future::join_all(sessions.iter().map(|id| fixture.ping(id))).await;
    assert_eq!(answers.into_iter().filter(|&answered| answered).count(), 4);
}

#[tokio::test]
async fn a_person_whose_session_is_gone_is_told_so_once() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let clients = stack.clients("--sub u").await;
    let is_told = async |client: &Client| {
        let reply = client.call("test_simple_text", json!({})).await;
        assert_eq!(reply.content(), "simple_text");
        let notice = reply.result()["content"][1]["text"].as_str();
        assert_eq!(notice.is_some(), reply.result()["_meta"]["countersign/state"] == "restarted");
        notice.inspect(|text| assert_contains(text, "state started again")).is_some()
    };
    assert!(!is_told(&clients[0]).await);
    for client in &clients {
        fixture.state().sessions.clear();
        assert!(is_told(client).await && !is_told(client).await);
    }
    assert!(!is_told(&stack.client(Era::Modern, "--sub new").await).await);

    let other_headers = format!("[upstreams.test]\nurl = '{}'\nheaders.x = 'y'", fixture.url());
    stack.reconfigure(&other_headers).await;
    assert!(is_told(&clients[0]).await && !is_told(&clients[0]).await);
}

#[tokio::test]
async fn a_call_whose_session_could_not_be_opened_was_not_sent() {
    let (stack, fixture) = up_with(Dialect::Sessions, "timeout_seconds = 1").await;
    let [busy, _] = stack.clients("--sub busy").await;
    let [late, _] = stack.clients("--sub late").await;
    session(&busy).await;
    fixture.state().is_serial = true;
    let arguments = json!({ "ms": 300, "beats": 10 });
    let call =
        json!({ "name": "test_slow", "arguments": arguments, "_meta": { "progressToken": 1 } });
    let behind = async {
        until("it runs", async || fixture.state().running == 1).await;
        late.call("test_echo", json!({})).await
    };
    let (_, refused) = tokio::join!(busy.request("tools/call", call), behind);
    assert_contains(refused.tool_error(), "Nothing was run.");
    assert!(!refused.is_outcome_unknown());
}
