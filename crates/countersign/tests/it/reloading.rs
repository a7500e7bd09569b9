//! A rule ends only when the operator means it to, and never in silence.

use std::time::Duration;

use serde_json::json;
use testkit::{
    Client, Era, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};
use tokio::time::sleep;

use crate::{PROGRAM, approvals::held, up};

const FIRST_HALF: &str = "[limits]\ncalls_per_minute = 0\n";
const ASK: &str = "[[rules]]\nname = 'careful'\ndecision = 'ask'\ntools = 'feedback_send_*'\n";
const DENY: &str = "[[rules]]\ndecision = 'deny'\ntools = 'intent_*'\n";

async fn guarded() -> (Stack, Client) {
    let stack = up(&[FIRST_HALF, ASK, DENY].concat()).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    (stack, client)
}

async fn assert_asks(client: &Client) {
    held(client, "feedback_send_feedback", json!({ "feedback": "Slow." })).await;
}

#[tokio::test]
async fn an_emptied_file_is_refused_by_a_reload_and_by_the_next_start() {
    let (mut stack, client) = guarded().await;
    for (earlier, text) in ["", " \r\n", "\u{feff}"].into_iter().enumerate() {
        stack.sandbox.write("countersign.toml", text);
        until("it is refused", async || stack.process.log().matches("is empty").count() > earlier)
            .await;
        assert_asks(&client).await;
    }

    stack.process.terminate().await;
    let start = ["up", "--listen", "127.0.0.1:0"];
    assert_contains(stack.run(&start).await.error(), "it had ask or deny rules (careful, line 7)");
    std::fs::remove_file(stack.sandbox.path("countersign.toml")).unwrap();
    assert_contains(stack.run(&start).await.error(), "is empty or missing");

    for text in ["# none", ""] {
        stack.sandbox.write("countersign.toml", text);
        stack.replica().await;
    }
}

#[tokio::test]
async fn a_file_that_is_half_written_for_a_while_ends_no_rule() {
    let (stack, client) = guarded().await;
    let narrower = ASK.replace("send_*", "x");
    for half in [FIRST_HALF.to_owned(), [FIRST_HALF, &narrower, DENY].concat()] {
        stack.sandbox.write("countersign.toml", half);
        stack.process.signal("HUP").await;
        for _ in 0..10 {
            sleep(Duration::from_millis(200)).await;
            assert_asks(&client).await;
        }
        stack.reconfigure(&[FIRST_HALF, ASK, DENY].concat()).await;
    }
    assert!(!stack.process.log().contains("removed or changed"));
}

#[tokio::test]
async fn dropped_rules_are_named_in_a_warning_and_in_the_audit_but_moved_ones_are_not() {
    let (stack, client) = guarded().await;
    stack.reconfigure(&["# Moved.\n", FIRST_HALF, DENY, ASK].concat()).await;
    assert!(!stack.process.log().contains("takes something away"));

    stack.reconfigure(FIRST_HALF).await;
    client.call("feedback_send_feedback", json!({ "feedback": "Slow." })).await.result();
    let log = stack.process.log();
    let warning = log.lines().find(|line| line.contains("removed or changed")).unwrap();
    assert!(warning.contains("WARN") && warning.contains("line 4, careful"), "{warning}");
    let rows = stack.audit(&["--sub", "gateway"], 2).await;
    let mut rules: Vec<_> = rows.iter().map(|row| row["rule"].as_str().unwrap()).collect();
    rules.sort_unstable();
    assert_eq!(rules, ["careful", "line 4"]);
}

#[tokio::test]
async fn rules_that_went_while_the_gateway_was_stopped_are_reported_at_its_start() {
    let (mut stack, _) = guarded().await;
    stack.process.terminate().await;
    stack.sandbox.write("countersign.toml", "");
    std::fs::create_dir(stack.sandbox.path("sub")).unwrap();
    let respelt = ["up", "--listen", "127.0.0.1:0", "--config", "sub/../countersign.toml"];
    assert_contains(stack.run(&respelt).await.error(), "is empty or missing");

    stack.sandbox.write("countersign.toml", [FIRST_HALF, ASK].concat());
    let (process, _) = stack.replica().await;
    assert_contains(process.log(), "removed or changed these ask or deny rules: line 7");
    assert_eq!(stack.audit(&["--sub", "gateway"], 1).await[0]["rule"], "line 7");
}

#[tokio::test]
async fn a_file_that_lacks_any_setting_of_the_last_must_settle() {
    let stack = up(&format!("{FIRST_HALF}[limits.tools]\n'intent_*' = 1")).await;
    stack.sandbox.write("countersign.toml", FIRST_HALF);
    stack.process.wait_for("takes something away").await;
    assert!(!stack.process.log().contains("is reloaded"));
}

#[tokio::test]
async fn a_reload_reads_new_and_changed_variables_but_the_environment_still_wins() {
    let fixture = Fixture::start(Dialect::Modern).await;
    let sandbox = Sandbox::new(&[("INHERITED", "environment")]);
    sandbox.write(".env", "CHANGED=old");
    let stack = Stack::start(PROGRAM, sandbox, "# Nothing yet.").await;

    stack.sandbox.write(".env", "CHANGED=new\nADDED=added\nINHERITED=file");
    let headers = "headers.X-Seen = '${CHANGED} ${ADDED} ${INHERITED}'";
    stack.reconfigure(&format!("[upstreams.test]\nurl = '{}'\n{headers}", fixture.url())).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    client.call("test_echo", json!({})).await.structured();
    assert_eq!(fixture.state().calls[0].0["x-seen"], "new added environment");
}
