//! Every no reaches the agent, with its reason.

use serde_json::json;
use testkit::{Browser, Page, assert_contains};

use super::{asking, asking_with, awaited, decide, held, page_of, runs, until_page_says};

async fn refuse(browser: &Browser, id: &str, reason: &str) -> Page {
    browser
        .post(&format!("/console/approvals/{id}"), &[("decision", "deny"), ("reason", reason)])
        .await
}

#[tokio::test]
async fn a_withdrawal_is_told_to_a_repeat_and_a_waiter_and_shown_with_the_next_request() {
    let (stack, fixture, client, _) =
        asking_with("approver = 'others'\nrun_on_approval = false").await;
    let (eve, fay) = (stack.browser("--sub eve").await, stack.browser("--sub fay").await);
    let id = held(&client, "test_show", json!({})).await;
    decide(&eve, &id, "approve").await.ok();
    refuse(&fay, &id, "Fraud, do not refund").await.ok();
    for reply in [client.call("test_show", json!({})).await, awaited(&client, &id).await] {
        assert_contains(reply.tool_error(), "fay withdrew it");
        assert_contains(
            reply.tool_error(),
            "Do not ask again unless they say so. The reason given: Fraud, do not refund",
        );
    }

    let again = held(&client, "test_show", json!({})).await;
    assert_ne!(again, id);
    assert_contains(page_of(&eve, &again).await, "Fraud, do not refund");
    assert_contains(eve.get("/console").await.ok(), "Refused before");
    assert_eq!(runs(&fixture), 0);
}

#[tokio::test]
async fn a_no_after_the_run_is_told_that_the_call_has_run() {
    let (stack, _fixture, client, _) = asking_with("approver = 'others'").await;
    let (eve, fay) = (stack.browser("--sub eve").await, stack.browser("--sub fay").await);
    let id = held(&client, "test_show", json!({})).await;
    decide(&eve, &id, "approve").await.ok();
    until_page_says(&fay, &id, "It ran once").await;
    assert_contains(refuse(&fay, &id, "Wait!").await.refused(409), "The call has already run");
}

#[tokio::test]
async fn a_denial_is_told_first_even_after_the_expiry_time() {
    let (stack, _fixture, client, browser) = asking().await;
    let id = held(&client, "test_show", json!({})).await;
    refuse(&browser, &id, "No.").await.ok();
    let a_day_ago =
        "UPDATE approvals SET deadline = deadline - 86400000, ended_at = ended_at - 86400000";
    stack.sandbox.storage.execute("gateway", a_day_ago).await;
    assert_contains(client.call("test_show", json!({})).await.tool_error(), "was denied by ann");
    assert_ne!(held(&client, "test_show", json!({})).await, id);
}

#[tokio::test]
async fn an_expiry_that_was_reported_stays_when_the_clock_goes_back() {
    let (stack, fixture, client, browser) = asking().await;
    let id = held(&client, "test_show", json!({})).await;
    let storage = &stack.sandbox.storage;
    storage.execute("gateway", "UPDATE approvals SET deadline = deadline - 900000").await;
    assert_contains(awaited(&client, &id).await.tool_error(), "has expired");
    storage.execute("gateway", "UPDATE approvals SET deadline = deadline + 900000").await;
    assert_contains(decide(&browser, &id, "approve").await.refused(409), "It has expired");
    assert_eq!(runs(&fixture), 0);
}
