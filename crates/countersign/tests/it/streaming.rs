use serde_json::{Value, json};
use testkit::{Client, Era, Events, fixture::Dialect, until};

use crate::{every_upstream, up_with};

fn slow(client: &Client, ms: u64, beats: u64) -> Value {
    let params = json!({ "name": "test_slow", "arguments": { "ms": ms, "beats": beats }, "_meta": { "progressToken": "p1" } });
    client.message("tools/call", params)
}

async fn cancelled(client: &Client) -> u64 {
    client.call("test_whoami", json!({})).await.structured()["cancelled"].as_u64().unwrap()
}

#[tokio::test]
async fn progress_arrives_at_once_under_the_callers_token_and_hanging_up_cancels() {
    for (stack, _fixture) in every_upstream().await {
        for client in stack.clients("--sub u").await {
            let before = cancelled(&client).await;
            let mut events = Events::open(client.post(slow(&client, 600_000, 1))).await;
            assert_eq!(
                events.next().await.unwrap()["params"],
                json!({ "progressToken": "p1", "progress": 0, "total": 100 })
            );
            drop(events);
            until("the upstream stops", async || cancelled(&client).await == before + 1).await;
        }
        assert_eq!(stack.audit(&["--outcome", "cancelled"], 2).await[0]["tool"], "test_slow");
    }
}

#[tokio::test]
async fn a_legacy_client_cancels_its_own_call_and_nobody_elses() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let [owner, other] = [
        stack.client(Era::Legacy, "--sub owner").await,
        stack.client(Era::Legacy, "--sub other").await,
    ];
    let call = slow(&owner, 600_000, 1);
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": call["id"] } });
    let mut events = Events::open(owner.post(call)).await;
    events.next().await;

    assert_eq!(other.send(&cancel).await.status, 202);
    assert_eq!(cancelled(&other).await, 0);
    owner.send(&cancel).await;
    assert_eq!(events.next().await.unwrap()["result"]["isError"], true);
    until("the upstream stops", async || fixture.state().cancelled == 1).await;
}

#[tokio::test]
async fn any_accept_header_gets_a_form_that_it_takes() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    for client in stack.clients("--sub u").await {
        for accept in ["application/json", "*/*", "", "text/event-stream"] {
            let (client, streams) =
                (client.with_header("accept", accept), accept == "text/event-stream");
            for (message, reports) in [
                (slow(&client, 1, 2), 2),
                (slow(&client, 1, 0), 0),
                (client.message("tools/list", json!({})), 0),
            ] {
                let reply = client.send(message).await;
                reply.result();
                assert_eq!(
                    reply.header("content-type"),
                    if streams { accept } else { "application/json" }
                );
                assert_eq!(reply.header("x-accel-buffering"), if streams { "no" } else { "" });
                assert_eq!(reply.notifications.len(), if streams { reports } else { 0 });
            }
        }
    }
}

#[tokio::test]
async fn logs_reach_only_a_caller_that_wants_their_level() {
    for dialect in Dialect::ALL {
        let (stack, _fixture) = up_with(dialect, "").await;
        let [legacy, modern] = stack.clients("--sub u").await;
        let legacy = legacy.declaring(json!({})).await;
        let logs = async |client: &Client, meta| {
            client
                .request("tools/call", json!({ "name": "test_logging_tool", "_meta": meta }))
                .await
                .notifications
                .len()
        };
        assert_eq!(logs(&modern, json!({})).await, 0);
        assert_eq!(logs(&modern, json!({ "io.modelcontextprotocol/logLevel": "debug" })).await, 3);
        assert_eq!(logs(&legacy, json!({})).await, 3);
        legacy.request("logging/setLevel", json!({ "level": "error" })).await.result();
        assert_eq!(logs(&legacy, json!({})).await, 0);
    }
}

#[tokio::test]
async fn a_slow_call_without_progress_becomes_a_stream_before_it_ends() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let [legacy, modern] = stack.clients("--sub u").await;
    let first_bytes = async |client: Client| {
        let mut response = client.post(slow(&client, 600_000, 0)).send().await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), ":\n\n");
    };
    tokio::join!(first_bytes(legacy), first_bytes(modern));
}
