//! List changes and resource updates.

use serde_json::json;
use testkit::{Client, Era, Events, eventually, fixture::Dialect};

use crate::{stdio_table, up, up_with};

const WATCHED: &str = "test://watched-resource";

/// Listens for tool changes and for `WATCHED`, as this client's era does.
async fn listen(client: &Client) -> Events {
    if client.era == Era::Legacy {
        let client = client.declaring(json!({})).await;
        client.request("resources/subscribe", json!({ "uri": WATCHED })).await;
        return Events::open(client.get()).await;
    }
    let filter = json!({ "notifications": { "toolsListChanged": true, "resourceSubscriptions": [WATCHED] } });
    let mut events =
        Events::open(client.post(client.message("subscriptions/listen", filter))).await;
    assert_eq!(events.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
    events
}

/// Calls `tool` until a notification comes, since the upstream's stream may still be opening.
async fn provoke(
    client: &Client,
    events: &mut Events,
    tool: &str,
    method: &str,
) -> serde_json::Value {
    eventually("it is announced", async || {
        for uri in ["test://static-text", WATCHED] {
            client.call(tool, json!({ "uri": uri })).await.result();
        }
        let next = tokio::time::timeout(std::time::Duration::from_millis(500), events.next()).await;
        next.ok()?.filter(|message| message["method"] == method)
    })
    .await
}

#[tokio::test]
async fn changes_and_updates_reach_listeners_of_both_eras() {
    // Without a session, a legacy server has no stream to announce anything on.
    let mut stacks = Vec::new();
    for dialect in [Dialect::Modern, Dialect::Sessions] {
        let (stack, fixture) = up_with(dialect, "").await;
        stacks.push((stack, Some(fixture)));
        stacks.push((up(&(stdio_table(dialect) + "shared = true")).await, None));
    }
    for (stack, _fixture) in stacks {
        stack.process.wait_for(r#"the server is up namespace="test""#).await;
        for client in stack.clients("--sub u").await {
            let mut events = listen(&client).await;
            let update =
                provoke(&client, &mut events, "test_touch", "notifications/resources/updated")
                    .await;
            assert_eq!(update["params"]["uri"], WATCHED);
            assert_eq!(
                update["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"].is_u64(),
                client.era == Era::Modern
            );

            let before = client.tool_names().await.len();
            provoke(
                &client,
                &mut events,
                "test_trigger_tool_change",
                "notifications/tools/list_changed",
            )
            .await;
            assert!(client.tool_names().await.len() > before);
        }
    }
}

#[tokio::test]
async fn updates_come_from_the_listeners_own_process() {
    for dialect in [Dialect::Modern, Dialect::Sessions] {
        let stack = up(&stdio_table(dialect)).await;
        stack.process.wait_for(r#"the server is up namespace="test""#).await;
        let client = stack.client(Era::Modern, "--sub u").await;
        let mut events = listen(&client).await;
        let update =
            provoke(&client, &mut events, "test_touch", "notifications/resources/updated").await;
        assert_eq!(update["params"]["uri"], WATCHED);
    }
}

#[tokio::test]
async fn a_listener_hears_nothing_of_what_it_may_not_see_and_ends_with_its_token() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let insider = stack.client(Era::Modern, "--sub insider").await;
    let mut heard = listen(&insider).await;
    let mut outsiders = Vec::new();
    for client in stack.clients("--sub outsider --scope feedback --ttl 6s").await {
        outsiders.push((client.era, listen(&client).await));
    }
    provoke(&insider, &mut heard, "test_touch", "notifications/resources/updated").await;
    provoke(&insider, &mut heard, "test_trigger_tool_change", "notifications/tools/list_changed")
        .await;

    for (era, mut events) in outsiders {
        if era == Era::Modern {
            assert_eq!(events.next().await.unwrap()["result"]["resultType"], "complete");
        }
        assert_eq!(events.next().await, None);
    }
}

#[tokio::test]
async fn streams_are_bounded_and_do_not_hold_up_a_shutdown() {
    let mut stack = up("[limits]\nlistening_streams = 1").await;
    let [legacy, modern] = stack.clients("--sub u").await;
    let mut events = listen(&legacy).await;
    assert_eq!(
        modern.request("subscriptions/listen", json!({ "notifications": {} })).await.refusal(),
        (503, 503)
    );
    assert!(stack.process.terminate().await.success());
    assert_eq!(events.next().await, None);
    assert!(!stack.process.log().contains("requests still open"));
}
