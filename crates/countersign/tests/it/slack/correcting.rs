//! No correction may be lost, wherever it is made and whichever tool comes next.

use serde_json::{Value, json};
use testkit::{assert_contains, slack::Fault, until};

use super::{Asked, Fixture, confirming::confirm_while, pluck, text};

fn kinds(outcome: &Value) -> Value {
    pluck(&outcome["corrections"], "kind")
}

#[tokio::test]
async fn replies_under_a_channel_message_count_once_it_is_clarified_or_confirmed() {
    let fixture = Fixture::start(&[]).await;
    let (slack, asked) = (&fixture.slack, fixture.ask(json!({ "question": "Which?" })).await);
    let [vague, answer] =
        ["Either", "A"].map(|words| slack.say(json!({ "user": "U0ANN", "text": words })));
    let request = json!({ "message_ts": vague, "clarification_request": "Really?" });
    fixture.call_on(&asked, "request_clarification", request).await.result();
    slack.reply("U0ANN", &vague, "Really");
    assert_eq!(pluck(&fixture.check(&asked).await["thread"], "text"), json!(["Really"]));

    fixture.reset_rate_limits().await;
    let outcome =
        confirm_while(&fixture, &asked, &answer, "A", |_| drop(slack.reply("U0ANN", &answer, "B")))
            .await;
    fixture.reset_rate_limits().await;
    assert_eq!(pluck(&fixture.check(&asked).await["thread"], "text"), json!(["Really", "B"]));

    fixture.reset_rate_limits().await;
    let second = text(&outcome["corrections"][0]["ts"]);
    let outcome = confirm_while(&fixture, &asked, &second, "B", |notice| {
        assert_eq!(slack.message(notice)["thread_ts"], answer);
        slack.react("U0ANN", notice, "x");
    })
    .await;
    assert_eq!(kinds(&outcome), json!(["cross_mark"]));
}

/// Returns a question and its answer, whose confirmation got a cross mark after the agent's call had ended.
async fn corrected_after_the_call(fixture: &Fixture, question: &str) -> (Asked, String) {
    let asked = fixture.ask(json!({ "question": question })).await;
    let answer = fixture.slack.reply("U0ANN", &asked.ts, "Yes");
    fixture.check(&asked).await;
    fixture.slack.fail("conversations.replies", Fault::RateLimited(600));
    assert_eq!(fixture.confirm(&asked, &answer, "Go").await.structured()["status"], "pending");
    let notice = text(&fixture.slack.posts().pop().unwrap()["ts"]);
    fixture.slack.react("U0ANN", &answer, "x");
    fixture.reset_rate_limits().await;
    until("the job has noticed", async || fixture.blocks(&notice).contains("Withdrawn")).await;
    (asked, answer)
}

#[tokio::test]
async fn a_correction_that_the_agent_missed_is_told_by_whichever_tool_comes_next() {
    let fixture = Fixture::start(&[]).await;
    let (asked, _) = corrected_after_the_call(&fixture, "Checked?").await;
    assert_eq!(kinds(&fixture.check(&asked).await), json!(["cross_mark"]));

    let (asked, answer) = corrected_after_the_call(&fixture, "Reworded?").await;
    let give_up = json!({ "action": "continue", "reason": "Late." });
    assert_contains(
        fixture.call_on(&asked, "mark_no_response", give_up).await.tool_error(),
        "was corrected",
    );
    assert_eq!(
        kinds(&fixture.confirm(&asked, &answer, "Go on").await.structured()),
        json!(["cross_mark"])
    );
}

#[tokio::test]
async fn the_authors_word_in_the_channel_and_an_edit_to_any_reply_are_corrections() {
    let fixture = Fixture::start(&[]).await;
    let (slack, asked) = (&fixture.slack, fixture.ask(json!({ "question": "Go?" })).await);
    let (other, answer) =
        (slack.reply("U0BOB", &asked.ts, "Fine"), slack.reply("U0ANN", &asked.ts, "Yes"));
    fixture.check(&asked).await;
    let outcome = confirm_while(&fixture, &asked, &answer, "Go", |_| {
        slack.say(json!({ "user": "U0BOB", "text": "Lunch?" }));
        slack.say(json!({ "user": "U0ANN", "text": "Wait" }));
    })
    .await;
    assert_eq!(pluck(&outcome["corrections"], "text"), json!(["Wait"]));

    fixture.reset_rate_limits().await;
    let outcome =
        confirm_while(&fixture, &asked, &answer, "Go now", |_| slack.edit(&other, "Not fine"))
            .await;
    assert_eq!(
        json!([kinds(&outcome), outcome["corrections"][0]["text"]]),
        json!([["edit"], "Not fine"])
    );
}

#[tokio::test]
async fn only_a_click_on_another_option_corrects_and_the_thread_shows_each_change_of_mind() {
    let fixture = Fixture::start(&[("SLACK_APP_TOKEN", "xapp-test")]).await;
    let slack = &fixture.slack;
    for (button, status) in [(0, "confirmed"), (1, "corrected")] {
        fixture.reset_rate_limits().await;
        let asked =
            fixture.ask(json!({ "question": status, "options": ["REST", "GraphQL"] })).await;
        let answer = slack.reply("U0ANN", &asked.ts, "rest!");
        slack.click("U0BOB", &asked.ts, button).await;
        assert_eq!(fixture.confirm(&asked, &answer, "REST").await.structured()["status"], status);
    }

    let asked = fixture.ask(json!({ "question": "Which?", "options": ["A", "B"] })).await;
    let notes = || slack.posts().iter().filter(|post| post["thread_ts"] == asked.ts).count();
    for (button, expected) in [(0, 1), (0, 1), (1, 2), (0, 3)] {
        fixture.reset_rate_limits().await;
        slack.click("U0ANN", &asked.ts, button).await;
        until("the thread is told", async || notes() == expected).await;
    }
    assert_eq!(slack.posts().pop().unwrap()["text"], "<@U0ANN> chose: A");
}

#[tokio::test]
async fn a_deleted_question_is_reported_and_can_be_asked_again() {
    let fixture = Fixture::start(&[]).await;
    let (slack, asked) = (&fixture.slack, fixture.ask(json!({ "question": "Go?" })).await);
    let answer = slack.say(json!({ "user": "U0ANN", "text": "Yes" }));
    let during = confirm_while(&fixture, &asked, &answer, "Go", |_| slack.delete(&asked.ts)).await;
    let before = fixture.confirm(&asked, &answer, "Go on").await.structured();
    assert_eq!(
        [kinds(&during), kinds(&before)],
        [json!(["question_deleted"]), json!(["question_deleted"])]
    );

    fixture.reset_rate_limits().await;
    assert_eq!(fixture.check(&asked).await["question_deleted"], true);
    fixture
        .call_on(&asked, "mark_no_response", json!({ "action": "ask_again", "reason": "Gone." }))
        .await
        .result();
    fixture.reset_rate_limits().await;
    assert_eq!(fixture.check(&asked).await["question_deleted"], false);
}
