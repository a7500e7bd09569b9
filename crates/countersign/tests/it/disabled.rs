//! `enabled = false`.

use serde_json::json;
use testkit::{Era, Sandbox, assert_contains};

use crate::{PROGRAM, script_table, up};

const FEEDBACK_OFF: &str = "[upstreams.feedback]\nenabled = false\n";

fn has(names: &[String], namespace: &str) -> bool {
    names.iter().any(|name| name.starts_with(namespace))
}

#[tokio::test]
async fn a_disabled_server_is_not_started_listed_or_called_and_needs_no_secrets() {
    let table =
        script_table("echo > started", "") + "enabled = false\nenv = { KEY = '${UNSET}' }\n";
    let rule = "[[rules]]\ntools = 'test_*'\ndecision = 'ask'\n";
    let stack = up(&format!("{table}{FEEDBACK_OFF}{rule}")).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let names = client.tool_names().await;
    assert!(has(&names, "intent_") && !has(&names, "feedback_") && !has(&names, "test_"));
    assert_eq!(client.call("feedback_search_feedback", json!({})).await.refusal().1, -32602);

    let doctor = stack.run(&["doctor"]).await.ok();
    assert_contains(&doctor, "upstream test: off");
    assert!(!doctor.contains("warn"), "{doctor}");
    let explained = stack.run(&["explain", "feedback_search_feedback", "--sub", "u"]).await.stdout;
    assert_contains(explained, "turned off by `enabled = false`");
    let page = stack.browser("--sub op --role admin").await.get("/console/servers").await;
    assert_eq!(page.ok().matches("enabled = false").count(), 2);
    assert!(!stack.sandbox.path("started").exists());

    stack.reconfigure(&format!("{table}{rule}")).await;
    assert_contains(stack.process.log(), "`feedback` starts only with a restart");
}

#[tokio::test]
async fn a_reload_turns_a_built_in_server_off_and_on() {
    let stack = up("# Nothing yet.").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    stack.reconfigure(FEEDBACK_OFF).await;
    assert!(!has(&client.tool_names().await, "feedback_"));
    stack.reconfigure(&FEEDBACK_OFF.replace("false", "true")).await;
    client.call("feedback_search_feedback", json!({})).await.structured();
}

#[tokio::test]
async fn a_misspelt_built_in_server_is_refused_and_not_left_running() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("countersign.toml", "[upstreams.feedbak]\nenabled = false");
    let refusal = sandbox.run(PROGRAM, &["up", "--listen", "0"]).await.error();
    assert_contains(refusal, "did you mean `feedback`?");
}
