//! Giving up on a question, and escalating it.

use serde_json::{Value, json};
use testkit::{assert_contains, slack::Fault};

use super::{Office, each, text};

fn acting(action: &str) -> Value {
    json!({ "action": action, "reason": "Late.", "assumption": "A" })
}

#[tokio::test]
async fn what_the_agent_has_not_seen_holds_it_up_once() {
    let office =
        Office::open(&[("SLACK_ESCALATE_TO", "U0BOSS"), ("SLACK_APP_TOKEN", "xapp-test")]).await;
    let slack = &office.slack;
    for (action, why) in
        [("assume", "not seen"), ("escalate", "not seen"), ("continue", "could not be read")]
    {
        office.refill().await;
        let asked = office.ask(json!({ "question": action, "options": ["A"] })).await;
        match action {
            "assume" => drop(slack.reply("U0ANN", &asked.ts, "B")),
            "escalate" => slack.click("U0ANN", &asked.ts, 0).await,
            _ => slack.fail("conversations.replies", Fault::RateLimited(600)),
        }
        assert_contains(
            office.about(&asked, "mark_no_response", acting(action)).await.tool_error(),
            why,
        );
        office.about(&asked, "mark_no_response", acting(action)).await.structured();
    }
}

#[tokio::test]
async fn a_direct_message_answers_only_the_question_before_it() {
    let office = Office::open(&[("SLACK_ESCALATE_TO", "U0BOSS")]).await;
    let mut all = Vec::new();
    for words in ["First", "Second"] {
        office.refill().await;
        let asked = office.ask(json!({ "question": words, "allowed_responders": ["U0ANN"] })).await;
        let escalated =
            office.about(&asked, "mark_no_response", acting("escalate")).await.structured();
        assert!(!office.shown(&text(&escalated["ts"])).contains("U0ANN"), "it is theirs to answer");
        office.slack.say(json!({ "channel": "D0BOSS", "user": "U0BOSS", "text": words }));
        all.push((asked, words));
    }
    for (asked, words) in &all {
        assert_eq!(each(&office.check(asked).await["channel"], "text"), json!([words]));
    }
}

#[tokio::test]
async fn an_escalation_to_a_channel_says_whose_answer_counts() {
    let office = Office::open(&[("SLACK_ESCALATE_TO", "more")]).await;
    let asked = office.ask(json!({ "question": "Which?", "allowed_responders": ["U0ANN"] })).await;
    let escalated = office.about(&asked, "mark_no_response", acting("escalate")).await.structured();
    assert_contains(text(&escalated["message"]), "only `allowed_responders` count");
    assert_contains(office.shown(&text(&escalated["ts"])), "Only an answer from <@U0ANN> counts.");
}

#[tokio::test]
async fn a_closed_question_that_is_sent_again_is_a_new_one() {
    let office = Office::open(&[]).await;
    let first = office.ask(json!({ "question": "Which?" })).await;
    office.about(&first, "mark_no_response", acting("continue")).await.structured();
    assert_ne!(office.ask(json!({ "question": "Which?" })).await.id, first.id);
}

#[tokio::test]
async fn talk_in_the_channel_holds_it_up_only_once_and_an_answer_still_does() {
    let office = Office::open(&[]).await;
    let asked = office.ask(json!({ "question": "Which?", "options": ["REST"] })).await;
    let assume_after = async |words: &str| {
        office.refill().await;
        office.slack.say(json!({ "user": "U0BOB", "text": words }));
        office.about(&asked, "mark_no_response", acting("assume")).await
    };
    assert_contains(assume_after("Lunch?").await.tool_error(), "Lunch?");
    assert_contains(assume_after("REST").await.tool_error(), "REST");
    office.slack.reply("U0ANN", &asked.ts, "SOAP");
    assert_contains(assume_after("Pizza?").await.tool_error(), "SOAP");
    assert_eq!(assume_after("At noon?").await.structured()["status"], "assumed");
}

#[tokio::test]
async fn talk_does_not_hold_up_an_agent_that_left_the_channel_out() {
    let office = Office::open(&[]).await;
    let asked = office.ask(json!({ "question": "Which?" })).await;
    office.slack.say(json!({ "user": "U0BOB", "text": "Lunch?" }));
    office.about(&asked, "check_responses", json!({ "include_channel": false })).await.structured();
    let closed = office.about(&asked, "mark_no_response", acting("assume")).await.structured();
    assert_eq!(closed["status"], "assumed");
}
