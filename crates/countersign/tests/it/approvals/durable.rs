//! An approval needs no request, tab or agent to stay open.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use testkit::{Era, assert_contains, until};

use super::{
    asking, asking_with, awaited, decide, facts, held, page_of, peek, runs, until_page_says,
};
use crate::host::is_let_in;

#[tokio::test]
async fn it_runs_when_the_agent_has_gone_and_its_result_waits_however_late() {
    let (mut stack, fixture, _, _) =
        asking_with("approver = 'others'\nexpiry_seconds = 86400").await;
    let brief = stack.client(Era::Modern, "--sub ann --ttl 3s").await;
    let id = held(&brief, "test_echo", json!({ "count": 1 })).await;
    until("the token has expired", async || !is_let_in(&brief).await).await;
    stack.crash_and_restart().await;

    let eve = stack.browser("--sub eve").await;
    decide(&eve, &id, "approve").await.ok();
    until_page_says(&eve, &id, "has not collected the result").await;
    assert_eq!(runs(&fixture), 1);

    let a_week_ago = "UPDATE approvals SET ended_at = ended_at - 604800000";
    stack.sandbox.storage.execute("gateway", a_week_ago).await;
    let late =
        stack.client(Era::Legacy, "--sub ann").await.call("test_echo", json!({ "count": 1 })).await;
    assert_eq!(late.result()["structuredContent"], json!({ "count": 1 }));
    assert_contains(late.result()["content"][1].to_string(), "the earlier result");
    assert_contains(page_of(&eve, &id).await, "The agent collected the result");
    assert_eq!(runs(&fixture), 1);
}

#[tokio::test]
async fn a_wait_is_read_only_and_no_error_and_runs_nothing() {
    let (_stack, fixture, client, browser) = asking_with("run_on_approval = false").await;
    let tools = client.request("tools/list", json!({})).await;
    let listed = tools.result()["tools"].as_array().unwrap();
    let wait = listed.iter().find(|tool| tool["name"] == "gateway_await_approval").unwrap();
    assert_eq!(
        [&wait["annotations"]["readOnlyHint"], &wait["annotations"]["destructiveHint"]],
        [true, false]
    );

    let id = held(&client, "test_show", json!({})).await;
    let undecided = peek(&client, &id).await;
    assert_contains(undecided.content(), "has NOT been run");
    assert_eq!(undecided.result()["isError"], false);

    assert_contains(decide(&browser, &id, "approve").await.ok(), "waits for the agent to repeat");
    let approved = awaited(&client, &id).await;
    assert_contains(approved.content(), "repeat the original call");
    assert_eq!((&facts(&approved)["needs_repeat"], runs(&fixture)), (&json!(true), 0));
    for reply in join_all((0..10).map(|_| client.call("test_show", json!({})))).await {
        assert_eq!(reply.content(), "show");
    }
    assert_eq!(runs(&fixture), 1);
}

#[tokio::test]
async fn an_agent_withdraws_only_its_own_call_and_only_before_it_starts() {
    let (stack, fixture, client, browser) = asking().await;
    let cancel = async |client: &testkit::Client, id: &str| {
        client.call("gateway_cancel_approval", json!({ "approval_id": id })).await
    };
    let id = held(&client, "test_show", json!({})).await;
    let bob = stack.client(Era::Modern, "--sub bob --role admin").await;
    assert_contains(cancel(&bob, &id).await.tool_error(), "no approval with that id");
    for _ in 0..2 {
        assert_eq!(facts(&cancel(&client, &id).await)["state"], "cancelled");
    }
    decide(&browser, &id, "approve").await.refused(409);

    let again = held(&client, "test_show", json!({})).await;
    decide(&browser, &again, "approve").await.ok();
    until_page_says(&browser, &again, "It ran once").await;
    assert_contains(cancel(&client, &again).await.tool_error(), "too late");
    assert_eq!(runs(&fixture), 1);
}

#[tokio::test]
async fn a_call_id_keeps_identical_calls_apart_and_withdraws_one_whose_answer_was_lost() {
    let (_stack, _fixture, client, _) = asking().await;
    let call = async |tool: &str, arguments, id: &str| {
        let params =
            json!({ "name": tool, "arguments": arguments, "_meta": { "countersign/call_id": id } });
        facts(&client.request("tools/call", params).await).clone()
    };
    let (first, second) =
        (call("test_show", json!({}), "a").await, call("test_show", json!({}), "b").await);
    assert_ne!(first["id"], second["id"]);
    let withdrawn = call("gateway_cancel_approval", json!({ "approval_id": "a" }), "a").await;
    assert_eq!([&withdrawn["id"], &withdrawn["state"]], [&first["id"], &json!("cancelled")]);
    assert_eq!(call("test_show", json!({}), "b").await, second);
}

#[tokio::test]
async fn a_call_does_not_run_twice_when_its_rule_is_removed() {
    let (stack, fixture, client, browser) = asking().await;
    let (ran, pending) =
        (held(&client, "test_show", json!({})).await, held(&client, "test_echo", json!({})).await);
    decide(&browser, &ran, "approve").await.ok();
    until_page_says(&browser, &ran, "It ran once").await;
    stack.reconfigure(&format!("[upstreams.test]\nurl = '{}'", fixture.url())).await;
    tokio::time::sleep(Duration::from_millis(1500)).await;

    assert_eq!(facts(&client.call("test_show", json!({})).await)["id"], ran);
    client.call("test_echo", json!({})).await.result();
    decide(&browser, &pending, "approve").await.refused(409);
    assert_eq!(runs(&fixture), 2);
}

#[tokio::test]
async fn arguments_that_fail_the_schema_are_refused_before_anyone_is_asked() {
    let (_stack, _fixture, client, browser) = asking().await;
    let refused = client.call("test_echo", json!({ "count": "many" })).await;
    assert_contains(refused.tool_error(), r#"`count` is not of type "integer""#);
    assert!(facts(&refused).is_null());
    assert_contains(browser.get("/console").await.ok(), "Nothing is waiting");
    held(&client, "test_echo", json!({ "count": "3" })).await;
}

#[tokio::test]
async fn every_run_has_its_audit_row_after_a_crash() {
    let (mut stack, fixture, client, browser) = asking_with("[limits]\ncalls_per_minute = 0").await;
    let mut form = vec![("decision", "approve".to_owned())];
    for count in 0..40 {
        form.push(("id", held(&client, "test_slow", json!({ "ms": 30, "count": count })).await));
    }
    let form: Vec<_> = form.iter().map(|(name, value)| (*name, value.as_str())).collect();
    browser.post("/console/approvals", &form).await.ok();
    until("some have run", async || runs(&fixture) >= 10).await;
    stack.crash_and_restart().await;

    let client = client.at(&stack.url("/mcp"));
    let mut unknown = 0;
    for (_, id) in &form[1..] {
        unknown += usize::from(facts(&awaited(&client, id).await)["state"] == "outcome_unknown");
    }
    let mut sent: Vec<_> = fixture
        .state()
        .calls
        .iter()
        .map(|(_, body)| format!("{:.4}", body.split("count").nth(1).unwrap()))
        .collect();
    sent.sort();
    sent.dedup();
    assert_eq!(sent.len(), runs(&fixture), "none ran twice");
    assert!(runs(&fixture) >= 40 - unknown);
    let rows = stack.audit(&["--tool", "test_slow"], 120).await;
    let is_run = |row: &&serde_json::Value| {
        row["method"] == "tools/call"
            && (row["outcome"] == "ok" || row["detail"] == "the gateway stopped while it ran")
    };
    assert_eq!(rows.iter().filter(is_run).count(), 40);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn idle_waiters_on_a_large_approval_cost_next_to_nothing() {
    let (stack, _fixture, client, _) =
        asking_with("[limits]\ncalls_per_minute = 0\ncalls_in_flight = 4096").await;
    let id = held(&client, "test_echo", json!({ "text": "x".repeat(3 << 20) })).await;
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", stack.process.id())).unwrap();
        stat.rsplit(')')
            .next()
            .unwrap()
            .split(' ')
            .skip(12)
            .take(2)
            .map(|n| n.parse::<u32>().unwrap())
            .sum::<u32>()
    };
    // The waiters' first reads may take a while on a busy machine.
    let becomes_quiet = until("a second takes under a fifth of a core", async || {
        let before = ticks();
        tokio::time::sleep(Duration::from_secs(1)).await;
        ticks() - before < 20
    });
    tokio::select! {
        replies = join_all((0..200).map(|_| awaited(&client, &id))) => panic!("{:?}", replies[0]),
        () = async { tokio::time::sleep(Duration::from_secs(2)).await; becomes_quiet.await } => {}
    }
}
