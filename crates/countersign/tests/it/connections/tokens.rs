//! Refreshing: once for everyone, and never at the cost of a connection that could still work.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use testkit::{assert_contains, fixture::Dialect, hosted::HostedServer, until};

use super::{Person, assert_no_secret, link_in, up_hosted, up_keyed};

/// So that only calls use a token.
const QUIET: &str =
    "refresh_seconds = 3600\n[limits]\ncalls_per_minute = 0\ncalls_in_flight = 1000\n";

#[tokio::test]
async fn fifty_racing_calls_over_two_gateways_make_one_refresh() {
    for has_expired in [true, false] {
        let (stack, hosted) = up_hosted(Dialect::Stateless, QUIET).await;
        let (_replica, origin) = stack.replica().await;
        hosted.state().token_seconds = if has_expired { 4 } else { 3600 };
        let ann = Person::connected(&stack, &hosted, "ann").await;
        hosted.state().token_seconds = 3600;
        let agents = [ann.agent.clone(), ann.agent.at(&format!("{origin}/mcp"))];
        hosted.state().delay = Duration::from_millis(300);
        if has_expired {
            tokio::time::sleep(Duration::from_secs(4)).await;
        } else {
            hosted.end_access_tokens();
        }

        let calls = agents.iter().cycle().take(50).map(|agent| agent.call("notes_echo", json!({})));
        for reply in join_all(calls).await {
            reply.result();
        }
        assert_eq!(hosted.state().refreshes, 1);
        assert_eq!(hosted.callers().len(), 50);
        assert_eq!(hosted.live_accounts(), ["ann"]);
    }
}

#[tokio::test]
async fn a_refresh_works_after_a_restart_and_outlasts_a_caller_who_leaves() {
    let (mut stack, hosted) = up_hosted(Dialect::Stateless, QUIET).await;
    let mut ann = Person::connected(&stack, &hosted, "ann").await;
    stack.crash_and_restart().await;
    ann.agent = ann.agent.at(&stack.url("/mcp"));
    stack.process.wait_for(r#"the server is up namespace="notes""#).await;

    hosted.end_access_tokens();
    hosted.state().delay = Duration::from_secs(1);
    tokio::select! {
        reply = ann.call() => panic!("{reply:?}"),
        () = until("it refreshes", async || hosted.state().refreshes == 1) => {}
    }
    ann.call().await.result();
    assert_eq!(hosted.state().refreshes, 1);
}

#[tokio::test]
async fn only_a_refusal_ends_a_connection() {
    let (stack, hosted) = up_hosted(Dialect::Stateless, QUIET).await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    for outage in [
        (503, json!({ "error": "invalid_grant" })),
        (429, json!({})),
        (403, json!("Blocked by a firewall")),
        (400, json!({ "error": "temporarily_unavailable" })),
        (200, json!({ "ok": true })),
    ] {
        hosted.end_access_tokens();
        hosted.state().outage = Some(outage);
        let reply = ann.call().await;
        assert_contains(reply.tool_error(), "is unavailable. Nothing was run");
        hosted.state().outage = None;
        ann.recover().await;
    }
    for outage in [
        (400, json!({ "error": "access_denied" })),
        (401, json!("")),
        (200, json!({ "error": "account_inactive" })),
    ] {
        hosted.end_access_tokens();
        hosted.state().outage = Some(outage);
        link_in(&ann.call().await);
        hosted.state().outage = None;
        ann.recover().await;
    }

    hosted.state().grants[0].is_revoked = true;
    link_in(&ann.call().await);
    assert_contains(ann.browser.get("/console/connections").await.ok(), "Not connected");
    assert_contains(stack.process.log(), "Invalid refresh token: [redacted]");

    // GitHub's way of refusing.
    ann.connect(&hosted).await.ok();
    hosted.end_access_tokens();
    hosted.state().outage = Some((200, json!({ "error": "bad_refresh_token" })));
    link_in(&ann.call().await);
    assert_no_secret(&hosted, &stack.process.log());
}

#[tokio::test]
async fn a_401_refreshes_once_and_the_connection_stays() {
    let (stack, hosted) = up_hosted(Dialect::Stateless, QUIET).await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    stack.process.wait_for(r#"the server is up namespace="notes""#).await;
    hosted.state().refuses_tokens = true;
    let reply = ann.call().await;
    link_in(&reply);
    assert_contains(reply.tool_error(), "refuses the connected account");
    assert_eq!(hosted.state().refreshes, 1);
    hosted.state().refuses_tokens = false;
    ann.call().await.result();
}

#[tokio::test]
async fn a_token_that_cannot_be_refreshed_outlasts_a_401_until_it_has_expired() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    hosted.state().gives_refresh_tokens = false;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    hosted.state().refuses_tokens = true;
    link_in(&ann.call().await);
    hosted.state().refuses_tokens = false;
    ann.call().await.result();

    hosted.state().token_seconds = 1;
    ann.connect(&hosted).await.ok();
    tokio::time::sleep(Duration::from_secs(1)).await;
    link_in(&ann.call().await);
    assert_contains(ann.browser.get("/console/connections").await.ok(), "Not connected");
}

#[tokio::test]
async fn a_failed_refresh_is_not_repeated_before_its_retry_after() {
    let (stack, hosted) = up_hosted(Dialect::Stateless, QUIET).await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    stack.process.wait_for(r#"the server is up namespace="notes""#).await;
    hosted.end_access_tokens();
    hosted.state().outage = Some((429, json!({})));
    let started = std::time::Instant::now();
    ann.call().await.tool_error();
    hosted.state().outage = None;
    ann.recover().await;
    assert!(started.elapsed() >= Duration::from_secs(3));
    assert_eq!(hosted.state().refreshes, 2);
}

#[tokio::test]
async fn a_call_that_is_answered_with_404_is_not_sent_again() {
    for dialect in [Dialect::Modern, Dialect::Stateless, Dialect::Sessions] {
        let (stack, hosted) = up_hosted(dialect, "").await;
        let ann = Person::connected(&stack, &hosted, "ann").await;
        hosted.state().relays_404 = true;
        ann.call().await.tool_error();
        assert_eq!(hosted.callers(), ["ann"]);
    }
}

#[tokio::test]
async fn tokens_never_go_to_another_server_under_the_same_name() {
    let (first, second) =
        (HostedServer::start(Dialect::Modern).await, HostedServer::start(Dialect::Modern).await);
    let stack = up_keyed(&first.table("")).await;
    let ann = Person::connected(&stack, &first, "ann").await;
    stack.reconfigure(&second.table("")).await;
    link_in(&ann.call().await);
    assert_eq!((second.fixture.state().requests, second.state().refreshes), (0, 0));
    assert_contains(ann.browser.get("/console/connections").await.ok(), "No longer used");

    ann.connect(&second).await.ok();
    ann.call().await.result();
    until("the old tokens are revoked", async || first.live_accounts().is_empty()).await;
}
