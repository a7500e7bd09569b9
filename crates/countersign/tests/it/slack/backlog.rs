//! Whatever was said in the channel since a question is offered, however late the agent looks.

use std::sync::{Arc, atomic::AtomicI64};

use serde_json::json;
use store::Timestamp;
use testkit::assert_contains;

use super::{Asked, Fixture, pluck, text};

/// Makes the question that much older, by shifting our clock's stored offset from Slack's.
async fn age(fixture: &Fixture, seconds: i64) {
    let (now, shift) = (Timestamp::now().as_millis(), seconds * 1000);
    let earlier = format!(r#"'"at":{},"unused":'"#, now - shift);
    let update =
        format!(r#"UPDATE questions SET progress = replace(progress, '"at":', {earlier})"#);
    fixture.stack.sandbox.storage.execute("slack", &update).await;
    fixture.slack.workspace().clock = Some(Arc::new(AtomicI64::new(now + shift)));
}

/// Posts `count` unrelated messages in the channel.
fn chatter(fixture: &Fixture, count: usize) {
    for number in 0..count {
        fixture.slack.say(json!({ "user": "U0BOB", "text": format!("Talk {number}") }));
    }
}

async fn answered_at_once() -> (Fixture, Asked, String) {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Which?", "response_type": "quick" })).await;
    let answer = fixture.slack.say(json!({ "user": "U0ANN", "text": "REST" }));
    (fixture, asked, answer)
}

#[tokio::test]
async fn a_prompt_answer_is_offered_however_late_and_is_not_assumed_away() {
    for seconds in [130, 312, 86_000] {
        let (fixture, asked, answer) = answered_at_once().await;
        age(&fixture, seconds).await;
        let assume = json!({ "action": "assume", "reason": "Late.", "assumption": "SOAP" });
        assert_contains(
            fixture.call_on(&asked, "mark_no_response", assume).await.tool_error(),
            "not seen, such as \"REST\"",
        );
        assert_eq!(pluck(&fixture.check(&asked).await["channel"], "ts"), json!([answer]));
        let again = fixture.check(&asked).await;
        assert_eq!(again["channel"], json!([]), "{seconds}");
        assert_contains(text(&again["message"]), "Nothing new");
    }
}

#[tokio::test]
async fn among_over_a_thousand_messages_the_first_and_the_newest_are_offered() {
    let (fixture, asked, _) = answered_at_once().await;
    chatter(&fixture, 1200);
    fixture.slack.say(json!({ "user": "U0ANN", "text": "No, GraphQL" }));
    let report = fixture.check(&asked).await;
    let offered = report["channel"].as_array().unwrap();
    assert_eq!([&offered[0]["text"], &offered[offered.len() - 1]["text"]], ["REST", "No, GraphQL"]);
    assert_eq!(report["pending"], false);
    let left_out = format!("Left out: {} that did not fit", 1202 - offered.len());
    assert_contains(text(&report["message"]), &left_out);
}

#[tokio::test]
async fn a_reading_that_is_cut_keeps_the_newest_and_says_so() {
    let (fixture, asked, _) = answered_at_once().await;
    chatter(&fixture, 40);
    fixture.slack.workspace().page_size = 1;
    let report = fixture.check(&asked).await;
    assert_contains(report["channel"].to_string(), "Talk 39");
    assert_contains(text(&report["message"]), "The reading of the channel was cut");
}

#[tokio::test]
async fn checks_come_to_the_end_of_a_thread_that_is_too_long_for_one() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Which?" })).await;
    let mut unseen: Vec<_> = (0..210)
        .map(|number| fixture.slack.reply("U0ANN", &asked.ts, &number.to_string()))
        .collect();
    for _ in 0..3 {
        let shown = pluck(&fixture.check(&asked).await["thread"], "ts");
        unseen.retain(|ts| !shown.as_array().unwrap().contains(&json!(ts)));
    }
    assert_eq!(unseen, [""; 0]);
}
