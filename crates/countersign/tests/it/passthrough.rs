//! What the gateway does not mean to change, it does not change.

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::{Value, json};
use testkit::{
    BreakableProxy, Era, assert_contains,
    fixture::{Dialect, Fixture},
};

use crate::{up, up_with};

/// JSON text, in spellings that would not survive being parsed and written again.
fn any_json() -> impl Strategy<Value = String> {
    let scalar = prop_oneof![
        r"-?[1-9][0-9]{0,24}(\.[0-9]{1,3}0)?([eE][+-]?[0-9])?",
        r#""([a-z é😀<>/{}:,]|\\u00e9|\\ud83d\\ude00|\\n|\\"|\\\\|\\/){0,8}""#,
        "true|false|null",
    ];
    scalar.prop_recursive(3, 16, 4, |inner| {
        let object =
            prop::collection::btree_map("[a-z_é]{1,3}", inner.clone(), 0..4).prop_map(|entries| {
                let entries: Vec<_> = entries
                    .iter()
                    .rev()
                    .map(|(key, value)| format!(r#""{key}" : {value}"#))
                    .collect();
                format!("{{{}}}", entries.join(","))
            });
        prop_oneof![
            object,
            prop::collection::vec(inner, 0..4)
                .prop_map(|items| format!("[ {}]", items.join(",\t")))
        ]
    })
}

#[tokio::test]
async fn a_message_through_the_gateway_equals_the_direct_one() {
    let mut runner = TestRunner::new(testkit::seeded());
    for dialect in Dialect::ALL {
        let (stack, fixture) = up_with(dialect, "").await;
        for client in stack.clients("--sub u").await {
            for _ in 0..40 {
                let [argument, meta, field, extra, structured, unknown] =
                    [(); 6].map(|()| any_json().new_tree(&mut runner).unwrap().current());
                let result = format!(
                    r#"{{"content":[],"structuredContent":{{"v":{structured}}},"_meta":{{"m":{unknown}}},"x-new":{unknown}}}"#
                );
                let params = json!({ "name": "test_reply", "arguments": { "result": result, "v": "@1" }, "x-new": "@2", "_meta": { "com.example/m": "@3" } });
                let mut message = client.message("tools/call", params);
                (message["x-new"], message["id"]) = ("@4".into(), "@5".into());
                let mut body = message.to_string();
                for (place, json) in
                    [&argument, &field, &meta, &extra, "18446744073709551617"].iter().enumerate()
                {
                    body = body.replace(&format!(r#""@{}""#, place + 1), json);
                }

                let reply = client.send(&body).await;
                let added =
                    if client.era == Era::Modern { r#","resultType":"complete""# } else { "" };
                let result = format!("{}{added}}}", result.strip_suffix('}').unwrap());
                assert_eq!(
                    reply.text,
                    format!(r#"{{"jsonrpc":"2.0","id":18446744073709551617,"result":{result}}}"#)
                );

                let arrived = fixture.state().calls.pop().unwrap().1;
                for exact in [
                    format!(r#""v":{argument}"#),
                    format!(r#""x-new":{field}"#),
                    format!(r#""com.example/m":{meta}"#),
                    format!(r#""x-new":{extra}"#),
                ] {
                    assert_contains(&arrived, &exact);
                }
                assert_eq!(without_routing(&arrived), without_routing(&body));
            }
        }
    }
}

fn without_routing(message: &str) -> Value {
    let mut message: Value = serde_json::from_str(message).unwrap();
    (message["id"], message["params"]["name"]) = (Value::Null, Value::Null);
    message["params"]["_meta"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
    message
}

#[tokio::test]
async fn a_listed_tool_keeps_everything_but_its_name() {
    let (stack, fixture) = up_with(Dialect::Modern, "").await;
    let [legacy, client] = stack.clients("--sub u --scope test:read").await;
    let mut direct =
        client.at(&fixture.url()).request("tools/list", json!({})).await.result()["tools"][0]
            .clone();
    assert_eq!(
        client.at(&stack.url("/mcp/test")).request("tools/list", json!({})).await.result()["tools"],
        json!([direct])
    );
    direct["name"] = "test_echo".into();
    for client in [legacy, client] {
        assert_eq!(
            client.request("tools/list", json!({})).await.result()["tools"],
            json!([direct])
        );
    }
}

#[tokio::test]
async fn arguments_are_cleaned_once_and_no_task_is_invited() {
    let (stack, fixture) = up_with(Dialect::Modern, "").await;
    for client in stack.clients("--sub u").await {
        let client = client
            .declaring(
                json!({ "extensions": { "io.modelcontextprotocol/tasks": {}, "other": {} } }),
            )
            .await;
        let sent = json!({ "count": "5", "text": "", "region": null, "other": "7", "toolCallId": "c", "sessionId": "s" });
        assert_eq!(
            client.call("test_echo", sent).await.structured(),
            json!({ "count": 5, "text": "", "other": "7" })
        );
        assert_contains(
            fixture.state().calls.pop().unwrap().1,
            r#"clientCapabilities":{"extensions":{"other":{}}}"#,
        );
    }
}

#[tokio::test]
async fn a_call_is_one_upstream_request_on_a_pooled_connection() {
    for dialect in Dialect::ALL {
        let fixture = Fixture::start(dialect).await;
        let proxy = BreakableProxy::start(fixture.server.address).await;
        let stack = up(&format!(
            "[upstreams.test]\nurl = 'http://{}/mcp'\nrefresh_seconds = 600",
            proxy.address
        ))
        .await;
        for client in stack.clients("--sub u").await {
            client.call("test_echo", json!({})).await.result();
            let (connections, requests) = (proxy.connections(), fixture.state().requests);
            for _ in 0..50 {
                client.call("test_echo", json!({})).await.result();
            }
            assert_eq!(fixture.state().requests - requests, 50, "{dialect:?}");
            assert!(proxy.connections() - connections < 10, "{dialect:?}");
        }
    }
}
