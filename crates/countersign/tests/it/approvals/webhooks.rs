//! Notices to `webhook_url` and to `[[webhooks]]`. `just test-browser` checks signatures with the
//! reference library.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::{Value, json};
use testkit::{Era, LocalServer, assert_contains, until};

use super::{asking_with, awaited, decide, held};

#[derive(Default)]
pub(crate) struct Inbox {
    /// Each post that was taken, with its `webhook-id`.
    pub(crate) posts: Vec<(String, Value)>,
    refused_ids: Vec<String>,
    is_down: bool,
    /// A post that has this text gets a 500.
    pub(crate) poison: Option<&'static str>,
    /// The time that must pass between two posts.
    pace: Duration,
    last: Option<Instant>,
}

pub(crate) async fn receiver(inbox: Inbox) -> (LocalServer, Arc<Mutex<Inbox>>) {
    let inbox = Arc::new(Mutex::new(inbox));
    let shared = Arc::clone(&inbox);
    let hook = post(async move |headers: HeaderMap, Json(body): Json<Value>| {
        let mut inbox = shared.lock().unwrap();
        let id = headers.get("webhook-id").map_or("", |id| id.to_str().unwrap()).to_owned();
        if inbox.is_down || inbox.last.is_some_and(|last| last.elapsed() < inbox.pace) {
            inbox.refused_ids.push(id);
            return Ok((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]));
        }
        if inbox.poison.is_some_and(|poison| body.to_string().contains(poison)) {
            return Err(StatusCode::INTERNAL_SERVER_ERROR);
        }
        inbox.last = Some(Instant::now());
        inbox.posts.push((id, body));
        Ok((StatusCode::OK, [("retry-after", "0")]))
    });
    (LocalServer::start(Router::new().route("/hook", hook)).await, inbox)
}

pub(crate) fn signed(server: &LocalServer, rest: &str) -> String {
    format!(
        "[[webhooks]]\nurl = '{}'\nsecret = 'whsec_{}'\n{rest}\n",
        server.url("/hook"),
        "A".repeat(32)
    )
}

/// The types of the events about one approval, in order.
fn types(inbox: &Mutex<Inbox>, id: &str) -> Vec<String> {
    let inbox = inbox.lock().unwrap();
    let own = inbox.posts.iter().filter(|(_, event)| event["data"]["id"] == id);
    own.map(|(_, event)| event["type"].as_str().unwrap().replace("approval.", "")).collect()
}

#[tokio::test]
async fn each_change_of_state_is_an_event_that_outlasts_an_outage_and_a_crash() {
    let ((all, inbox), (some, ends)) = (
        receiver(Inbox { is_down: true, ..Inbox::default() }).await,
        receiver(Inbox::default()).await,
    );
    let hooks = signed(&all, "") + &signed(&some, "events = 'approval.c*'");
    let (mut stack, _fixture, client, browser) = asking_with(&hooks).await;
    let ran = held(&client, "test_echo", json!({ "text": "private" })).await;
    let denied = held(&client, "test_show", json!({})).await;
    let blocked = held(&stack.client(Era::Modern, "--sub bob").await, "test_show", json!({})).await;
    decide(&browser, &ran, "approve").await.ok();
    decide(&browser, &denied, "deny").await.ok();
    awaited(&client, &ran).await.result();
    until("a post is refused", async || !inbox.lock().unwrap().refused_ids.is_empty()).await;
    stack.process.kill().await;
    stack.run(&["person", "block", "--sub", "bob"]).await.ok();
    inbox.lock().unwrap().is_down = false;
    let _replica = stack.replica().await;

    until("all arrive", async || inbox.lock().unwrap().posts.len() == 8).await;
    assert_eq!(types(&inbox, &ran), ["pending", "approved", "running", "completed"]);
    assert_eq!(types(&inbox, &denied), ["pending", "denied"]);
    assert_eq!(types(&inbox, &blocked), ["pending", "cancelled"]);
    until("the ends arrive", async || {
        types(&ends, &blocked) == ["cancelled"] && !types(&ends, &ran).is_empty()
    })
    .await;
    assert!(types(&ends, &denied).is_empty());

    let receipt = {
        let inbox = inbox.lock().unwrap();
        assert!(
            inbox.posts.iter().any(|(id, _)| *id == inbox.refused_ids[0]),
            "a retry keeps its id"
        );
        assert!(!json!(inbox.posts).to_string().contains("private"));
        inbox.posts.last().unwrap().1["data"]["receipt"].as_str().unwrap().to_owned()
    };
    stack.sandbox.write("receipt", receipt);
    stack.run(&["approvals", "verify", "receipt"]).await.ok();
}

#[tokio::test]
async fn a_reminder_comes_once_before_the_end() {
    let (server, inbox) = receiver(Inbox::default()).await;
    let (_stack, _fixture, client, _) =
        asking_with(&format!("expiry_seconds = 12\n{}", signed(&server, ""))).await;
    let id = held(&client, "test_show", json!({})).await;
    until("it has expired", async || {
        types(&inbox, &id).last().is_some_and(|last| last == "expired")
    })
    .await;
    assert_eq!(types(&inbox, &id), ["pending", "reminder", "expired"]);
}

#[tokio::test]
async fn a_burst_becomes_a_digest_in_which_nobody_is_lost_and_a_decision_is_told() {
    let (server, inbox) =
        receiver(Inbox { pace: Duration::from_secs(1), ..Inbox::default() }).await;
    let rest = format!(
        "[approvals]\nwebhook_url = '{}'\n[limits]\ncalls_per_minute = 0",
        server.url("/hook")
    );
    let (stack, _fixture, client, _) = asking_with(&rest).await;
    let (bob, browser) =
        (stack.client(Era::Modern, "--sub bob").await, stack.browser("--sub bob").await);
    futures::future::join_all(
        (0..99).map(|count| held(&client, "test_echo", json!({ "count": count }))),
    )
    .await;
    let id = held(&bob, "test_show", json!({})).await;

    let all_text = || {
        let inbox = inbox.lock().unwrap();
        inbox
            .posts
            .iter()
            .map(|(_, post)| post["text"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    };
    let announced = || {
        let count = |line: &str| match line.split_once(" calls of") {
            Some((count, _)) => count.parse().unwrap(),
            None => usize::from(line.contains("asks to run")),
        };
        all_text().lines().map(count).sum::<usize>()
    };
    until("all are announced", async || announced() == 100).await;
    assert_contains(all_text(), &id);
    assert!(inbox.lock().unwrap().posts.len() < 20);
    decide(&browser, &id, "deny").await.ok();
    until("the no is told", async || all_text().contains("bob said no to bob's call of test_show"))
        .await;
}

#[tokio::test]
async fn an_event_that_keeps_failing_holds_up_only_its_own_approval() {
    let (server, inbox) = receiver(Inbox { poison: Some("test_show"), ..Inbox::default() }).await;
    let (_stack, _fixture, client, browser) = asking_with(&signed(&server, "")).await;
    let failing = held(&client, "test_show", json!({})).await;
    decide(&browser, &failing, "deny").await.ok();
    let other = held(&client, "test_echo", json!({})).await;
    until("the other arrives", async || types(&inbox, &other) == ["pending"]).await;
    inbox.lock().unwrap().poison = None;
    until("both arrive in order", async || types(&inbox, &failing) == ["pending", "denied"]).await;
    assert_eq!(inbox.lock().unwrap().posts[1].1["data"]["state"], "pending");
}
