//! The server alone. Its scenarios run through the gateway, in the command line's tests.

#![cfg(test)]

use serde_json::json;
use testkit::{
    Browser, Client, Era, Sandbox, assert_contains,
    drupal::{FakeDrupal, KEY},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_drupal-actions-mcp");
const FLAGS: [&str; 6] =
    ["--listen", "0", "--dev-user", "dev", "--dev-claim", "access_id=alice@example.org"];

#[tokio::test]
async fn it_names_each_setting_that_it_lacks() {
    let mut sandbox = Sandbox::new(&[]);
    for (setting, value) in [
        ("DRUPAL_BASE_URL", "http://127.0.0.1:1"),
        ("DRUPAL_SERVICE_ACCOUNT_KEY", KEY),
        ("DRUPAL_REALM", "local"),
    ] {
        assert_contains(sandbox.run(PROGRAM, &FLAGS).await.error(), setting);
        sandbox.set(setting, value);
    }
}

#[tokio::test]
async fn it_writes_and_audits_without_a_gateway() {
    let drupal = FakeDrupal::start().await;
    let sandbox = Sandbox::new(&[
        ("DRUPAL_BASE_URL", &drupal.url()),
        ("DRUPAL_SERVICE_ACCOUNT_KEY", KEY),
        ("DRUPAL_REALM", "local"),
        ("DRUPAL_ACTING_USER_CLAIM", "access_id"),
    ]);
    let process = sandbox.start(PROGRAM, &FLAGS);
    let url = process.wait_for("--server-url").await;
    let (client, mut arguments) =
        (Client::new(&url, None, Era::Legacy), json!({ "title": "Alone", "tags": ["gpu"] }));
    arguments["confirmation"] =
        client.call("create_announcement", arguments.clone()).await.structured()["confirmation"]
            .clone();
    let saved = client.call("create_announcement", arguments).await.structured();
    assert_eq!(drupal.site().count(), 1);

    let page = Browser::new(url.trim_end_matches("/mcp")).get("/").await;
    for shown in [
        "alice@example.org",
        "create_announcement",
        saved["uuid"].as_str().unwrap(),
        "Previewed",
        "Done",
    ] {
        assert_contains(page.ok(), shown);
    }
}
