//! Whatever callers share, one of them cannot take it all.

use serde_json::{Value, json};
use testkit::{Client, Era, assert_contains, fixture::Dialect, until};
use tokio::task::JoinSet;

use crate::{stdio_table, up, up_with};

#[tokio::test]
async fn one_persons_calls_leave_room_for_the_next_persons() {
    let (stack, fixture) = up_with(Dialect::Modern, "calls_in_flight = 8").await;
    let mut calls = JoinSet::new();
    for (person, running) in [("a", 4), ("b", 6)] {
        let client = stack.client(Era::Modern, &format!("--sub {person}")).await;
        let before = fixture.state().running;
        for _ in 0..10 {
            let client = client.clone();
            calls.spawn(async move { client.call("test_slow", json!({ "ms": 600_000 })).await });
        }
        for _ in running - before..10 {
            let refused = calls.join_next().await.unwrap().unwrap();
            assert_contains(refused.tool_error(), "your share of it is in use. Nothing was run.");
        }
        until("the others run", async || fixture.state().running == running).await;
    }
    stack.client(Era::Legacy, "--sub c").await.call("test_echo", json!({})).await.result();
}

/// More than a socket's buffers take, so that a reply that is not read stays in the gateway.
const LARGE: usize = 12 << 20;

/// Gives the response once it has begun.
async fn ask_for_large(client: &Client) -> reqwest::Response {
    let call = json!({ "name": "test_big", "arguments": { "bytes": LARGE } });
    client.post(client.message("tools/call", call)).send().await.unwrap()
}

#[tokio::test]
async fn unread_replies_use_up_their_callers_share_and_nobody_elses() {
    let limits = "timeout_seconds = 10\n[limits]\nbytes_in_flight = 67108864";
    // A process's replies get twice the share.
    let mut stacks =
        vec![(up(&(stdio_table(Dialect::Modern) + "shared = true\n" + limits)).await, None, 2)];
    for dialect in [Dialect::Modern, Dialect::Sessions] {
        let (stack, fixture) = up_with(dialect, limits).await;
        stacks.push((stack, Some(fixture), 1));
    }
    let each = stacks.iter().map(async |(stack, _, fitting)| {
        let greedy = stack.client(Era::Modern, "--sub greedy").await;
        let mut unread = Vec::new();
        for _ in 0..*fitting {
            unread.push(ask_for_large(&greedy.with_header("accept", "application/json")).await);
        }
        let refused = greedy.call("test_big", json!({ "bytes": LARGE })).await;
        assert_contains(refused.tool_error(), "`bytes_in_flight`");
        assert!(refused.is_outcome_unknown());
        greedy.call("test_echo", json!({})).await.result();

        let other = stack.client(Era::Legacy, "--sub other").await;
        let streaming = other.with_header("accept", "text/event-stream");
        assert_eq!(
            streaming.call("test_big", json!({ "bytes": LARGE })).await.content().len(),
            LARGE
        );

        for response in unread {
            assert!(response.bytes().await.unwrap().len() > LARGE);
        }
        // They do not all fit at once, so the last waits for room.
        let plain = greedy.with_header("accept", "application/json");
        let several =
            (0..=*fitting).map(async |_| ask_for_large(&plain).await.bytes().await.unwrap().len());
        assert!(futures::future::join_all(several).await.iter().all(|&size| size > LARGE));
    });
    for check in each {
        check.await;
    }
}

#[tokio::test]
async fn a_flood_on_stderr_is_counted_and_not_logged() {
    let flood = "seq 200000 >&2; exec \"$0\" \"$@\"";
    let stack =
        up(&stdio_table(Dialect::Modern).replace("['", &format!("['/bin/sh', '-c', '{flood}', '")))
            .await;
    stack.process.wait_for(r#"the server is up namespace="test""#).await;
    let accounted_for = || {
        let log = stack.process.log();
        let counts = log.split("left out ").skip(1);
        let left_out = counts.map(|rest| rest.split(' ').next().unwrap().parse::<usize>().unwrap());
        left_out.sum::<usize>() + log.matches(" stderr=").count()
    };
    until("every line is logged or counted", async || accounted_for() >= 200_000).await;
    assert!(stack.process.log().len() < 500_000);
    assert_contains(stack.process.log(), r#"stderr="1""#);
}

#[tokio::test]
async fn json_with_too_many_values_is_refused_with_the_limit_wherever_they_hide() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let objects = |count: usize| json!(vec![json!({ "a": 0 }); count]);
    for client in stack.clients("--sub u").await {
        for (queries, limit) in [
            (objects(60_000), "limit of 100000 values"),
            (objects(6_000), "limit of 10000 values"),
            (json!(objects(6_000).to_string()), "limit of 10000 values"),
            (json!(vec![json!({ "values": json!(vec![0; 60_000]).to_string() }); 2]), " values"),
        ] {
            let arguments = json!({ "field_queries": queries });
            assert_contains(client.call("feedback_search_feedback", arguments).await.text, limit);
        }
        let many = json!({ "rows": objects(40_000) });
        assert_eq!(client.call("test_echo", many.clone()).await.structured(), many);
    }
}

#[tokio::test]
async fn an_upstreams_content_may_have_any_shape_but_what_the_gateway_reads_has_a_limit() {
    let (stack, fixture) = up_with(Dialect::Modern, "refresh_seconds = 1").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let wide: Value = (0..20_000).map(|number| (number.to_string(), json!(0))).collect();
    let reply = async |result: Value| {
        client.call("test_reply", json!({ "result": result.to_string() })).await
    };
    assert_eq!(reply(json!({ "content": [], "structuredContent": wide })).await.structured(), wide);
    for result in [wide.clone(), json!({ "_meta": wide }), json!({ "inputRequests": wide })] {
        assert_contains(reply(result).await.text, "limit of 10000 members");
    }

    let tool = |values: usize| json!({ "name": "huge", "inputSchema": { "type": "object", "enum": vec![0; values] } });
    fixture.state().extra_tools = vec![tool(60_000)];
    stack.process.wait_for("`huge` has more than the limit of 50000 values").await;
    fixture.state().extra_tools = vec![tool(600_000)];
    stack.process.wait_for("`tools/list` has more than the limit of 500000 values").await;
    client.call("test_echo", json!({})).await.result();
}
