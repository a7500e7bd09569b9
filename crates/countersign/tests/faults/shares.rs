//! One person tries to take all of what callers share, under the memory cap and the default limits.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use testkit::{
    Client, Era, Reply, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};
use tokio::task::JoinSet;

use crate::{PROGRAM, resources::peak_memory};

struct Scene {
    stack: Stack,
    fixture: Fixture,
    greedy: Client,
    other: Client,
}

impl Scene {
    async fn start(dialect: Dialect, more_config: &str) -> Self {
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        let fixture = Fixture::start(dialect).await;
        let config = format!("[upstreams.test]\nurl = '{}'\n{more_config}", fixture.url());
        let stack = Stack::start(PROGRAM, Sandbox::new(&[("DATABASE_URL", "")]), &config).await;
        let greedy = stack.client(Era::Legacy, "--sub greedy").await;
        let other = stack.client(Era::Modern, "--sub other").await;
        until("it works", async || other.tool_names().await.contains(&"test_echo".into())).await;
        Self { stack, fixture, greedy, other }
    }

    async fn assert_others_are_served(&self, pressure: &str) {
        for _ in 0..10 {
            self.other.call("test_echo", json!({})).await.result();
        }
        println!("\n{pressure}: peak memory {}", peak_memory(&self.stack));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_of_many_small_values_meet_a_limit_or_take_little_memory() {
    let scene = Scene::start(Dialect::Modern, "").await;
    let objects = |count: usize| format!("[{}{{}}]", r#"{"a":0},"#.repeat(count));
    let keys: Vec<_> = (0..380_000).map(|number| format!(r#""{number:x}":0"#)).collect();
    let in_strings = vec![json!({ "values": format!("[{}0]", "0,".repeat(90_000)) }); 20];
    for (queries, copies, told) in [
        (objects(510_000), 8, "limit of 100000 values"),
        (format!("{{{}}}", keys.join(",")), 8, "limit of 100000 values"),
        (json!(objects(400_000)).to_string(), 8, "field_queries"),
        (json!(in_strings).to_string(), 8, "limit of 100000 values"),
        (objects(49_000), 32, "limit of 10000 values"),
        (objects(4_900), 64, "Fix the arguments"),
    ] {
        let params = format!(
            r#"{{"name":"feedback_search_feedback","arguments":{{"field_queries":{queries}}}}}"#
        );
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        // `post` would parse the body for its headers, which a legacy client does not need.
        let send = |_| Reply::of(scene.greedy.post("").body(body.clone()));
        for reply in join_all((0..copies).map(send)).await {
            assert_contains(reply.text, told);
        }
    }
    let reply = scene.greedy.call("test_big", json!({ "values": 3_000_000 })).await;
    assert!(reply.text.len() > 12_000_000);
    scene.assert_others_are_served("JSON of many values").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn unread_replies_take_only_their_callers_share() {
    for dialect in [Dialect::Modern, Dialect::Sessions] {
        let scene = Scene::start(dialect, "").await;
        let call = json!({ "name": "test_big", "arguments": { "bytes": 15_000_000 } });
        let mut unread = JoinSet::new();
        for sent in 1..=80 {
            unread
                .spawn(scene.greedy.post(scene.greedy.message("tools/call", call.clone())).send());
            until("it has arrived", async || scene.fixture.state().calls.len() == sent).await;
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
        let large = scene.other.request("tools/call", call).await;
        assert_eq!(large.content().len(), 15_000_000);
        scene.assert_others_are_served(&format!("80 unread replies, {dialect:?}")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_open_calls_of_one_person_leave_half_free() {
    let scene = Scene::start(Dialect::Modern, "[limits]\ncalls_per_minute = 0").await;
    let mut calls = JoinSet::new();
    for _ in 0..1030 {
        let greedy = scene.greedy.clone();
        calls.spawn(async move { greedy.call("test_slow", json!({ "ms": 55_000 })).await });
    }
    for _ in 512..1030 {
        assert_contains(calls.join_next().await.unwrap().unwrap().tool_error(), "your share");
    }
    until("the rest run", async || scene.fixture.state().running == 512).await;
    scene.assert_others_are_served("1,030 open calls").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_endless_flood_on_stderr_fills_no_log() {
    let scene = Scene::start(
        Dialect::Modern,
        "[upstreams.noisy]\ncommand = ['/bin/sh', '-c', 'yes noise >&2']",
    )
    .await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let log = scene.stack.process.log();
    assert_contains(&log, "lines of output, which came too fast");
    assert!(log.len() < 200_000, "{} bytes", log.len());
    scene.assert_others_are_served(&format!("a flood on stderr, {} bytes of log", log.len())).await;
}
