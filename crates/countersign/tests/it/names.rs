use serde_json::json;
use testkit::{
    Era, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};

use crate::up_with;

#[tokio::test]
async fn an_unsafe_name_is_mapped_and_a_misspelt_one_gets_the_nearest_visible() {
    let (stack, _fixture) =
        up_with(Dialect::Modern, "[[rules]]\ntools = 'test_whoami'\ndecision = 'deny'").await;
    for client in stack.clients("--sub u").await {
        assert_eq!(client.call("test_dotted_name", json!({})).await.content(), "dotted.name");
        assert_eq!(
            client.call("show", json!({})).await.content(),
            "show",
            "an app's view uses its own names"
        );
        assert!(!client.call("test_whoam", json!({})).await.text.contains("whoami"));
        for (typed, advice) in [
            ("test_ehco", "Did you mean `test_echo`?"),
            ("send_feedback", "Did you mean `feedback_send_feedback`?"),
            ("", "List the tools"),
        ] {
            let reply = client.call(typed, json!({})).await;
            assert_eq!(reply.refusal(), (200, -32602));
            assert_contains(reply.text, advice);
        }
    }
}

#[tokio::test]
async fn colliding_tools_are_withheld_and_a_long_list_comes_in_pages() {
    let (stack, fixture) = up_with(Dialect::Modern, "refresh_seconds = 1").await;
    let names = (0..600).map(|number| format!("tool{number}")).chain(["dotted_name".into()]);
    fixture.state().extra_tools =
        names.map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })).collect();
    stack
        .process
        .wait_for("withheld: `dotted.name` and `dotted_name` would each be `test_dotted_name`")
        .await;

    for client in stack.clients("--sub u --scope test").await {
        until("the new list is out", async || client.tool_names().await.len() == 500).await;
        let cursor =
            client.request("tools/list", json!({ "cursor": "" })).await.result()["nextCursor"]
                .clone();
        let rest = client.request("tools/list", json!({ "cursor": cursor })).await;
        assert_eq!(
            (rest.listed("tools", "name").len(), rest.result().get("nextCursor")),
            (135, None)
        );
        assert_eq!(
            client.at(&stack.url("/mcp/test")).call("dotted.name", json!({})).await.refusal().1,
            -32602
        );
    }
}

#[tokio::test]
async fn a_uri_that_two_servers_claim_is_served_only_where_that_is_no_guess() {
    let twin = Fixture::start(Dialect::Stateless).await;
    let (stack, _fixture) =
        up_with(Dialect::Modern, &format!("[upstreams.twin]\nurl = '{}'", twin.url())).await;
    stack.process.wait_for("`test` and `twin` offer the same resources").await;
    let (both, one) = (
        stack.client(Era::Modern, "--sub u").await,
        stack.client(Era::Modern, "--sub u --scope twin").await,
    );
    assert_eq!(both.request("resources/list", json!({})).await.result()["resources"], json!([]));
    for uri in ["test://static-text", "test://template/1/data"] {
        assert_contains(
            both.request("resources/read", json!({ "uri": uri })).await.text,
            "Read it at `/mcp/test` or `/mcp/twin`",
        );
        both.at(&stack.url("/mcp/twin"))
            .request("resources/read", json!({ "uri": uri }))
            .await
            .result();
        one.request("resources/read", json!({ "uri": uri })).await.result();
    }
}
