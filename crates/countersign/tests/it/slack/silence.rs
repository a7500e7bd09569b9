//! Giving up on a question, and escalating it.

use serde_json::{Value, json};
use testkit::{assert_contains, slack::Fault};

use super::{Fixture, pluck, text};

fn no_response_arguments(action: &str) -> Value {
    json!({ "action": action, "reason": "Late.", "assumption": "A" })
}

#[tokio::test]
async fn what_the_agent_has_not_seen_holds_it_up_once() {
    let fixture =
        Fixture::start(&[("SLACK_ESCALATE_TO", "U0BOSS"), ("SLACK_APP_TOKEN", "xapp-test")]).await;
    let slack = &fixture.slack;
    for (action, why) in
        [("assume", "not seen"), ("escalate", "not seen"), ("continue", "could not be read")]
    {
        fixture.reset_rate_limits().await;
        let asked = fixture.ask(json!({ "question": action, "options": ["A"] })).await;
        match action {
            "assume" => drop(slack.reply("U0ANN", &asked.ts, "B")),
            "escalate" => slack.click("U0ANN", &asked.ts, 0).await,
            _ => slack.fail("conversations.replies", Fault::RateLimited(600)),
        }
        assert_contains(
            fixture
                .call_on(&asked, "mark_no_response", no_response_arguments(action))
                .await
                .tool_error(),
            why,
        );
        fixture
            .call_on(&asked, "mark_no_response", no_response_arguments(action))
            .await
            .structured();
    }
}

#[tokio::test]
async fn a_direct_message_answers_only_the_question_before_it() {
    let fixture = Fixture::start(&[("SLACK_ESCALATE_TO", "U0BOSS")]).await;
    let mut all = Vec::new();
    for words in ["First", "Second"] {
        fixture.reset_rate_limits().await;
        let asked =
            fixture.ask(json!({ "question": words, "allowed_responders": ["U0ANN"] })).await;
        let escalated = fixture
            .call_on(&asked, "mark_no_response", no_response_arguments("escalate"))
            .await
            .structured();
        assert!(
            !fixture.blocks(&text(&escalated["ts"])).contains("U0ANN"),
            "it is theirs to answer"
        );
        fixture.slack.say(json!({ "channel": "D0BOSS", "user": "U0BOSS", "text": words }));
        all.push((asked, words));
    }
    for (asked, words) in &all {
        assert_eq!(pluck(&fixture.check(asked).await["channel"], "text"), json!([words]));
    }
}

#[tokio::test]
async fn an_escalation_to_a_channel_says_whose_answer_counts() {
    let fixture = Fixture::start(&[("SLACK_ESCALATE_TO", "more")]).await;
    let asked = fixture.ask(json!({ "question": "Which?", "allowed_responders": ["U0ANN"] })).await;
    let escalated = fixture
        .call_on(&asked, "mark_no_response", no_response_arguments("escalate"))
        .await
        .structured();
    assert_contains(text(&escalated["message"]), "only `allowed_responders` count");
    assert_contains(
        fixture.blocks(&text(&escalated["ts"])),
        "Only an answer from <@U0ANN> counts.",
    );
}

#[tokio::test]
async fn a_closed_question_that_is_sent_again_is_a_new_one() {
    let fixture = Fixture::start(&[]).await;
    let first = fixture.ask(json!({ "question": "Which?" })).await;
    fixture
        .call_on(&first, "mark_no_response", no_response_arguments("continue"))
        .await
        .structured();
    assert_ne!(fixture.ask(json!({ "question": "Which?" })).await.id, first.id);
}

#[tokio::test]
async fn talk_in_the_channel_holds_it_up_only_once_and_an_answer_still_does() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Which?", "options": ["REST"] })).await;
    let assume_after = async |words: &str| {
        fixture.reset_rate_limits().await;
        fixture.slack.say(json!({ "user": "U0BOB", "text": words }));
        fixture.call_on(&asked, "mark_no_response", no_response_arguments("assume")).await
    };
    assert_contains(assume_after("Lunch?").await.tool_error(), "Lunch?");
    assert_contains(assume_after("REST").await.tool_error(), "REST");
    fixture.slack.reply("U0ANN", &asked.ts, "SOAP");
    assert_contains(assume_after("Pizza?").await.tool_error(), "SOAP");
    assert_eq!(assume_after("At noon?").await.structured()["status"], "assumed");
}

#[tokio::test]
async fn talk_does_not_hold_up_an_agent_that_left_the_channel_out() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Which?" })).await;
    fixture.slack.say(json!({ "user": "U0BOB", "text": "Lunch?" }));
    fixture
        .call_on(&asked, "check_responses", json!({ "include_channel": false }))
        .await
        .structured();
    let closed = fixture
        .call_on(&asked, "mark_no_response", no_response_arguments("assume"))
        .await
        .structured();
    assert_eq!(closed["status"], "assumed");
}
