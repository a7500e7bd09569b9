//! What people say after a question has ended is told wherever its outcome is.

use serde_json::{Value, json};
use testkit::{assert_contains, slack::Fault};

use super::{Asked, Fixture, pluck, text};

const STOP: &str = "STOP, we must use GraphQL";

async fn answered() -> (Fixture, Asked, String) {
    let fixture = Fixture::start(&[("SLACK_CORRECTION_SECONDS", "0")]).await;
    let asked = fixture.ask(json!({ "question": "Which?", "options": ["REST", "GraphQL"] })).await;
    let answer = fixture.slack.reply("U0ANN", &asked.ts, "REST");
    let outcome = fixture.confirm(&asked, &answer, "use REST").await.structured();
    assert_eq!(outcome["message"], "Nobody corrected it. Go ahead.");
    fixture.reset_rate_limits().await;
    (fixture, asked, answer)
}

async fn list(fixture: &Fixture, status: &str) -> Value {
    fixture.reset_rate_limits().await;
    fixture.call("list_questions", json!({ "status": status })).await.structured()
}

#[tokio::test]
async fn a_reply_after_the_window_is_told_by_every_tool_and_on_the_question() {
    for first in ["list", "check", "confirm"] {
        let (fixture, asked, answer) = answered().await;
        assert!(!list(&fixture, "all").await.to_string().contains("later"));
        let stop = fixture.slack.reply("U0BOB", &asked.ts, STOP);
        let told = match first {
            "list" => list(&fixture, "open").await,
            "check" => fixture.check(&asked).await,
            _ => fixture.confirm(&asked, &answer, "use REST").await.structured(),
        };
        assert_contains(text(&told["message"]), "There is a later reply");
        assert_contains(fixture.blocks(&asked.ts), "There is a later reply");
        assert_eq!(pluck(&fixture.check(&asked).await["later_replies"], "text"), json!([STOP]));

        fixture.slack.fail("conversations.replies", Fault::RateLimited(600));
        assert_eq!(list(&fixture, "answered").await["questions"][0]["later_replies"], 1);
        fixture.slack.delete(&stop);
        assert!(!list(&fixture, "all").await.to_string().contains("later"));
        assert!(!fixture.blocks(&asked.ts).contains("later"));
    }
}

#[tokio::test]
async fn a_later_edit_cross_mark_or_word_in_the_channel_counts_and_other_talk_does_not() {
    let (fixture, asked, answer) = answered().await;
    let say = |user, words| fixture.slack.say(json!({ "user": user, "text": words }));
    fixture.slack.edit(&answer, "Neither");
    fixture.slack.react("U0BOB", &asked.ts, "x");
    say("U0BOB", "Lunch?");
    say("U0BOB", STOP);
    fixture.ask(json!({ "question": "Something else?" })).await;
    say("U0ANN", "Yes");
    let later = &fixture.check(&asked).await["later_replies"];
    assert_eq!(pluck(later, "kind"), json!(["edit", "cross_mark", "reply"]));
    assert_eq!(pluck(later, "text"), json!(["Neither", null, STOP]));
}

#[tokio::test]
async fn an_answer_after_an_assumption_is_a_later_reply() {
    let fixture = Fixture::start(&[]).await;
    let (slack, asked) = (&fixture.slack, fixture.ask(json!({ "question": "Which?" })).await);
    slack.reply("U0ANN", &asked.ts, "No idea");
    fixture.check(&asked).await;
    let assume = json!({ "action": "assume", "reason": "Late.", "assumption": "REST" });
    fixture.call_on(&asked, "mark_no_response", assume).await.structured();
    slack.reply("U0BOB", &asked.ts, STOP);
    slack.say(json!({ "user": "U0ANN", "text": "Ask Bob" }));
    assert_eq!(list(&fixture, "assumed").await["questions"][0]["later_replies"], 2);
    for _ in 0..2 {
        let later = &fixture.check(&asked).await["later_replies"];
        assert_eq!(pluck(later, "text"), json!([STOP, "Ask Bob"]));
    }
}

#[tokio::test]
async fn a_word_in_the_channel_counts_where_it_may_concern_the_question() {
    let (none, styles, yes_no) = (json!([]), json!(["REST", "GraphQL"]), json!(["Yes", "No"]));
    let (drop_it, keep_it) = ("Drop the staging table?", "We still need staging");
    for (question, options, answer, circumstance, words, counts) in [
        ("Which style?", &none, "REST", "", "Lieber GraphQL", true),
        ("Which style?", &none, "REST", "in channel", STOP, true),
        (drop_it, &yes_no, "Yes", "in channel", "Bloß nicht", true),
        (drop_it, &yes_no, "Yes", "", "STOP!", true),
        (drop_it, &yes_no, "Yes", "", keep_it, true),
        (drop_it, &yes_no, "Yes", "", "Lunch?", false),
        ("Which style?", &styles, "REST", "asked another", STOP, true),
        ("REST or GraphQL?", &none, "REST", "asked another", STOP, true),
        (drop_it, &yes_no, "Yes", "asked another", keep_it, true),
        (drop_it, &yes_no, "Yes", "asked another", "No, use the other port", false),
    ] {
        let fixture = Fixture::start(&[("SLACK_CORRECTION_SECONDS", "0")]).await;
        let say = |user, words| fixture.slack.say(json!({ "user": user, "text": words }));
        let asked = fixture.ask(json!({ "question": question, "options": options })).await;
        let ts = match circumstance {
            "in channel" => say("U0ANN", answer),
            _ => fixture.slack.reply("U0ANN", &asked.ts, answer),
        };
        say("U0BOB", "Good morning");
        let outcome = fixture.confirm(&asked, &ts, answer).await.structured();
        assert_eq!(outcome["message"], "Nobody corrected it. Go ahead.");
        fixture.reset_rate_limits().await;
        if circumstance == "asked another" {
            fixture.ask(json!({ "question": "Port 80?" })).await;
        }
        say("U0BOB", words);
        let later = pluck(&fixture.check(&asked).await["later_replies"], "text");
        assert_eq!(later, json!(Vec::from_iter(counts.then_some(words))), "{question} {words}");
    }
}

#[tokio::test]
async fn talk_does_not_crowd_an_objection_out_of_the_list() {
    let (fixture, asked, _) = answered().await;
    let say = |words: &str| fixture.slack.say(json!({ "user": "U0ANN", "text": words }));
    say("Wait");
    for number in 0..11 {
        say(&format!("Talk {number}"));
    }
    fixture.slack.reply("U0BOB", &asked.ts, STOP);
    say("Bye");
    let report = fixture.check(&asked).await;
    let told = pluck(&report["later_replies"], "text");
    assert_eq!(told.as_array().unwrap()[..4], [STOP, "Wait", "Bye", "Talk 10"]);
    assert_contains(text(&report["message"]), "`later_replies` is cut to 10 of 14");
}

#[tokio::test]
async fn talk_does_not_crowd_an_objection_out_of_the_corrections() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Which?" })).await;
    let answer = fixture.slack.reply("U0ANN", &asked.ts, "REST");
    for number in 0..11 {
        fixture.slack.say(json!({ "user": "U0ANN", "text": format!("Talk {number}") }));
    }
    fixture.slack.reply("U0BOB", &asked.ts, STOP);
    let outcome = fixture.confirm(&asked, &answer, "use REST").await.structured();
    for told in [outcome, fixture.check(&asked).await] {
        assert_eq!(told["corrections"][0]["text"], STOP);
        assert_contains(text(&told["message"]), "`corrections` is cut to 10 of 12");
    }
}
