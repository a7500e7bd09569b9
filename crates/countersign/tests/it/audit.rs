use serde_json::json;
use testkit::{Client, Era, assert_contains, fixture::Dialect, until};

use crate::{PROGRAM, up, up_with};

#[tokio::test]
async fn every_call_and_refusal_is_a_row_without_its_arguments() {
    let (stack, _fixture) = up_with(
        Dialect::Modern,
        "[[rules]]\nname = 'no'\ntools = 'test_whoami'\ndecision = 'deny'",
    )
    .await;
    let client = stack.client(Era::Modern, "--sub u --org acme --scope test").await;
    let first = client
        .call("test_echo", json!({ "text": "private", "count": "1", "toolCallId": "c1" }))
        .await;
    client.at(&stack.url("/mcp/test")).call("echo", json!({ "count": 1, "text": "private" })).await;
    for tool in [
        "test_error_handling",
        "test_vanish",
        "test_whoami",
        "test_absent",
        "feedback_send_feedback",
    ] {
        client.call(tool, json!({})).await;
    }
    client.tool_names().await;
    client.send("{").await;
    Client::new(&client.url, Some("bad"), Era::Modern).call("test_echo", json!({})).await;

    let rows = stack.audit(&[], 9).await;
    let outcomes: Vec<_> = rows.iter().map(|row| row["outcome"].as_str().unwrap()).collect();
    assert_eq!(
        outcomes.join(" "),
        "ok ok tool_error outcome_unknown denied not_found no_scope invalid unauthenticated"
    );
    assert_eq!(
        rows[0],
        json!({ "time": rows[0]["time"].as_str().unwrap(), "request_id": first.header("x-request-id"),
        "realm": "local", "subject": "u", "org": "acme", "client": "test-client", "method": "tools/call",
        "tool": "test_echo", "arguments_digest": rows[1]["arguments_digest"].as_str().unwrap(), "arguments": null,
        "rule": null, "matched_rules": [], "approval": null, "outcome": "ok", "detail": null, "duration_ms": rows[0]["duration_ms"].as_f64().unwrap() })
    );
    assert_eq!([&rows[1]["tool"], &rows[4]["rule"]], ["test_echo", "no"]);

    for (filter, count) in [
        ("--tool test_e*", 3),
        ("--tool test%", 0),
        ("--sub u --outcome denied", 1),
        ("--limit 2", 2),
        ("--since 1h --org acme", 8),
        ("--until yesterday", 0),
    ] {
        assert_eq!(
            stack.audit(&filter.split(' ').collect::<Vec<_>>(), 0).await.len(),
            count,
            "{filter}"
        );
    }
}

#[tokio::test]
async fn arguments_are_stored_on_request_and_a_follower_sees_each_row_once_as_text() {
    let (stack, _fixture) = up_with(Dialect::Modern, "[audit]\nstore_arguments = true").await;
    let client = stack.client(Era::Legacy, "--sub u").await;
    client.call("test_echo", json!({ "text": "kept", "sessionId": "s" })).await;
    assert_eq!(stack.audit(&[], 1).await[0]["arguments"], json!({ "text": "kept" }));

    let follower = stack.sandbox.start(PROGRAM, &["audit", "--follow"]);
    follower.wait_for("test_echo").await;
    client.call("forged\nrow\u{1b}[2J", json!({})).await;
    follower.wait_for(r"forged\nrow\u{1b}[2J").await;
    assert_eq!(follower.log().lines().count(), 2);
}

#[tokio::test]
async fn rows_wait_out_a_database_fault_and_are_flushed_or_logged_at_shutdown() {
    let mut stack = up("").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let (hide, show) = ("ALTER TABLE audit RENAME TO away", "ALTER TABLE away RENAME TO audit");
    stack.sandbox.storage.execute("gateway", hide).await;
    client.call("feedback_search_feedback", json!({})).await.result();
    stack.process.wait_for("audit rows wait in memory").await;
    stack.sandbox.storage.execute("gateway", show).await;
    client.call("feedback_search_feedback", json!({})).await.result();
    assert!(stack.process.terminate().await.success());
    assert_eq!(stack.audit(&[], 0).await.len(), 2);

    let (mut process, origin) = stack.replica().await;
    stack.sandbox.storage.execute("gateway", hide).await;
    let reply =
        client.at(&format!("{origin}/mcp")).call("feedback_search_feedback", json!({})).await;
    process.terminate().await;
    assert_contains(process.log(), "the database did not take this audit row");
    assert_contains(process.log(), reply.header("x-request-id"));
}

#[tokio::test]
async fn old_rows_go_after_the_retention_period() {
    let mut stack = up("[audit]\nretention_days = 2").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    for (tool, count) in [("old", 1), ("recent", 2)] {
        client.call(tool, json!({})).await;
        stack.audit(&[], count).await;
        stack
            .sandbox
            .storage
            .execute("gateway", "UPDATE audit SET written_at = written_at - 100000000")
            .await;
    }
    stack.crash_and_restart().await;
    until("one is gone", async || stack.audit(&[], 0).await.len() == 1).await;
    assert_eq!(stack.audit(&[], 1).await[0]["tool"], "recent");
}
