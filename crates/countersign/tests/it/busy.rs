//! A server that is slow, busy or rate-limited is not dead.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{
    Client, Era, Reply, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};
use tokio::time::sleep;

use crate::{stdio_table, up, up_with};

/// Longer than the gateway waits for a list from a server that has no calls.
const LONG_CALL_SECONDS: u64 = 14;

async fn add(client: &Client, item: &str) -> Value {
    let reply = client.call("test_cart", json!({ "item": item })).await;
    assert_eq!(reply.result()["content"], json!([]), "no notice");
    reply.structured()["cart"].take()
}

async fn ann_and_ben(stack: &Stack) -> [Client; 2] {
    [stack.client(Era::Modern, "--sub ann").await, stack.client(Era::Legacy, "--sub ben").await]
}

async fn long_call(client: &Client) -> Reply {
    let arguments = json!({ "ms": 1000, "beats": LONG_CALL_SECONDS });
    let meta = json!({ "progressToken": 1 });
    client
        .request(
            "tools/call",
            json!({ "name": "test_slow", "arguments": arguments, "_meta": meta }),
        )
        .await
}

#[tokio::test]
async fn a_failed_call_and_a_failed_list_leave_everyones_sessions_alone() {
    let each = [429, 500, 502, 503, 504, 401, 403, 400].map(async |status| {
        let (stack, fixture) = up_with(Dialect::Sessions, "refresh_seconds = 1").await;
        let [ann, ben] = ann_and_ben(&stack).await;
        add(&ben, "a").await;
        add(&ben, "b").await;

        let lists = fixture.count("tools/list");
        for method in ["tools/call", "tools/list"] {
            fixture.state().failures.insert(method, (status, "Not now."));
        }
        ann.call("test_echo", json!({})).await;
        until("a list has failed twice", async || fixture.count("tools/list") > lists + 1).await;
        fixture.state().failures.remove("tools/call");
        assert_eq!(add(&ben, "c").await, json!(["a", "b", "c"]), "{status}");
        assert_contains(stack.process.log(), "cannot read its lists");
        assert!(!stack.process.log().contains("the server is down"), "{status}");
    });
    futures::future::join_all(each).await;
}

#[tokio::test]
async fn a_rate_limit_is_passed_on_with_its_wait_and_words_and_causes_no_other_request() {
    for dialect in Dialect::ALL {
        let (stack, fixture) = up_with(dialect, "").await;
        let [ann, ben] = ann_and_ben(&stack).await;
        add(&ann, "a").await;
        let lists = fixture.count("tools/list");

        fixture.state().failures.insert("tools/call", (429, "Your quota is spent."));
        for (header, told) in [
            (Some("3600"), "Try again in 3600 seconds."),
            (Some("Wed, 21 Oct 2015 07:28:00 GMT"), "Try again in 1 second."),
            (Some("soon"), "Try again later."),
            (None, "Try again later."),
        ] {
            fixture.state().retry_after = header;
            let reply = ann.call("test_echo", json!({})).await;
            assert_contains(
                reply.tool_error(),
                &format!(r#""Your quota is spent.". Nothing was run. {told}"#),
            );
            assert!(!reply.is_outcome_unknown());
            sleep(Duration::from_millis(150)).await;
        }
        fixture.state().failures.clear();
        add(&ben, "b").await;
        assert_eq!(fixture.count("tools/list"), lists);
        stack.audit(&["--outcome", "rate_limited"], 4).await;
    }
}

#[tokio::test]
async fn a_list_is_not_asked_for_again_before_its_retry_after() {
    let each = [429, 503].map(async |status| {
        let (stack, fixture) = up_with(Dialect::Modern, "refresh_seconds = 1").await;
        let [ann, _] = ann_and_ben(&stack).await;
        add(&ann, "a").await;
        fixture.state().retry_after = Some("3600");
        fixture.state().failures.insert("tools/list", (status, "Not now."));
        stack.process.wait_for("cannot read its lists").await;

        let asked = || fixture.count("tools/list") + fixture.count("server/discover");
        let before = asked();
        ann.call("test_vanish", json!({})).await.tool_error();
        sleep(Duration::from_secs(4)).await;
        assert_eq!(asked(), before);
        assert_eq!(add(&ann, "b").await, json!(["a", "b"]));
    });
    futures::future::join_all(each).await;
}

#[tokio::test]
async fn a_rate_limited_handshake_is_waited_out_and_callers_are_told_the_wait() {
    let fixture = Fixture::start(Dialect::Modern).await;
    fixture.state().retry_after = Some("4");
    fixture.state().failures.insert("server/discover", (429, "Not now."));
    let stack = up(&format!("[upstreams.test]\nurl = '{}'", fixture.url())).await;
    stack.process.wait_for("429").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    assert_contains(client.call("test_echo", json!({})).await.tool_error(), "HTTP 429");
    fixture.state().failures.clear();
    stack.process.wait_for(r#"the server is up namespace="test""#).await;
    assert!(fixture.count("server/discover") <= 4, "{:?}", fixture.state().methods);
}

#[tokio::test]
async fn others_wait_their_turn_at_a_server_that_does_one_thing_at_a_time() {
    let (stack, fixture) = up_with(Dialect::Sessions, "refresh_seconds = 1").await;
    let [ann, ben] = ann_and_ben(&stack).await;
    add(&ben, "a").await;
    fixture.state().is_serial = true;
    let meanwhile = async {
        until("it runs", async || fixture.state().running == 1).await;
        let lists = fixture.count("tools/list");
        sleep(Duration::from_secs(LONG_CALL_SECONDS - 2)).await;
        assert!(fixture.count("tools/list") <= lists + 1, "lists pile up");
        add(&ben, "b").await
    };
    let (long, cart) = tokio::join!(long_call(&ann), meanwhile);
    assert_eq!((long.content(), cart), ("Done.", json!(["a", "b"])));
}

#[tokio::test]
async fn a_process_that_is_busy_stays_up_even_when_a_call_behind_it_times_out() {
    let table = stdio_table(Dialect::Sessions).replace("']", "', 'serial']");
    let stack =
        up(&format!("{table}shared = true\nrefresh_seconds = 1\ntimeout_seconds = 4")).await;
    let [ann, ben] = ann_and_ben(&stack).await;
    add(&ben, "a").await;
    let meanwhile = async {
        sleep(Duration::from_secs(1)).await;
        assert!(ben.call("test_echo", json!({})).await.is_outcome_unknown());
        sleep(Duration::from_secs(LONG_CALL_SECONDS - 7)).await;
        add(&ben, "b").await
    };
    let (long, cart) = tokio::join!(long_call(&ann), meanwhile);
    assert_eq!((long.content(), cart), ("Done.", json!(["a", "b"])));
    assert!(!stack.process.log().contains("the server is down"));
}

#[tokio::test]
async fn a_server_that_is_gone_behind_a_proxy_fails_fast_and_recovers_with_its_sessions() {
    let (stack, fixture) = up_with(Dialect::Sessions, "").await;
    let [ann, ben] = ann_and_ben(&stack).await;
    add(&ben, "a").await;
    for method in ["tools/call", "tools/list", "initialize"] {
        fixture.state().failures.insert(method, (502, "Bad gateway."));
    }
    assert!(ben.call("test_echo", json!({})).await.is_outcome_unknown());
    stack.process.wait_for("the server is down").await;
    assert_contains(ann.call("test_echo", json!({})).await.tool_error(), "Nothing was run.");

    fixture.state().failures.clear();
    until("it recovers", async || !ann.call("test_echo", json!({})).await.text.contains("isError"))
        .await;
    assert_eq!(add(&ben, "b").await, json!(["a", "b"]));
}

#[tokio::test]
async fn a_process_that_reports_progress_to_a_caller_who_has_left_stays_up() {
    let table = stdio_table(Dialect::Sessions).replace("']", "', 'serial']");
    let stack =
        up(&format!("{table}shared = true\nrefresh_seconds = 1\ntimeout_seconds = 2")).await;
    let [ann, ben] = ann_and_ben(&stack).await;
    add(&ben, "a").await;
    assert!(tokio::time::timeout(Duration::from_secs(1), long_call(&ann)).await.is_err());
    assert!(ben.call("test_echo", json!({})).await.is_outcome_unknown());
    sleep(Duration::from_secs(LONG_CALL_SECONDS - 2)).await;
    assert_eq!(add(&ben, "b").await, json!(["a", "b"]));
    assert!(!stack.process.log().contains("the server is down"));
}

#[tokio::test]
async fn a_server_that_is_not_ready_has_its_wait_passed_on() {
    let fixture = Fixture::start(Dialect::Modern).await;
    fixture.state().retry_after = Some("3600");
    fixture.state().failures.insert("server/discover", (503, "Not now."));
    let stack = up(&format!("[upstreams.test]\nurl = '{}'", fixture.url())).await;
    let reply = stack.client(Era::Modern, "--sub u").await.call("test_echo", json!({})).await;
    let (_, wait) = reply.tool_error().split_once("Nothing was run. Try again in ").unwrap();
    assert!(wait.split(' ').next().unwrap().parse::<u32>().unwrap() > 3500, "{wait}");
}
