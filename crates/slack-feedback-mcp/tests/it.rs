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
}

#[tokio::test]
async fn a_value_in_the_env_file_arrives_whole_or_its_line_is_refused() {
    let sandbox = Sandbox::new(&[]);
    let start = async |line: &str| {
        let others = "\u{feff}SLACK_BOT_TOKEN=xoxb-test\r\nSLACK_CHANNEL=#agents\r\n";
        sandbox.write(".env", format!("{others}{line}\r\n"));
        sandbox.run(PROGRAM, FLAGS).await.error()
    };
    // The refusal of a number shows what has arrived.
    for (written, value) in
        [("#a", "#a"), ("a'b'c", "a'b'c"), (r#"'a$b "\n\'"#, r#"a$b "\n\"#), ("'a\r\n#b'", "a\n#b")]
    {
        let error = start(&format!("SLACK_CORRECTION_SECONDS={written}")).await;
        assert_contains(error, &format!("is `{value}`;"));
    }
    for line in ["KEY=s3cret$cd9", "KEY=a${s3cret}", "SLACK_BOT_TOKEN=xoxb-s3cret"] {
        let error = start(line).await;
        assert!(error.contains("`.env`, line 3: ") && !error.contains("s3cret"), "{error}");
    }
}
