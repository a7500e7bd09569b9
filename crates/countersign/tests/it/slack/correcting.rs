//! No correction may be lost, wherever it is made and whichever tool comes next.

use serde_json::{Value, json};
use testkit::{assert_contains, slack::Fault, until};

use super::{Asked, Office, confirming::confirm_while, each, text};

fn kinds(outcome: &Value) -> Value {
    each(&outcome["corrections"], "kind")
}

#[tokio::test]
async fn replies_under_a_channel_message_count_once_it_is_clarified_or_confirmed() {
    let office = Office::open(&[]).await;
    let (slack, asked) = (&office.slack, office.ask(json!({ "question": "Which?" })).await);
    let [vague, answer] =
        ["Either", "A"].map(|words| slack.say(json!({ "user": "U0ANN", "text": words })));
    let request = json!({ "message_ts": vague, "clarification_request": "Really?" });
    office.about(&asked, "request_clarification", request).await.result();
    slack.reply("U0ANN", &vague, "Really");
    assert_eq!(each(&office.check(&asked).await["thread"], "text"), json!(["Really"]));

    office.refill().await;
    let outcome =
        confirm_while(&office, &asked, &answer, "A", |_| drop(slack.reply("U0ANN", &answer, "B")))
            .await;
    office.refill().await;
    assert_eq!(each(&office.check(&asked).await["thread"], "text"), json!(["Really", "B"]));

    office.refill().await;
    let second = text(&outcome["corrections"][0]["ts"]);
    let outcome = confirm_while(&office, &asked, &second, "B", |notice| {
        assert_eq!(slack.message(notice)["thread_ts"], answer);
        slack.react("U0ANN", notice, "x");
    })
    .await;
    assert_eq!(kinds(&outcome), json!(["cross_mark"]));
}

/// A question whose confirmation got a cross mark after the agent's call had ended.
async fn crossed_unheard(office: &Office, question: &str) -> (Asked, String) {
    let asked = office.ask(json!({ "question": question })).await;
    let answer = office.slack.reply("U0ANN", &asked.ts, "Yes");
    office.check(&asked).await;
    office.slack.fail("conversations.replies", Fault::RateLimited(600));
    assert_eq!(office.confirm(&asked, &answer, "Go").await.structured()["status"], "pending");
    let notice = text(&office.slack.posts().pop().unwrap()["ts"]);
    office.slack.react("U0ANN", &answer, "x");
    office.refill().await;
    until("the job has noticed", async || office.shown(&notice).contains("Withdrawn")).await;
    (asked, answer)
}

#[tokio::test]
async fn a_correction_that_the_agent_missed_is_told_by_whichever_tool_comes_next() {
    let office = Office::open(&[]).await;
    let (asked, _) = crossed_unheard(&office, "Checked?").await;
    assert_eq!(kinds(&office.check(&asked).await), json!(["cross_mark"]));

    let (asked, answer) = crossed_unheard(&office, "Reworded?").await;
    let give_up = json!({ "action": "continue", "reason": "Late." });
    assert_contains(
        office.about(&asked, "mark_no_response", give_up).await.tool_error(),
        "was corrected",
    );
    assert_eq!(
        kinds(&office.confirm(&asked, &answer, "Go on").await.structured()),
        json!(["cross_mark"])
    );
}

#[tokio::test]
async fn the_authors_word_in_the_channel_and_an_edit_to_any_reply_are_corrections() {
    let office = Office::open(&[]).await;
    let (slack, asked) = (&office.slack, office.ask(json!({ "question": "Go?" })).await);
    let (other, answer) =
        (slack.reply("U0BOB", &asked.ts, "Fine"), slack.reply("U0ANN", &asked.ts, "Yes"));
    office.check(&asked).await;
    let outcome = confirm_while(&office, &asked, &answer, "Go", |_| {
        slack.say(json!({ "user": "U0BOB", "text": "Lunch?" }));
        slack.say(json!({ "user": "U0ANN", "text": "Wait" }));
    })
    .await;
    assert_eq!(each(&outcome["corrections"], "text"), json!(["Wait"]));

    office.refill().await;
    let outcome =
        confirm_while(&office, &asked, &answer, "Go now", |_| slack.edit(&other, "Not fine")).await;
    assert_eq!(
        json!([kinds(&outcome), outcome["corrections"][0]["text"]]),
        json!([["edit"], "Not fine"])
    );
}

#[tokio::test]
async fn only_a_click_on_another_option_corrects_and_the_thread_shows_each_change_of_mind() {
    let office = Office::open(&[("SLACK_APP_TOKEN", "xapp-test")]).await;
    let slack = &office.slack;
    for (button, status) in [(0, "confirmed"), (1, "corrected")] {
        office.refill().await;
        let asked = office.ask(json!({ "question": status, "options": ["REST", "GraphQL"] })).await;
        let answer = slack.reply("U0ANN", &asked.ts, "rest!");
        slack.click("U0BOB", &asked.ts, button).await;
        assert_eq!(office.confirm(&asked, &answer, "REST").await.structured()["status"], status);
    }

    let asked = office.ask(json!({ "question": "Which?", "options": ["A", "B"] })).await;
    let notes = || slack.posts().iter().filter(|post| post["thread_ts"] == asked.ts).count();
    for (button, expected) in [(0, 1), (0, 1), (1, 2), (0, 3)] {
        office.refill().await;
        slack.click("U0ANN", &asked.ts, button).await;
        until("the thread is told", async || notes() == expected).await;
    }
    assert_eq!(slack.posts().pop().unwrap()["text"], "<@U0ANN> chose: A");
}

#[tokio::test]
async fn a_deleted_question_is_reported_and_can_be_asked_again() {
    let office = Office::open(&[]).await;
    let (slack, asked) = (&office.slack, office.ask(json!({ "question": "Go?" })).await);
    let answer = slack.say(json!({ "user": "U0ANN", "text": "Yes" }));
    let during = confirm_while(&office, &asked, &answer, "Go", |_| slack.delete(&asked.ts)).await;
    let before = office.confirm(&asked, &answer, "Go on").await.structured();
    assert_eq!(
        [kinds(&during), kinds(&before)],
        [json!(["question_deleted"]), json!(["question_deleted"])]
    );

    office.refill().await;
    assert_eq!(office.check(&asked).await["question_deleted"], true);
    office
        .about(&asked, "mark_no_response", json!({ "action": "ask_again", "reason": "Gone." }))
        .await
        .result();
    office.refill().await;
    assert_eq!(office.check(&asked).await["question_deleted"], false);
}
