use serde_json::json;
use testkit::{Era, assert_contains, fixture::Dialect};

use crate::up_with;

const RULES: &str = r#"
[[rules]]
tools = ["test_dotted_name", "test_typo"]
prompts = "test_simple_*"
resources = ["test://static-text", "test://template/secret/*"]
except_roles = "admin"
decision = "deny"

[[rules]]
name = "small"
tools = "test_echo"
when = { argument = "count", greater_than = 10 }
decision = "deny"
reason = "Count to ten at most."

[[rules]]
name = "echoes"
tools = "test_echo"
decision = "allow"
"#;

#[tokio::test]
async fn what_is_denied_is_neither_listed_nor_served_at_any_endpoint_under_any_name() {
    let (stack, fixture) = up_with(Dialect::Modern, RULES).await;
    for merged in stack.clients("--sub u").await {
        let single = merged.at(&stack.url("/mcp/test"));
        for (client, prefix) in [(&merged, "test_"), (&single, "")] {
            for (method, hidden) in [
                ("tools/list", "dotted"),
                ("prompts/list", "simple_prompt"),
                ("resources/list", "static-text"),
            ] {
                assert!(
                    !client.request(method, json!({})).await.result().to_string().contains(hidden)
                );
            }
            for name in ["dotted_name", "dotted.name"] {
                assert_contains(
                    client.call(&format!("{prefix}{name}"), json!({})).await.tool_error(),
                    "A rule (line 4) denies `test_dotted_name`",
                );
            }
            let prompt = format!("{prefix}simple_prompt");
            for (method, params) in [
                ("prompts/get", json!({ "name": prompt })),
                ("completion/complete", json!({ "ref": { "type": "ref/prompt", "name": prompt } })),
                ("resources/read", json!({ "uri": "test://static-text" })),
                ("resources/read", json!({ "uri": "test://template/open/../%73ecret/data" })),
            ] {
                assert_eq!(client.request(method, params).await.refusal(), (200, 403));
            }
        }
    }
    assert!(fixture.state().calls.is_empty());
    stack
        .client(Era::Modern, "--sub u --role admin")
        .await
        .call("test_dotted_name", json!({}))
        .await
        .result();
}

#[tokio::test]
async fn conditions_see_the_cleaned_arguments_and_explain_agrees_with_the_call() {
    let (stack, _fixture) = up_with(Dialect::Modern, RULES).await;
    let clients = stack.clients("--sub u").await;
    for (arguments, allowed, reason) in [
        (json!({ "count": "10" }), true, "a rule (echoes) allows it"),
        (json!({ "count": "11" }), false, "Count to ten at most."),
        (json!({ "count": "ten" }), false, "`count`, which must be a number"),
        (json!({}), false, "`count`, which must be given"),
    ] {
        let explained =
            stack.run(&["explain", "--sub", "u", "test_echo", &arguments.to_string()]).await;
        assert_eq!(explained.success, allowed);
        assert_contains(explained.stdout, reason);
        for client in &clients {
            let reply = client.call("test_echo", arguments.clone()).await;
            if allowed {
                assert_eq!(reply.structured(), json!({ "count": 10 }));
            } else {
                assert_contains(reply.tool_error(), reason);
            }
        }
    }
}

#[tokio::test]
async fn explain_names_the_scope_or_the_nearest_tool_and_a_useless_rule_is_reported() {
    let (stack, _fixture) = up_with(Dialect::Modern, RULES).await;
    stack.process.wait_for("the rule (line 4) matches no tool with `test_typo`").await;
    for (command, expected) in [
        (
            "feedback_search_feedback --scope feedback:read",
            "allowed: the scope `feedback:read` grants `feedback_search_feedback`, and no rule matches",
        ),
        (
            "feedback_send_feedback --scope feedback:read",
            "denied: `feedback_send_feedback` is not read-only, so it needs the scope `feedback`",
        ),
        ("test_ehco", "denied: no catalog has the tool `test_ehco`; did you mean `test_echo`?"),
    ] {
        let arguments: Vec<_> =
            ["explain", "--sub", "u"].into_iter().chain(command.split(' ')).collect();
        assert_eq!(stack.run(&arguments).await.stdout.trim(), expected);
    }
}
