//! The server alone, without the gateway.

#![cfg(test)]

use serde_json::json;
use testkit::{Client, Era, Sandbox, assert_contains, slack::FakeSlack};

const PROGRAM: &str = env!("CARGO_BIN_EXE_slack-feedback-mcp");
const FLAGS: &[&str] = &["--dev-user", "dev", "--listen", "0"];

#[tokio::test]
async fn alone_it_asks_in_slack() {
    let (slack, mut sandbox) = (FakeSlack::start().await, Sandbox::new(&[]));
    for (name, value) in slack.settings() {
        sandbox.set(name, &value);
    }
    let process = sandbox.start(PROGRAM, FLAGS);
    let client = Client::new(&process.wait_for("is at").await, None, Era::Modern);
    let sent = client.call("send_question", json!({ "question": "Ship it?" })).await.structured();
    assert_eq!(slack.message(sent["ts"].as_str().unwrap())["text"], "dev asks: Ship it?");
}

#[tokio::test]
async fn without_its_slack_settings_it_refuses_to_start_and_names_them() {
    let sandbox = Sandbox::new(&[]);
    assert_contains(sandbox.run(PROGRAM, FLAGS).await.error(), "SLACK_BOT_TOKEN and SLACK_CHANNEL");
    sandbox.write(".env", "SLACK_BOT_TOKEN=xoxb-test\nSLACK_CHANNEL=#agents\n");
    assert_contains(sandbox.run(PROGRAM, FLAGS).await.error(), "starts a comment");
}
