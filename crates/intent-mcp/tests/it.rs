//! The server alone. Its scenarios run through the gateway, in the command line's tests.

#![cfg(test)]

use serde_json::json;
use testkit::{Client, Era, Sandbox, TestIssuer, assert_contains, eventually, index::FakeIndex};

const PROGRAM: &str = env!("CARGO_BIN_EXE_intent-mcp");

#[tokio::test]
async fn it_needs_no_settings() {
    let sandbox = Sandbox::new(&[]);
    let process =
        sandbox.start(PROGRAM, &["--listen", "0", "--dev-user", "dev", "--dev-org", "acme"]);
    let client = Client::new(&process.wait_for("--server-url").await, None, Era::Legacy);
    let reply =
        client.call("extract_intent", json!({ "fullInputText": "Seeking a drummer" })).await;
    assert_contains(reply.content(), "visible to people in the organization acme");
}

#[tokio::test]
async fn it_exchanges_the_tokens_that_it_takes_itself() {
    let index = FakeIndex::start().await;
    let (sandbox, issuer) =
        (Sandbox::new(&[("PROTOCOL_API_URL", &index.url(""))]), index.url("/oauth"));
    let keys = format!("{issuer}/keys");
    let process = sandbox.start(
        PROGRAM,
        &[
            "--listen",
            "0",
            "--issuer",
            &issuer,
            "--audience",
            TestIssuer::AUDIENCE,
            "--jwks-url",
            &keys,
        ],
    );
    let url = process.wait_for("is at").await;
    let list = async |claims| {
        let client = Client::new(&url, Some(&index.token("ann", claims)), Era::Modern)
            .with_header("x-upstream-credential", "forged");
        eventually("it has keys", async || {
            Some(client.call("list_intents", json!({})).await).filter(|reply| reply.status != 503)
        })
        .await
    };
    assert_eq!(list(json!({})).await.structured()["intents"], json!([]));
    let expired = list(json!({ "grant": "invalid" })).await;
    assert_contains(
        expired.message["result"]["_meta"]["mcp/www_authenticate"][0].to_string(),
        "https://mcp.example.org/.well-known",
    );
    assert_eq!(index.network().exchanges, 2);
}
