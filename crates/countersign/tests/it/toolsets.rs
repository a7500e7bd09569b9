//! A chosen set of tools at its own endpoint, and finding tools by words.

use serde_json::{Value, json};
use testkit::{
    Client, Era, Reply, Stack, assert_contains,
    fixture::{Dialect, Fixture},
};

use crate::{
    approvals::{awaited, decide, held},
    host::{Host, error_of},
    rules::fate,
    up_with,
};

const FIND: &str = "gateway_find_tools";
const READ: &str = "gateway_call_read_tool";
const WRITE: &str = "gateway_call_write_tool";

const CONFIG: &str = "
[toolsets.front-desk]
tools = ['test_echo', 'test_s*', 'test_whoami', 'feedback_search_*']
except_tools = 'test_slow'
prompts = 'test_simple_*'
resources = 'test://template/*'

[toolsets.all]
tools = '*'
except_tools = 'test_slow'
search = true

[[rules]]
tools = 'test_whoami'
decision = 'deny'

[[rules]]
name = 'careful'
tools = ['test_simple_text', 'test_cart']
decision = 'ask'

[limits.tools]
test_show = 1
";

async fn started() -> (Stack, Fixture) {
    up_with(Dialect::Modern, CONFIG).await
}

async fn found(client: &Client, arguments: Value) -> Vec<String> {
    let tools = client.call(FIND, arguments).await.structured()["tools"].clone();
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn a_toolset_serves_what_it_names_as_far_as_scopes_and_rules_allow() {
    let (stack, fixture) = started().await;
    let merged = stack.client(Era::Modern, "--sub u").await;
    let elsewhere = held(&merged, "test_cart", json!({})).await;
    for client in stack.clients("--sub u --scope test").await {
        let client = client.at(&stack.url("/mcp/front-desk"));
        let own = [
            "test_echo",
            "test_sampling",
            "test_show",
            "test_simple_text",
            "test_streaming_elicitation",
        ];
        assert_eq!(
            client.tool_names().await,
            [&own[..], &["gateway_await_approval", "gateway_cancel_approval"]].concat()
        );
        for (name, expected) in [
            ("test_echo", "runs"),
            ("test_simple_text", "asks"),
            ("test_whoami", "denied"),
            ("test_slow", "unknown"),
            ("test_big", "unknown"),
            ("intent_list_intents", "unknown"),
            (FIND, "unknown"),
            (WRITE, "unknown"),
        ] {
            assert_eq!(fate(&client, name).await, expected, "{name}");
        }
        assert_eq!(client.call("feedback_search_feedback", json!({})).await.status, 403);
        assert_contains(
            awaited(&client, &elsewhere).await.tool_error(),
            "does not have `test_cart`",
        );

        assert_eq!(
            client.request("prompts/list", json!({})).await.listed("prompts", "name"),
            ["test_simple_prompt"]
        );
        let read = async |uri| client.request("resources/read", json!({ "uri": uri })).await;
        read("test://template/1/data").await.result();
        read("ui://fixture/view").await.result();
        assert_eq!(read("test://static-text").await.refusal(), (200, 403));
    }
    assert_eq!(fixture.state().calls.len(), 2);
    assert_eq!(
        merged.at(&stack.url("/mcp/back-office")).request("tools/list", json!({})).await.status,
        404
    );
}

#[tokio::test]
async fn a_host_signs_in_from_the_bare_url_and_its_token_reaches_nothing_else() {
    let (stack, _fixture) = started().await;
    let url = stack.url("/mcp/front-desk");
    let refused = Client::new(&url, None, Era::Modern).request("tools/list", json!({})).await;
    let metadata = stack.url("/.well-known/oauth-protected-resource/mcp/front-desk");
    assert_contains(
        refused.header("www-authenticate"),
        &format!(r#"resource_metadata="{metadata}", scope="feedback test""#),
    );
    let (host, browser) = (Host::register(&stack).await, stack.browser("--sub u").await);
    assert_eq!(Reply::of(host.http.get(metadata)).await.message["resource"], url);

    let resource = [("resource", &*url)];
    assert_contains(
        browser.get(&host.request(&resource)).await.ok(),
        "only with the tools in the toolset",
    );
    let widened = host
        .redeem(&host.consent(&browser, &resource).await, &[("resource", &stack.url("/mcp"))])
        .await;
    assert_eq!(error_of(&widened), (400, "invalid_target"));
    let tokens = host.refresh(&host.connect(&browser, &resource).await).await.message;
    assert_eq!(tokens["scope"], "feedback test");

    let client = host.client(&tokens);
    assert_eq!(client.tool_names().await, client.at(&url).tool_names().await);
    assert_eq!(fate(&client.at(&url), "test_echo").await, "runs");
    assert_eq!(fate(&client, "test_big").await, "denied");
    assert_eq!(fate(&client.at(&stack.url("/mcp/test")), "big").await, "denied");
    let searching = client.at(&stack.url("/mcp/all"));
    assert_eq!(found(&searching, json!({ "query": "big" })).await, [""; 0]);
    searching.call(WRITE, json!({ "name": "test_big" })).await.tool_error();

    let id = held(&client.at(&url), "test_simple_text", json!({})).await;
    decide(&browser, &id, "approve").await.ok();
    assert_eq!(awaited(&client.at(&url), &id).await.content(), "simple_text");
}

#[tokio::test]
async fn search_lists_five_small_tools_and_finds_only_what_the_caller_may_use() {
    let (stack, _fixture) = started().await;
    for client in stack.clients("--sub u").await {
        let client = client.at(&stack.url("/mcp/all"));
        assert_eq!(
            client.tool_names().await,
            [FIND, READ, WRITE, "gateway_await_approval", "gateway_cancel_approval"]
        );
        assert!(client.request("tools/list", json!({})).await.text.len() < 4000);

        let reply =
            client.call(FIND, json!({ "query": "search the feedback", "limit": "1" })).await;
        let tools = reply.structured()["tools"].clone();
        assert_eq!(serde_json::from_str::<Value>(reply.content()).unwrap()["tools"], tools);
        assert_eq!(
            (tools.as_array().unwrap().len(), &tools[0]["name"]),
            (1, &json!("feedback_search_feedback"))
        );
        assert_eq!(
            (&tools[0]["call_with"], &tools[0]["inputSchema"]["type"]),
            (&json!(READ), &json!("object"))
        );
        assert_eq!(found(&client, json!({ "query": "test_cart" })).await[0], "test_cart");

        let all = found(&client, json!({ "query": "test_whoami slow", "limit": 50 })).await;
        assert!(
            all.len() > 20
                && !all.contains(&"test_whoami".into())
                && !all.contains(&"test_slow".into())
        );
        assert!(
            !found(&client, json!({ "query": "test_whoami" }))
                .await
                .contains(&"test_whoami".into())
        );
        assert_contains(
            client.call(FIND, json!({ "query": "zebra" })).await.content(),
            "feedback, intent, test",
        );
        assert_contains(client.call(FIND, json!({})).await.tool_error(), "Give `query`");
    }
    let reader =
        stack.client(Era::Modern, "--sub u --scope test:read").await.at(&stack.url("/mcp/all"));
    assert_eq!(
        found(&reader, json!({ "query": "a tool for feedback", "limit": 50 })).await,
        ["test_echo"]
    );
}

#[tokio::test]
async fn rules_approvals_limits_and_the_audit_see_the_inner_tool() {
    let (stack, fixture) = started().await;
    let browser = stack.browser("--sub u").await;
    for client in stack.clients("--sub u").await {
        let client = client.at(&stack.url("/mcp/all"));
        let arguments = json!({ "name": "test_echo", "arguments": r#"{"count":"7","region":"north"}"#, "toolCallId": "1" });
        assert_eq!(
            client.call(READ, arguments).await.structured(),
            json!({ "count": 7, "region": "north" })
        );
        assert_eq!(fixture.state().calls.pop().unwrap().0["mcp-param-region"], "north");

        for (through, arguments, advice) in [
            (READ, json!({ "name": "test_big" }), "Call it through `gateway_call_write_tool`"),
            (READ, json!({ "name": "test_simple_text" }), "is not read-only"),
            (
                READ,
                json!({ "name": WRITE, "arguments": { "name": "test_big" } }),
                "There is no tool",
            ),
            (WRITE, json!({ "name": "test_whoami" }), "denies `test_whoami`"),
            (WRITE, json!({ "name": "test_slow" }), "There is no tool"),
            (WRITE, json!({ "name": "echo" }), "Did you mean `test_echo`?"),
            (WRITE, json!({ "name": "test_big", "bytes": 1 }), "in the object `arguments`"),
            (WRITE, json!({ "name": "test_big", "arguments": [1] }), "must be an object"),
        ] {
            assert_contains(client.call(through, arguments).await.tool_error(), advice);
        }
        assert!(fixture.state().calls.is_empty());
    }

    let client = stack.client(Era::Modern, "--sub u").await.at(&stack.url("/mcp/all"));
    let id =
        held(&client, WRITE, json!({ "name": "test_simple_text", "arguments": { "a": 1 } })).await;
    assert_eq!(
        held(&client.at(&stack.url("/mcp")), "test_simple_text", json!({ "a": 1 })).await,
        id
    );
    decide(&browser, &id, "approve").await.ok();
    assert_eq!(awaited(&client, &id).await.content(), "simple_text");
    assert_eq!(client.call(WRITE, json!({ "name": "test_show" })).await.content(), "show");
    assert_contains(
        client.call(WRITE, json!({ "name": "test_show" })).await.tool_error(),
        "a minute to `test_show`",
    );
    stack.audit(&["--tool", "test_show"], 2).await;
    assert_eq!(stack.audit(&["--tool", "test_echo", "--outcome", "ok"], 2).await.len(), 2);
}
