//! The protocol's own rules, and every kind of upstream from both eras.

use serde_json::json;
use testkit::{Era, Reply, assert_contains, fixture::Dialect};

use crate::{every_upstream, up, up_with};

#[tokio::test]
async fn tools_prompts_resources_and_completion_work_between_any_two_eras() {
    for (stack, _fixture) in every_upstream().await {
        for client in stack.clients("--sub u").await {
            let modern = client.era == Era::Modern;
            let request = async |method, params| {
                let reply = client.request(method, params).await;
                assert_eq!(
                    reply.result()["resultType"],
                    if modern { json!("complete") } else { json!(null) }
                );
                let cacheable = modern && (method.ends_with("/list") || method == "resources/read");
                assert_eq!(
                    (reply.result()["ttlMs"].is_u64(), reply.result()["cacheScope"] == "private"),
                    (cacheable, cacheable)
                );
                reply
            };
            assert_eq!(
                request("tools/list", json!({})).await.listed("tools", "name").len(),
                crate::DEFAULT_TOOLS + 36
            );
            assert_eq!(
                request("tools/call", json!({ "name": "test_simple_text" })).await.content(),
                "simple_text"
            );
            assert_eq!(
                request("prompts/list", json!({})).await.listed("prompts", "name")[4],
                "test_simple_prompt"
            );
            let prompt = json!({ "name": "test_prompt_with_arguments", "arguments": { "arg1": "1", "arg2": "" } });
            assert_contains(request("prompts/get", prompt).await.text, "arg1='1', arg2=''");
            assert_eq!(
                request("resources/list", json!({})).await.listed("resources", "uri").len(),
                3
            );
            assert_contains(
                request("resources/templates/list", json!({})).await.text,
                "test://template/{id}/data",
            );
            for uri in ["test://static-text", "test://template/7/data", "ui://fixture/view"] {
                assert_eq!(
                    request("resources/read", json!({ "uri": uri }))
                        .await
                        .listed("contents", "uri"),
                    [uri]
                );
            }
            for (reference, upstream_saw) in [
                (json!({ "type": "ref/prompt", "name": "test_simple_prompt" }), "simple_prompt"),
                (
                    json!({ "type": "ref/resource", "uri": "test://template/{id}/data" }),
                    "test://template/{id}/data",
                ),
            ] {
                let completion = request(
                    "completion/complete",
                    json!({ "ref": reference, "argument": { "name": "id", "value": "" } }),
                )
                .await;
                assert_eq!(completion.result()["completion"]["values"], json!([upstream_saw]));
            }
            for client in [client.clone(), client.at(&stack.url("/mcp/test"))] {
                let missing =
                    client.request("resources/read", json!({ "uri": "test://absent" })).await;
                assert_eq!(missing.refusal(), (200, if modern { -32602 } else { -32002 }));
            }
        }
    }
}

#[tokio::test]
async fn both_greetings_give_the_instructions_of_what_the_caller_may_use() {
    let (stack, _fixture) = up_with(Dialect::Sessions, "").await;
    let [legacy, modern] = stack.clients("--sub u --scope test").await;
    for (wanted, agreed) in
        [("2025-03-26", "2025-03-26"), ("2025-06-18", "2025-06-18"), ("2099-01-01", "2025-11-25")]
    {
        let client = legacy.with_header("mcp-protocol-version", "");
        let hello = client
            .request("initialize", json!({ "protocolVersion": wanted, "capabilities": {} }))
            .await;
        assert_eq!(hello.result()["protocolVersion"], agreed);
        assert_eq!(
            hello.result()["instructions"],
            "## test (its tools start with `test_`)\nUse the fixture wisely."
        );
    }
    let discovered = modern.at(&stack.url("/mcp/test")).request("server/discover", json!({})).await;
    assert_eq!(discovered.result()["instructions"], "Use the fixture wisely.");
    assert_eq!(discovered.result()["supportedVersions"][0], "2026-07-28");
}

#[tokio::test]
async fn a_session_id_is_a_note_that_any_replica_opens_and_no_call_needs() {
    let stack = up("").await;
    let (_replica, origin) = stack.replica().await;
    let client = stack
        .client(Era::Legacy, "--sub u")
        .await
        .declaring(json!({}))
        .await
        .at(&format!("{origin}/mcp"));
    let other_token = format!("Bearer {}", stack.token("--sub other").await);
    for client in [
        client.clone(),
        client.with_header("mcp-session-id", "lost.long.ago"),
        client.with_header("authorization", &other_token),
    ] {
        client.call("feedback_search_feedback", json!({})).await.result();
    }
    let clients: Vec<_> =
        stack.audit(&[], 3).await.iter().map(|row| row["client"].clone()).collect();
    assert_eq!(clients, [json!("test-client"), json!(null), json!(null)]);

    let modern = stack.client(Era::Modern, "--sub u").await.with_header("mcp-session-id", "lost");
    modern.call("feedback_search_feedback", json!({})).await.result();
}

#[tokio::test]
async fn modern_headers_must_agree_with_the_body_and_legacy_ones_are_ignored() {
    let (stack, fixture) = up_with(Dialect::Modern, "").await;
    let [legacy, modern] = stack.clients("--sub u").await;
    let echo =
        async |client: testkit::Client| client.call("test_echo", json!({ "region": "eu" })).await;
    let modern = modern
        .with_header("mcp-param-region", "=?base64?ZXU=?=")
        .with_header("mcp-param-unknown", "kept");
    for (name, value) in [
        ("mcp-name", "test_whoami"),
        ("mcp-method", "tools/list"),
        ("mcp-param-region", "us"),
        ("mcp-param-region", ""),
        ("mcp-protocol-version", ""),
    ] {
        assert_eq!(
            echo(modern.with_header(name, value)).await.refusal(),
            (400, -32020),
            "{name}: {value}"
        );
        // The strict fixture answers only if the gateway has made its headers afresh.
        echo(legacy.with_header(name, value)).await.result();
    }
    echo(modern).await.result();
    assert_eq!(fixture.state().calls.last().unwrap().0["mcp-param-unknown"], "kept");
}

#[tokio::test]
async fn a_malformed_request_gets_the_protocols_error() {
    let stack = up("").await;
    let [legacy, modern] = stack.clients("--sub u").await;
    for (body, expected) in [
        ("{", (400, -32700)),
        ("a: b", (400, -32700)),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, (400, -32600)),
        (r#"{"id":1,"method":"ping"}"#, (400, -32600)),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, (400, -32600)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}"#, (400, -32600)),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","Name":"b"}}"#,
            (400, -32600),
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","argumentſ":{}}}"#,
            (400, -32600),
        ),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/call"}"#, (200, -32602)),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"cursor":"x"}}"#,
            (200, -32602),
        ),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tasks/get"}"#, (200, -32601)),
    ] {
        assert_eq!(legacy.send(body).await.refusal(), expected, "{body}");
    }
    assert_eq!(modern.request("ping", json!({})).await.refusal(), (404, -32601));
    assert_eq!(modern.send(legacy.message("tools/list", json!({}))).await.refusal(), (400, -32602));
    assert_eq!(
        legacy
            .with_header("mcp-protocol-version", "1999")
            .request("ping", json!({}))
            .await
            .refusal(),
        (400, -32022)
    );

    for client in [legacy, modern] {
        let accepted =
            client.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        assert_eq!((accepted.status.as_u16(), &*accepted.text), (202, ""));
        let get = Reply::of(client.get()).await;
        assert_eq!((get.status.as_u16(), get.header("allow")), (405, "POST"));
        assert_eq!(
            client.at(&stack.url("/mcp/absent")).request("tools/list", json!({})).await.status,
            404
        );
    }
}
