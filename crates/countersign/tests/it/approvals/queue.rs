//! The list of approvals, as HTML. `just test-browser` uses it in Chromium.

use serde_json::json;
use testkit::{Era, assert_contains};

use super::{asking, asking_with, awaited, decide, held, page_of, runs, until_page_says};
use crate::up;

#[tokio::test]
async fn counts_are_true_and_every_call_is_on_some_page() {
    let limits = "[limits]\ncalls_per_minute = 0\nopen_approvals = 300";
    let (stack, _fixture, client, _) = asking_with(limits).await;
    for count in 0..201 {
        held(&client, "test_echo", json!({ "count": count })).await;
    }
    let (own, admin) =
        (stack.client(Era::Modern, "--sub op").await, stack.browser("--sub op --role admin").await);
    let newest = held(&own, "test_show", json!({})).await;
    let first = admin.get("/console").await.html;
    for words in [
        "(1) Approvals",
        "Waiting for you (1)",
        "Waiting for someone else (201)",
        "Page 1 of 5",
        &newest,
    ] {
        assert_contains(&first, words);
    }
    assert_contains(admin.get("/console/approvals?page=99").await.ok(), "<dd><bdi>200</bdi></dd>");
    let filtered = admin.get("/console/approvals?person=ann&tool=test_echo").await.html;
    assert!(!filtered.contains(&newest) && filtered.contains("50 of 201"));
}

#[tokio::test]
async fn several_are_decided_at_once_but_only_those_named_and_permitted() {
    let (stack, fixture, client, browser) = asking_with("summary = 'Say {text}'").await;
    let mut ids = Vec::new();
    for text in ["Zoë", "two", "three", "four"] {
        ids.push(held(&client, "test_echo", json!({ "text": text })).await);
    }
    let others = held(&stack.client(Era::Modern, "--sub bob").await, "test_show", json!({})).await;
    assert_contains(browser.get("/console").await.ok(), "Say Zoë");
    decide(&browser, &ids[2], "deny").await.ok();

    let form = [
        ("decision", "approve"),
        ("id", &ids[0]),
        ("id", &ids[1]),
        ("id", &ids[2]),
        ("id", &others),
    ];
    let page = browser.post("/console/approvals", &form).await.html;
    for words in ["You approved 2 calls.", "too late for 2 calls", "Waiting for you (1)"] {
        assert_contains(&page, words);
    }
    awaited(&client, &ids[1]).await.result();
    assert_contains(&fixture.state().calls[0].1, "Zoë");
    assert_eq!(runs(&fixture), 2);
    assert_contains(
        page_of(&browser, &ids[0]).await,
        &format!(r#"href="/console/approvals/{}" data-key="n""#, ids[3]),
    );
    browser.post("/console/approvals", &[("decision", "approve")]).await.refused(400);
}

#[tokio::test]
async fn a_failure_is_shown_as_one_and_a_colleagues_decision_stays_in_recent() {
    let (stack, _fixture, client, _) = asking_with("approver = 'others'").await;
    let (eve, fay) = (stack.browser("--sub eve").await, stack.browser("--sub fay").await);
    let id = held(&client, "test_error_handling", json!({ "order": "A-17" })).await;
    assert!(!decide(&eve, &id, "approve").await.ok().contains("Run <code>"));
    until_page_says(&eve, &id, r#"<span class="badge bad">Failed</span>"#).await;
    let recent = fay.get("/console").await.between("<h2>Recent</h2>", "</table>");
    for words in [&id, "order: A-17", "eve", "Failed"] {
        assert_contains(&recent, words);
    }
    assert!(!eve.get("/console").await.html.contains("agent to go on"));
}

#[tokio::test]
async fn each_client_is_named_and_long_arguments_keep_their_fields() {
    let (_stack, _fixture, client, browser) = asking().await;
    let arguments = json!({ "count": 7, "text": "line\n".repeat(10_000) });
    let id = held(&client, "test_echo", arguments.clone()).await;
    let mut message =
        client.message("tools/call", json!({ "name": "test_echo", "arguments": arguments }));
    message["params"]["_meta"]["io.modelcontextprotocol/clientInfo"] =
        json!({ "name": "Second", "version": "1" });
    assert_contains(client.send(message).await.tool_error(), &id);
    let page = page_of(&browser, &id).await;
    for words in ["; Second (unverified)", "<dt>count</dt>", ">line\nline\n"] {
        assert_contains(&page, words);
    }
    let page =
        browser.post("/console/approvals", &[("decision", "approve"), ("id", &id)]).await.html;
    for words in ["shows only part of 1 call", "Shortened", "Waiting for you (1)"] {
        assert_contains(&page, words);
    }
}

#[tokio::test]
async fn the_empty_page_makes_a_real_and_harmless_held_call() {
    let stack = up("").await;
    assert_contains(stack.process.log(), "Try an approval");
    let browser = stack.browser("--sub me").await;
    testkit::until("the button is there", async || {
        browser.get("/console").await.ok().contains("Try an approval")
    })
    .await;
    let page = browser.post("/console/approvals/example", &[]).await;
    let id = page.url.path().rsplit('/').next().unwrap();
    decide(&browser, id, "approve").await.ok();
    until_page_says(&browser, id, "Completed").await;
    let run = stack.audit(&["--request-id", id, "--outcome", "ok"], 2).await;
    assert_eq!(
        [&run[1]["method"], &run[1]["tool"]],
        ["tools/call", "feedback_get_feedback_summary"]
    );
}
