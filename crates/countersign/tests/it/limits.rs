use serde_json::json;
use testkit::{Era, assert_contains, fixture::Dialect, until};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::{stdio_table, up, up_with};

/// Sends `request` and nothing more, and gives what comes back before the gateway hangs up.
async fn send_raw(origin: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(origin.trim_start_matches("http://")).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    tokio::time::timeout(std::time::Duration::from_secs(20), stream.read_to_string(&mut reply))
        .await
        .unwrap()
        .unwrap();
    reply
}

#[tokio::test]
async fn a_request_past_a_limit_is_refused_by_name() {
    let (stack, fixture) = up_with(Dialect::Modern, "").await;
    let nested = |depth: usize| (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }));
    for client in stack.clients("--sub u").await {
        client
            .call("test_simple_text", json!({ "text": "x".repeat((4 << 20) - 1000) }))
            .await
            .result();
        client.call("test_simple_text", nested(62)).await.result();
        fixture.state().calls.clear();

        let repeated = client
            .message("tools/call", json!({ "name": "test_echo", "arguments": { "a": 1, "b": 2 } }));
        for (reply, refusal, advice) in [
            (
                client.call("test_echo", json!({ "text": "x".repeat(4 << 20) })).await,
                (413, 413),
                "limit of 4194304 bytes",
            ),
            (client.call("test_echo", nested(63)).await, (400, -32600), "limit of 64 levels"),
            (
                client.send(repeated.to_string().replace(r#""b""#, r#""\u0061""#)).await,
                (400, -32600),
                "`a` appears twice",
            ),
        ] {
            assert_eq!(reply.refusal(), refusal);
            assert_contains(reply.text, advice);
        }
        assert!(fixture.state().calls.is_empty());
    }
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let stack = up("[limits]\nheader_timeout_seconds = 1\nbody_timeout_seconds = 1").await;
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\n",
        stack.token("--sub u").await
    );
    assert_eq!(send_raw(&stack.origin, &head).await, "");
    assert_contains(
        send_raw(&stack.origin, &format!("{head}Content-Length: 9\r\n\r\n{{")).await,
        "longer than the limit of 1s",
    );
    assert_contains(
        send_raw(&stack.origin, &format!("{head}Content-Length: 9999999999\r\n\r\n")).await,
        "HTTP/1.1 413",
    );
}

#[tokio::test]
async fn an_oversized_reply_fails_only_its_own_call() {
    let limit = "[limits]\nupstream_reply_bytes = 100000";
    let ((json, _json), (events, _events)) =
        (up_with(Dialect::Modern, limit).await, up_with(Dialect::Sessions, limit).await);
    for stack in [json, events, up(&(stdio_table(Dialect::Modern) + limit)).await] {
        for client in stack.clients("--sub u").await {
            assert_contains(
                client.call("test_big", json!({ "bytes": 250_000 })).await.tool_error(),
                "limit of 100000 bytes",
            );
            assert_eq!(
                client.call("test_big", json!({ "bytes": 90_000 })).await.content().len(),
                90_000
            );
        }
    }
}

#[tokio::test]
async fn rate_limits_count_people_and_tools_and_say_when_to_retry() {
    let (stack, _fixture) =
        up_with(Dialect::Modern, "[limits]\ncalls_per_minute = 4\ntools = { 'test_e*' = 1 }").await;
    for era in Era::BOTH {
        let client = stack.client(era, &format!("--sub {era:?}")).await;
        client.call("test_echo", json!({})).await.result();
        assert_contains(
            client.at(&stack.url("/mcp/test")).call("echo", json!({})).await.tool_error(),
            "1 calls a minute to `test_echo`",
        );

        let same_person = stack.client(era, &format!("--sub {era:?} --role other")).await;
        for _ in 0..2 {
            same_person.call("test_simple_text", json!({})).await.result();
        }
        let reply = same_person.call("test_simple_text", json!({})).await;
        assert_contains(reply.tool_error(), "4 calls a minute (`calls_per_minute`)");
        assert_contains(
            reply.tool_error(),
            &format!("Try again in {} s.", reply.header("retry-after")),
        );
        assert_eq!(
            client
                .request("resources/read", json!({ "uri": "test://static-text" }))
                .await
                .refusal(),
            (200, 429)
        );
    }
}

#[tokio::test]
async fn hundreds_of_calls_can_be_in_flight() {
    let (stack, fixture) = up_with(Dialect::Modern, "").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    // Each holds two of this process's files, of which it may have only 1,024.
    let calls = std::iter::repeat_n(client, 260)
        .map(|client| async move { client.call("test_slow", json!({ "ms": 600_000 })).await });
    let calls: JoinSet<_> = calls.collect();
    until("all are running", async || fixture.state().running == 260).await;
    drop(calls);
    until("all are cancelled", async || fixture.state().cancelled == 260).await;
}

#[tokio::test]
async fn large_requests_share_a_budget_that_leaves_room_for_others() {
    let (stack, fixture) =
        up_with(Dialect::Modern, "[limits]\nbody_bytes = 200000\nbytes_in_flight = 800000").await;
    let (ann, bob) = (
        stack.client(Era::Modern, "--sub ann").await,
        stack.client(Era::Legacy, "--sub bob").await,
    );
    let large = |ms: u32| json!({ "ms": ms, "padding": "x".repeat(150_000) });
    let (holder, arguments) = (ann.clone(), large(60_000));
    let open = tokio::spawn(async move { holder.call("test_slow", arguments).await });
    until("the first is running", async || fixture.state().running == 1).await;

    let refused = ann.call("test_slow", large(0)).await;
    assert_eq!(refused.refusal(), (503, 503));
    assert_contains(refused.text, "limit of 200000 bytes (`bytes_in_flight`)");
    ann.call("test_slow", json!({ "ms": 0 })).await.result();
    bob.call("test_slow", large(0)).await.result();
    open.abort();
    until("its room is free", async || ann.call("test_slow", large(0)).await.status == 200).await;
}
