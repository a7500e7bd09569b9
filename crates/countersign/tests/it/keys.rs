use serde_json::json;
use testkit::{Client, Era, Reply, Stack, TestIssuer, assert_contains, until};

use crate::up;

async fn states(stack: &Stack, command: &[&str]) -> String {
    let listing = stack.run(&[&["keys"], command].concat()).await.ok();
    listing
        .lines()
        .map(|line| line.split_whitespace().last().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

async fn works(client: &Client) -> bool {
    client.call("feedback_search_feedback", json!({})).await.message["result"]["structuredContent"]
        .is_object()
}

#[tokio::test]
async fn a_new_key_is_published_before_it_signs_and_the_old_one_stays_until_revoked() {
    let stack = up("[limits]\ncalls_per_minute = 0").await;
    let (_replica, origin) = stack.replica().await;
    let old = stack.client(Era::Modern, "--sub u --ttl 30d").await;
    assert_contains(stack.run(&["keys", "revoke"]).await.error(), "run `keys rotate` first");

    assert_eq!(states(&stack, &["rotate"]).await, "signing next");
    let published = async || {
        Reply::of(old.at(&stack.url("/.well-known/jwks.json")).get()).await.message["keys"]
            .as_array()
            .unwrap()
            .len()
    };
    until("it is published", async || published().await == 2).await;
    until("it signs", async || {
        assert!(works(&old).await, "no call fails during a rotation");
        states(&stack, &["list"]).await == "retiring signing"
    })
    .await;
    let new = stack.client(Era::Modern, "--sub u").await;

    stack.sandbox.storage.execute("gateway", "UPDATE signing_keys SET signs_from = 0").await;
    assert_eq!(states(&stack, &["list"]).await, "retiring signing", "its 30-day token keeps it");
    assert_eq!(states(&stack, &["revoke"]).await, "revoked signing");
    for url in [stack.url("/mcp"), format!("{origin}/mcp")] {
        until("the cached token stops", async || {
            old.at(&url).request("tools/list", json!({})).await.status == 401
        })
        .await;
        assert!(works(&new.at(&url)).await);
    }
}

#[tokio::test]
async fn a_key_retires_with_its_last_token_and_revoking_the_signer_brings_a_new_one() {
    let stack = up("").await;
    states(&stack, &["rotate"]).await;
    stack.sandbox.storage.execute("gateway", "UPDATE signing_keys SET signs_from = 0").await;
    assert_eq!(states(&stack, &["list"]).await, "retired signing");

    assert_eq!(states(&stack, &["revoke", "--all"]).await, "revoked revoked signing");
    let client = stack.client(Era::Legacy, "--sub u").await;
    until("the new key works, through to the server", async || works(&client).await).await;
    assert_contains(
        stack.run(&["keys", "revoke", "-absent"]).await.error(),
        "there is no key `-absent`",
    );
}

#[tokio::test]
async fn a_printed_token_is_no_longer_listed_once_its_key_is_revoked() {
    let stack = up("").await;
    let old = TestIssuer::read(&stack.token("--sub ann").await);
    states(&stack, &["rotate"]).await;
    stack.sandbox.storage.execute("gateway", "UPDATE signing_keys SET signs_from = 0").await;
    let new = TestIssuer::read(&stack.token("--sub ann").await);
    assert_eq!(states(&stack, &["revoke"]).await, "revoked signing");

    let page = stack.browser("--sub ann").await.get("/console/clients").await;
    let is_listed = [old, new].map(|claims| page.ok().contains(claims["sid"].as_str().unwrap()));
    assert_eq!(is_listed, [false, true]);
}
