//! Whatever callers share, one of them cannot take it all.

use serde_json::json;
use testkit::{Era, assert_contains, fixture::Dialect, until};
use tokio::task::JoinSet;

use crate::up_with;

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
