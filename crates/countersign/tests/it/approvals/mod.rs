//! An approved call runs once, as it was stored, and nothing else does.

mod durable;
mod previews;
mod queue;
mod quorum;
mod receipts;
mod refusals;
mod slack;
mod standing;
pub(crate) mod webhooks;

use futures::future::join_all;
use serde_json::{Value, json};
use testkit::{
    Browser, Client, Era, Events, Page, Reply, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};

use crate::{up, up_with};

pub(crate) const ASK: &str = "[[rules]]\nname = 'careful'\ntools = 'test_*'\ndecision = 'ask'\n";
pub(crate) const ASK_FEEDBACK: &str =
    "[[rules]]\ntools = 'feedback_send_feedback'\ndecision = 'ask'\n";

/// Makes a call that must be held, and gives the approval's id.
pub(crate) async fn held(client: &Client, tool: &str, arguments: Value) -> String {
    let reply = client.call(tool, arguments).await;
    let id = reply.message["result"]["_meta"]["countersign/approval"]["id"]
        .as_str()
        .unwrap_or_else(|| panic!("{reply:?}"));
    assert_contains(reply.tool_error(), &format!("/console/approvals/{id}"));
    id.to_owned()
}

pub(crate) async fn decide(browser: &Browser, id: &str, decision: &str) -> Page {
    browser
        .post(
            &format!("/console/approvals/{id}"),
            &[("decision", decision), ("reason", "Not <today>.")],
        )
        .await
}

pub(crate) async fn awaited(client: &Client, id: &str) -> Reply {
    client.call("gateway_await_approval", json!({ "approval_id": id })).await
}

pub(crate) fn runs(fixture: &Fixture) -> usize {
    fixture.state().calls.len()
}

/// The value of `countersign/approval` in a result.
fn facts(reply: &Reply) -> &Value {
    &reply.message["result"]["_meta"]["countersign/approval"]
}

/// How an approval stands, without waiting for a decision.
async fn peek(client: &Client, id: &str) -> Reply {
    client.call("gateway_await_approval", json!({ "approval_id": id, "wait_seconds": 0 })).await
}

async fn page_of(browser: &Browser, id: &str) -> String {
    browser.get(&format!("/console/approvals/{id}")).await.ok().to_owned()
}

async fn until_page_says(browser: &Browser, id: &str, words: &str) {
    until(words, async || page_of(browser, id).await.contains(words)).await;
}

async fn asking() -> (Stack, Fixture, Client, Browser) {
    asking_with("").await
}

/// `rest` continues the rule that holds every tool of the fixture.
async fn asking_with(rest: &str) -> (Stack, Fixture, Client, Browser) {
    let (stack, fixture) = up_with(Dialect::Modern, &format!("{ASK}{rest}")).await;
    let (client, browser) =
        (stack.client(Era::Modern, "--sub ann").await, stack.browser("--sub ann").await);
    (stack, fixture, client, browser)
}

#[tokio::test]
async fn a_held_call_runs_once_when_approved_and_is_shared_for_a_minute() {
    let (stack, fixture, _, browser) = asking().await;
    for (done, client) in stack.clients("--sub ann").await.iter().enumerate() {
        assert!(client.tool_names().await.contains(&"gateway_await_approval".into()));
        let arguments = json!({ "count": done, "text": "north", "big": 9_007_199_254_740_993_u64 });
        let id = held(client, "test_simple_text", arguments.clone()).await;
        let respelt = json!({ "text": "north", "toolCallId": "7", "big": 9_007_199_254_740_993_u64, "count": done });
        assert_eq!(held(&client.at(&stack.url("/mcp/test")), "simple_text", respelt).await, id);
        let impatient = client
            .call("gateway_await_approval", json!({ "approval_id": id, "wait_seconds": "0" }))
            .await;
        assert_contains(impatient.content(), "is pending");
        assert_eq!(runs(&fixture), done);

        let (reply, _) = tokio::join!(awaited(client, &id), decide(&browser, &id, "approve"));
        assert_eq!(reply.content(), "simple_text");
        assert_contains(&fixture.state().calls[done].1, &arguments.to_string());
        let repeated = client.call("test_simple_text", arguments.clone()).await;
        assert_eq!(repeated.content(), "simple_text");
        assert_contains(repeated.result()["content"][1].to_string(), "the earlier result");
        assert_eq!([&facts(&reply)["replayed"], &facts(&repeated)["replayed"]], [false, true]);
        assert_ne!(held(client, "test_simple_text", json!({ "count": 9 })).await, id);

        stack
            .sandbox
            .storage
            .execute("gateway", "UPDATE approvals SET ended_at = ended_at - 60000")
            .await;
        assert_ne!(held(client, "test_simple_text", arguments).await, id);
        assert_eq!(awaited(client, &id).await.content(), "simple_text", "the result is kept");
        assert_eq!(runs(&fixture), done + 1);

        let rows = stack.audit(&["--request-id", &id], 8).await;
        let count = |method: &str, outcome: &str| {
            rows.iter().filter(|row| row["method"] == method && row["outcome"] == outcome).count()
        };
        let counts = [
            count("tools/call", "approval_pending"),
            count("approval/approve", "ok"),
            count("tools/call", "ok"),
            count("tools/call", "replayed"),
        ];
        assert_eq!(counts, [3, 1, 1, 3], "{rows:#?}");
    }
    let explained = stack.run(&["explain", "--sub", "ann", "test_echo"]).await.stdout;
    assert_eq!(
        explained.trim(),
        "ask: a rule (careful) holds `test_echo` for the approval of the caller"
    );
}

#[tokio::test]
async fn a_denial_is_told_with_its_reason_and_silence_expires() {
    let (stack, fixture, client, browser) = asking_with("run_on_approval = false").await;
    let id = held(&client, "test_echo", json!({})).await;
    assert_contains(decide(&browser, &id, "deny").await.ok(), "Not &lt;today&gt;.");
    assert_contains(decide(&browser, &id, "approve").await.refused(409), "already been decided");
    assert_contains(
        client.call("test_echo", json!({})).await.tool_error(),
        "The reason given: Not <today>.",
    );
    assert_contains(awaited(&client, &id).await.tool_error(), "was denied by ann");

    let (ignored, unused) =
        (held(&client, "test_echo", json!({})).await, held(&client, "test_show", json!({})).await);
    decide(&browser, &unused, "approve").await.ok();
    stack
        .sandbox
        .storage
        .execute("gateway", "UPDATE approvals SET deadline = deadline - 900000")
        .await;
    decide(&browser, &ignored, "approve").await.refused(409);
    for id in [ignored, unused] {
        assert_contains(awaited(&client, &id).await.tool_error(), "has expired");
    }
    assert_eq!(runs(&fixture), 0);
}

#[tokio::test]
async fn fifty_racing_approvals_and_redemptions_over_two_gateways_run_the_call_once() {
    let (stack, fixture, client, browser) = asking().await;
    let (_replica, origin) = stack.replica().await;
    let origins = [stack.origin.clone(), origin];
    let clients = origins.clone().map(|origin| client.at(&format!("{origin}/mcp")));
    let arguments = json!({ "ms": 300 });
    let ids =
        join_all((0..50).map(|turn| held(&clients[turn % 2], "test_slow", arguments.clone())))
            .await;
    assert!(ids.iter().all(|id| *id == ids[0]));

    let (id, csrf) = (&ids[0], browser.csrf().await);
    let racers = (0..50).map(async |turn: usize| {
        let form = [("decision", "approve"), ("csrf", &csrf)];
        browser
            .send(
                browser
                    .http
                    .post(format!("{}/console/approvals/{id}", origins[turn % 2]))
                    .form(&form),
            )
            .await
            .ok();
        clients[turn / 2 % 2].call("test_slow", arguments.clone()).await
    });
    let waiters = join_all((0..50).map(|turn| awaited(&clients[turn % 2], id)));
    let (repeats, waits) = tokio::join!(join_all(racers), waiters);
    assert!(repeats.iter().chain(&waits).all(|reply| reply.content() == "Done."));
    assert_eq!(runs(&fixture), 1);
    let rows = stack.audit(&["--request-id", id], 152).await;
    assert_eq!(
        rows.iter().filter(|row| row["outcome"] == "ok").count(),
        2,
        "one decision and one run"
    );
}

#[tokio::test]
async fn a_run_outlives_its_client_and_a_stop_but_a_crash_leaves_its_outcome_unknown() {
    let (mut stack, fixture, client, browser) = asking().await;
    let start = async |client: &Client, ms: u32| {
        let id = held(client, "test_slow", json!({ "ms": ms, "beats": 1 })).await;
        let approve = format!("{}/console/approvals/{id}", client.url.trim_end_matches("/mcp"));
        let page = browser.get(&approve).await;
        let form =
            [("decision", "approve"), ("csrf", &page.between(r#"name="csrf" value=""#, "\""))];
        let approving = async {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            browser.send(browser.http.post(approve).form(&form)).await.ok();
        };
        let params = json!({ "name": "gateway_await_approval", "arguments": { "approval_id": id }, "_meta": { "progressToken": "p" } });
        let waiting = Events::open(client.post(client.message("tools/call", params)));
        let (mut events, ()) = tokio::join!(waiting, approving);
        assert_eq!(events.next().await.unwrap()["params"]["progressToken"], "p");
        id
    };

    // Longer than a run's lease, which must be renewed.
    let dropped = start(&client, 9000).await;
    assert!(stack.process.terminate().await.success());
    (stack.process, stack.origin) = stack.replica().await;
    let client = client.at(&stack.url("/mcp"));
    assert_eq!(awaited(&client, &dropped).await.content(), "Done.");

    let killed = start(&client, 50_000).await;
    stack.crash_and_restart().await;
    let client = client.at(&stack.url("/mcp"));
    assert_contains(awaited(&client, &killed).await.tool_error(), "outcome unknown");
    assert_contains(
        client.call("test_slow", json!({ "ms": 50_000, "beats": 1 })).await.tool_error(),
        "outcome unknown",
    );
    assert_eq!(runs(&fixture), 2);
}

#[tokio::test]
async fn a_gateway_that_stops_waits_for_a_run_but_not_for_a_decision() {
    let (mut stack, fixture, client, browser) = asking().await;
    let undecided = held(&client, "test_show", json!({})).await;
    let running = held(&client, "test_slow", json!({ "ms": 9000, "beats": 1 })).await;
    decide(&browser, &running, "approve").await.ok();
    // Each stream opens after five silent seconds.
    let waits = [&running, &running, &undecided].map(|id| {
        let params =
            json!({ "name": "gateway_await_approval", "arguments": { "approval_id": id } });
        Events::open(client.post(client.message("tools/call", params)))
    });
    let waits = join_all(waits).await;

    assert!(stack.process.terminate().await.success());
    for (mut events, expected) in waits.into_iter().zip(["Done.", "Done.", "is pending"]) {
        assert_contains(events.next().await.unwrap()["result"].to_string(), expected);
    }
    assert_eq!(runs(&fixture), 1);
}

#[tokio::test]
async fn a_call_that_was_not_taken_keeps_its_approval_and_one_that_was_lost_does_not() {
    let (_stack, fixture, client, browser) = asking().await;
    let (refused, lost) = (
        held(&client, "test_show", json!({})).await,
        held(&client, "test_vanish", json!({})).await,
    );
    fixture.state().failures.insert("tools/call", (429, "Later."));
    decide(&browser, &refused, "approve").await.ok();
    assert_contains(peek(&client, &refused).await.content(), "The approval still holds");
    assert_contains(page_of(&browser, &refused).await, "HTTP 429");
    fixture.state().failures.clear();
    assert_eq!(awaited(&client, &refused).await.content(), "show");

    let cut_off = held(&client, "test_echo", json!({ "text": "\u{200b}".repeat(20_000) })).await;
    fixture.state().failures.insert("tools/call", (408, "A proxy gave up."));
    assert_contains(decide(&browser, &cut_off, "approve").await.ok(), &"\\u200b".repeat(20_000));
    assert_contains(awaited(&client, &cut_off).await.tool_error(), "outcome unknown");
    fixture.state().failures.clear();

    let before = runs(&fixture);
    decide(&browser, &lost, "approve").await.ok();
    for _ in 0..2 {
        assert_contains(awaited(&client, &lost).await.tool_error(), "outcome unknown");
    }
    assert_eq!(runs(&fixture), before + 1);
}

#[tokio::test]
async fn a_modern_client_is_asked_to_show_the_link_and_its_state_opens_no_other_call() {
    let (stack, fixture, client, browser) = asking().await;
    let form_only = client.declaring(json!({ "elicitation": { "form": {} } })).await;
    let id = held(&form_only, "test_echo", json!({ "count": 1 })).await;
    let client = client.declaring(json!({ "elicitation": { "url": {} } })).await;
    let asked = client.call("test_echo", json!({ "count": 1 })).await.result().clone();
    assert_eq!(
        asked["inputRequests"]["approval"]["params"]["url"],
        stack.url(&format!("/console/approvals/{id}"))
    );

    let answer = async |client: &Client, count: u8, action: &str| {
        let responses = json!({ "approval": { "action": action } });
        let params = json!({ "name": "test_echo", "arguments": { "count": count }, "requestState": asked["requestState"], "inputResponses": responses });
        client.request("tools/call", params).await
    };
    assert_contains(answer(&client, 1, "decline").await.tool_error(), "is pending");
    assert_contains(
        answer(&client, 2, "accept").await.tool_error(),
        "not for this caller, tool and arguments",
    );
    assert_contains(
        answer(&stack.client(Era::Modern, "--sub bob").await, 1, "accept").await.tool_error(),
        "not for this caller",
    );
    assert_eq!(runs(&fixture), 0);
    decide(&browser, &id, "approve").await.ok();
    assert_eq!(answer(&client, 1, "accept").await.structured(), json!({ "count": 1 }));
    assert!(!fixture.state().calls[0].1.contains("requestState"));
}

#[tokio::test]
async fn a_legacy_client_is_asked_on_its_stream_and_its_accept_is_no_approval() {
    let (stack, fixture, _, browser) = asking().await;
    let client = stack
        .client(Era::Legacy, "--sub ann")
        .await
        .declaring(json!({ "elicitation": { "url": {} } }))
        .await;
    let ask = async |action: &str| {
        let mut events =
            Events::open(client.post(client.message("tools/call", json!({ "name": "test_show" }))))
                .await;
        let question = events.next().await.unwrap();
        client
            .send(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": action } }))
            .await;
        (events, question["params"]["elicitationId"].as_str().unwrap().to_owned())
    };
    assert_contains(ask("decline").await.0.next().await.unwrap().to_string(), "is pending");
    let (mut events, id) = ask("accept").await;
    assert_contains(browser.get("/console").await.ok(), &id);
    assert_eq!(runs(&fixture), 0);
    decide(&browser, &id, "approve").await.ok();
    assert_eq!(events.next().await.unwrap()["method"], "notifications/elicitation/complete");
    assert_eq!(events.next().await.unwrap()["result"]["content"][0]["text"], "show");
}

#[tokio::test]
async fn a_webhook_hears_once_of_each_new_approval_and_their_number_is_limited() {
    let heard = std::sync::Arc::new(std::sync::Mutex::new(Vec::<Value>::new()));
    let log = heard.clone();
    let hook = axum::routing::post(async move |axum::Json(message)| {
        log.lock().unwrap().push(message);
        let is_first = log.lock().unwrap().len() == 1;
        axum::http::StatusCode::from_u16(if is_first { 500 } else { 200 }).unwrap()
    });
    let server = testkit::LocalServer::start(axum::Router::new().route("/hook", hook)).await;
    let stack = up(&format!(
        "approvals.webhook_url = '{}'\nlimits.open_approvals = 1\n{ASK_FEEDBACK}",
        server.url("/hook")
    ))
    .await;
    let client = stack.client(Era::Modern, "--sub ann --claim name=<!channel>").await;
    let id = held(&client, "feedback_send_feedback", json!({ "feedback": "Private." })).await;
    held(&client, "feedback_send_feedback", json!({ "feedback": "Private." })).await;
    let another = client.call("feedback_send_feedback", json!({ "feedback": "More." })).await;
    assert_contains(another.tool_error(), "limit of 1 open approvals");

    until("the failed post is repeated", async || heard.lock().unwrap().len() == 2).await;
    let text = format!(
        "&lt;!channel&gt; asks to run feedback_send_feedback. It needs the approval of &lt;!channel&gt;.\n{}/console/approvals/{id}",
        stack.origin
    );
    assert_eq!(
        heard.lock().unwrap()[1],
        json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
    );
}
