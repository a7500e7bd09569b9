//! A command whose call the gateway holds for a colleague.

use serde_json::{Value, json};
use testkit::{Era, assert_contains};

use super::{EXECUTE, Harness};
use crate::approvals::decide;

const RULE: &str = "[[rules]]\ntools = 'test_echo'\ndecision = 'ask'\napprover = 'others'\n";

/// Presses Run and closes the tab. Returns the conversation, the command and the approval.
async fn run_and_leave(harness: &Harness) -> (Value, String, String) {
    let (conversation, id) = harness.propose("test_echo", json!({ "text": "same" })).await;
    let browser = &harness.browser;
    let request = browser.http.post(harness.stack.url(&format!("/console/agent{EXECUTE}")));
    let request =
        request.header("cookie", browser.cookies()).header("x-csrf-token", browser.csrf().await);
    request.json(&json!({ "commandId": id })).send().await.unwrap().error_for_status().unwrap();
    let approval = harness.approval_in(&conversation).await;
    (conversation, id, approval)
}

async fn until_status(harness: &Harness, conversation: &Value, status: &str) -> String {
    let has_status = |messages: &Value| messages[1]["commands"][0]["status"] == status;
    harness.messages_when(conversation, has_status).await.to_string()
}

#[tokio::test]
async fn the_card_waits_past_the_commands_time_limit_and_across_a_crash() {
    for rest in ["", "run_on_approval = false"] {
        let mut harness =
            Harness::start(&[("AGENT_COMMAND_TIMEOUT_SECONDS", "1")], &format!("{RULE}{rest}"))
                .await;
        let (conversation, _, approval) = run_and_leave(&harness).await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        harness.stack.crash_and_restart().await;
        harness.client = harness.stack.client(Era::Modern, "--sub ann").await;
        harness.browser = harness.stack.browser("--sub ann").await;
        assert_eq!(harness.approval_in(&conversation).await, approval);

        decide(&harness.stack.browser("--sub eve").await, &approval, "approve").await.ok();
        assert_contains(until_status(&harness, &conversation, "completed").await, "same");
        assert_eq!(harness.calls_made(), 1);
    }
}

#[tokio::test]
async fn stop_and_delete_withdraw_it_and_identical_commands_each_need_their_own() {
    let harness = Harness::start(&[], RULE).await;
    let eve = harness.stack.browser("--sub eve").await;
    let mut runs = Vec::new();
    for _ in 0..4 {
        runs.push(run_and_leave(&harness).await);
    }
    let [stopped, deleted, denied, approved] = &runs[..] else { panic!() };

    harness.post(&format!("/commands/{}/cancel", stopped.1), json!({})).await.ok();
    until_status(&harness, &stopped.0, "cancelled").await;
    harness.post(&format!("/c/{}/delete", deleted.0.as_str().unwrap()), json!({})).await.ok();
    for (_, _, approval) in [stopped, deleted] {
        decide(&eve, approval, "approve").await.refused(409);
    }
    decide(&eve, &approved.2, "approve").await.ok();
    until_status(&harness, &approved.0, "completed").await;
    assert_eq!(harness.approval_in(&denied.0).await, denied.2);
    decide(&eve, &denied.2, "deny").await.ok();
    assert_contains(until_status(&harness, &denied.0, "error").await, "Not <today>.");
    assert_eq!(harness.calls_made(), 1);
}

#[tokio::test]
async fn a_run_that_was_not_passed_on_as_an_approval_plainly_asks() {
    let harness = Harness::start(&[], &RULE.replace("others", "caller")).await;
    let (conversation, ..) = run_and_leave(&harness).await;
    let page =
        harness.browser.get(&format!("/console/agent/c/{}", conversation.as_str().unwrap())).await;
    assert_contains(page.ok(), r#"data-action="approve""#);
    assert_contains(page.ok(), "It has not run.");
}
