//! Upstreams that keep sessions.

use serde_json::{Value, json};
use testkit::{Client, Era, fixture::Dialect, until};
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
