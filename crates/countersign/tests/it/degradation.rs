//! One server's trouble stays in its namespace.

use serde_json::json;
use testkit::{
    BreakableProxy, Client, Era, Reply, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};

use crate::{up, up_with};

async fn behind_proxy(dialect: Dialect) -> (Fixture, BreakableProxy, String) {
    let fixture = Fixture::start(dialect).await;
    let proxy = BreakableProxy::start(fixture.server.address).await;
    let table =
        format!("[upstreams.test]\nurl = 'http://{}/mcp'\ntimeout_seconds = 1\n", proxy.address);
    (fixture, proxy, table)
}

async fn assert_fails_fast(client: &Client) {
    let reply = client.call("test_echo", json!({})).await;
    assert_contains(
        reply.tool_error(),
        "The `test` server is unavailable. Nothing was run. Try again in 5 seconds.",
    );
    assert!(!reply.text.contains("127.0.0.1") && !reply.is_outcome_unknown());
    client.call("feedback_search_feedback", json!({})).await.result();
}

async fn await_recovery(client: &Client) {
    until("it recovers", async || {
        client.call("test_echo", json!({})).await.message["result"]["structuredContent"].is_object()
    })
    .await;
}

async fn await_down(stack: &Stack) {
    stack.process.wait_for("the server is down").await;
}

#[tokio::test]
async fn the_gateway_starts_without_a_server_and_picks_it_up() {
    let (_fixture, mut proxy, table) = behind_proxy(Dialect::Sessions).await;
    proxy.cut().await;
    let stack = up(&table).await;
    let clients = stack.clients("--sub u").await;
    for client in &clients {
        assert_eq!(client.tool_names().await.len(), crate::DEFAULT_TOOLS);
        assert_fails_fast(client).await;
    }
    assert_eq!(Reply::of(clients[0].at(&stack.url("/readyz")).get()).await.status, 200);
    proxy.restore().await;
    await_recovery(&clients[0]).await;
}

#[tokio::test]
async fn a_dead_servers_tools_stay_listed_across_a_restart() {
    let (_fixture, mut proxy, table) = behind_proxy(Dialect::Modern).await;
    let mut stack = up(&table).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    await_recovery(&client).await;
    let tools = client.tool_names().await;

    proxy.cut().await;
    client.call("test_echo", json!({})).await.tool_error();
    await_down(&stack).await;
    stack.crash_and_restart().await;
    for client in stack.clients("--sub u").await {
        assert_eq!(client.tool_names().await, tools);
        assert_fails_fast(&client).await;
    }
    proxy.restore().await;
    await_recovery(&client.at(&stack.url("/mcp"))).await;
}

#[tokio::test]
async fn a_silent_server_times_out_once_and_then_fails_fast() {
    let (_fixture, mut proxy, table) = behind_proxy(Dialect::Stateless).await;
    let stack = up(&table).await;
    let clients = stack.clients("--sub u").await;
    await_recovery(&clients[0]).await;

    proxy.stall().await;
    assert_contains(clients[0].call("test_echo", json!({})).await.tool_error(), "outcome unknown");
    await_down(&stack).await;
    for client in &clients {
        assert_eq!(client.tool_names().await.len(), crate::DEFAULT_TOOLS + 36);
        assert_fails_fast(client).await;
    }
    proxy.restore().await;
    await_recovery(&clients[1]).await;
}

#[tokio::test]
async fn a_call_without_an_answer_is_never_repeated_and_does_not_take_its_server_down() {
    for dialect in Dialect::ALL {
        let (stack, fixture) = up_with(dialect, "timeout_seconds = 1").await;
        for client in stack.clients("--sub u").await {
            fixture.state().calls.clear();
            let vanished = client.call("test_vanish", json!({})).await;
            assert_contains(vanished.tool_error(), "outcome unknown");
            assert!(vanished.is_outcome_unknown());
            assert_contains(
                client.call("test_slow", json!({ "ms": 600_000 })).await.tool_error(),
                "within the limit of 1s",
            );
            assert_eq!(fixture.state().calls.len(), 2);

            let steady = json!({ "name": "test_slow", "arguments": { "ms": 200, "beats": 7 }, "_meta": { "progressToken": 1 } });
            assert_eq!(
                client.request("tools/call", steady).await.content(),
                "Done.",
                "progress renews the deadline"
            );
        }
    }
}

#[tokio::test]
async fn a_log_line_names_the_request_that_caused_it() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let client = stack.client(Era::Modern, "--sub u").await.at(&stack.url("/mcp?secret=hidden"));
    let failed = client.call("test_vanish", json!({})).await;
    let id = failed.message["result"]["_meta"]["countersign/request_id"].as_str().unwrap();
    stack.process.wait_for(&format!("request{{path=/mcp request_id={id}}}: a call failed")).await;
    assert!(!stack.process.log().contains("hidden"));
}

#[tokio::test]
async fn a_slow_server_uses_up_only_its_own_capacity() {
    let (stack, fixture) = up_with(Dialect::Modern, "calls_in_flight = 2").await;
    let clients =
        [stack.client(Era::Modern, "--sub a").await, stack.client(Era::Legacy, "--sub b").await];
    let slow = clients.clone().map(|client| {
        tokio::spawn(async move { client.call("test_slow", json!({ "ms": 600_000 })).await })
    });
    until("both run", async || fixture.state().running == 2).await;
    for client in &clients {
        assert_contains(
            client.call("test_echo", json!({})).await.tool_error(),
            "limit of 2 calls in flight",
        );
        client.call("feedback_search_feedback", json!({})).await.result();
    }
    slow[0].abort();
    await_recovery(&clients[0]).await;
}

#[tokio::test]
async fn an_error_that_only_looks_harmless_is_not_taken_for_a_call_that_never_ran() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    for client in stack.clients("--sub u").await {
        for (status, said) in
            [(400, "session is full"), (404, "session is full"), (503, "outcome unknown")]
        {
            fixture.state().calls.clear();
            fixture
                .state()
                .failures
                .insert("tools/call", (status, "Booked, but the session is full."));
            assert_contains(client.call("test_echo", json!({})).await.text, said);
            assert_eq!(fixture.state().calls.len(), 1, "{status}");
        }
    }
}

#[tokio::test]
async fn a_broken_list_of_resources_keeps_the_last_one_and_a_renamed_tool_is_pointed_to() {
    let (stack, fixture) = up_with(Dialect::Modern, "refresh_seconds = 1").await;
    let clients = stack.clients("--sub u").await;
    await_recovery(&clients[0]).await;
    fixture.state().failures.insert("resources/list", (502, "Down."));
    fixture.state().extra_tools =
        vec![json!({ "name": "added_v2", "inputSchema": { "type": "object" } })];
    stack.process.wait_for("keeping the last list of prompts or resources").await;
    for client in clients {
        assert_eq!(
            client.request("resources/list", json!({})).await.listed("resources", "uri").len(),
            3
        );
        until("it is listed", async || {
            client.tool_names().await.len() == crate::DEFAULT_TOOLS + 37
        })
        .await;
        assert_contains(
            client.call("test_added", json!({})).await.text,
            "Did you mean `test_added_v2`?",
        );
    }
}
