//! A failure is marked as an unknown outcome where a write may have happened, and only there.

use serde_json::{Value, json};
use testkit::{
    Reply, assert_contains,
    slack::{CHANNEL, Fault},
};

use super::Fixture;

fn outcome(reply: &Reply) -> &Value {
    reply.tool_error();
    &reply.message["result"]["_meta"]["countersign/outcome"]
}

fn error(code: &str) -> Fault {
    Fault::Error(json!({ "ok": false, "error": code }))
}

#[tokio::test]
async fn every_tool_marks_a_write_that_slack_did_not_confirm() {
    let fixture = Fixture::start(&[("SLACK_ESCALATE_TO", "U0BOSS")]).await;
    let asked = fixture.ask(json!({ "question": "Go?" })).await;
    let answer = fixture.slack.reply("U0ANN", &asked.ts, "Yes");
    fixture.check(&asked).await;
    let no_response_arguments =
        |action| json!({ "action": action, "reason": "Late.", "assumption": "A" });
    for (tool, arguments) in [
        ("request_clarification", json!({ "clarification_request": "Sure?" })),
        ("mark_no_response", no_response_arguments("ask_again")),
        ("mark_no_response", no_response_arguments("escalate")),
        ("mark_no_response", no_response_arguments("assume")),
        ("confirm_response", json!({ "message_ts": answer, "interpretation": "Go" })),
    ] {
        fixture.reset_rate_limits().await;
        fixture.slack.fail("chat.postMessage", error("fatal_error"));
        assert_eq!(outcome(&fixture.call_on(&asked, tool, arguments).await), "unknown", "{tool}");
    }
    fixture.slack.fail("reactions.add", Fault::LostReply);
    let reaction = json!({ "channel": CHANNEL, "timestamp": answer, "reaction": "eyes" });
    assert_eq!(outcome(&fixture.call("add_reaction", reaction).await), "unknown");
}

#[tokio::test]
async fn a_lost_post_stays_unknown_while_it_cannot_be_looked_for_and_a_refused_one_never_is() {
    let fixture = Fixture::start(&[]).await;
    let send = async || fixture.call("send_question", json!({ "question": "Go?" })).await;
    for (method, fault) in [
        ("conversations.info", Fault::LostReply),
        ("chat.postMessage", error("is_archived")),
        ("chat.postMessage", Fault::RateLimited(600)),
    ] {
        fixture.slack.fail(method, fault);
        assert_eq!(outcome(&send().await), &Value::Null, "{method}");
        fixture.reset_rate_limits().await;
    }

    fixture.slack.fail("chat.postMessage", Fault::LostReply);
    for fault in [Fault::LostReply, error("missing_scope"), Fault::RateLimited(600)] {
        fixture.slack.fail("conversations.history", fault);
        assert_eq!(outcome(&send().await), "unknown");
    }
    fixture.reset_rate_limits().await;
    send().await.structured();
    assert_eq!(fixture.slack.posts().len(), 1);
}

#[tokio::test]
async fn a_connection_that_is_never_made_counts_as_nothing_sent() {
    // It never answers the TLS handshake.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/api", silent.local_addr().unwrap());
    let fixture = Fixture::start(&[("SLACK_API_URL", &url), ("SLACK_CHANNEL", CHANNEL)]).await;
    let reply = fixture.call("send_question", json!({ "question": "Go?" })).await;
    assert_contains(reply.tool_error(), "Slack cannot be reached");
}
