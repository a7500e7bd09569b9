//! Reactions are responses.

use serde_json::json;
use testkit::{assert_contains, slack::CHANNEL};

use super::{Fixture, confirming::confirm_while, pluck, text};

#[tokio::test]
async fn a_thumbs_up_is_offered_and_confirmed_without_the_scope_to_read_reactions() {
    let fixture = Fixture::start(&[]).await;
    assert!(!fixture.slack.workspace().scopes.contains("reactions:read"));
    let asked = fixture.ask(json!({ "question": "React with a thumbs up to ship." })).await;
    let own = json!({ "channel": CHANNEL, "timestamp": asked.ts, "reaction": "+1" });
    fixture.call("add_reaction", own).await.structured();
    for (user, emoji) in [("U0APP", "+1"), ("U0ANN", "+1"), ("U0BOB", "+1::skin-tone-3")] {
        fixture.slack.react(user, &asked.ts, emoji);
    }
    let give_up = json!({ "action": "continue", "reason": "Late." });
    assert_contains(
        fixture.call_on(&asked, "mark_no_response", give_up).await.tool_error(),
        ":+1:",
    );

    let found = fixture.check(&asked).await["reactions"].take();
    assert_eq!(
        json!(["user", "text", "confidence", "reacted_to"].map(|field| pluck(&found, field))),
        json!([["U0ANN", "U0BOB"], [":+1:", ":+1:"], ["high", "high"], [asked.ts, asked.ts]])
    );
    assert_eq!(fixture.check(&asked).await["reactions"], found);
    let agree = |notice: &str| {
        fixture.slack.react("U0BOSS", &asked.ts, "+1");
        fixture.slack.react("U0ANN", notice, "tada");
    };
    let outcome = confirm_while(&fixture, &asked, &text(&found[1]["ts"]), "Ship", agree).await;
    assert_eq!([&outcome["status"], &outcome["decided_by"]], ["confirmed", "U0BOB"]);
}

#[tokio::test]
async fn a_reaction_can_pick_an_option_answer_a_follow_up_and_be_taken_back() {
    let fixture = Fixture::start(&[]).await;
    let question =
        json!({ "question": "Which?", "options": ["A", "B"], "allowed_responders": ["U0ANN"] });
    let (slack, asked) = (&fixture.slack, fixture.ask(question).await);
    let request = json!({ "clarification_request": "Today?" });
    let follow_up = fixture.call_on(&asked, "request_clarification", request).await.structured();
    slack.react("U0BOB", &asked.ts, "one");
    slack.react("U0ANN", &asked.ts, "two");
    slack.react("U0ANN", &text(&follow_up["ts"]), "-1");
    let found = fixture.check(&asked).await["reactions"].take();
    assert_eq!(pluck(&found, "matched_option"), json!(["B", null]));
    assert_eq!(pluck(&found, "reacted_to"), json!([asked.ts, follow_up["ts"]]));

    slack.clear_reactions(&asked.ts);
    let report = fixture.check(&asked).await;
    assert_eq!(
        [&report["deleted"], &report["reactions"]],
        [&json!([found[0]["ts"]]), &json!([found[1]])]
    );
}

#[tokio::test]
async fn a_confirmed_reaction_is_corrected_by_its_removal_or_another_vote_but_not_by_itself() {
    let fixture = Fixture::start(&[]).await;
    let slack = &fixture.slack;
    for (emoji, then, kinds) in [
        ("+1", "remove", json!(["deletion"])),
        ("+1", "-1", json!(["reaction"])),
        ("+1", "x", json!(["cross_mark"])),
        ("x", "x", json!([])),
    ] {
        fixture.reset_rate_limits().await;
        let asked = fixture.ask(json!({ "question": format!("{emoji} {then}?") })).await;
        slack.react("U0ANN", &asked.ts, emoji);
        let report =
            fixture.call_on(&asked, "check_responses", json!({ "wait_seconds": 20 })).await;
        let answer = text(&report.structured()["reactions"][0]["ts"]);
        let outcome = confirm_while(&fixture, &asked, &answer, "So be it", |_| match then {
            "remove" => slack.clear_reactions(&asked.ts),
            emoji => slack.react("U0BOB", &asked.ts, emoji),
        })
        .await;
        assert_eq!(pluck(&outcome["corrections"], "kind"), kinds, "{emoji} {then}");
    }
}

#[tokio::test]
async fn an_emoji_that_agrees_is_neither_a_correction_nor_a_later_reply() {
    for (question, emoji, then, agrees) in [
        ("React with :+1: to ship.", "+1", "tada", true),
        ("React with 👍 to ship.", "white_check_mark", "+1::skin-tone-2", true),
        ("Ship?", "one", "+1", true),
        ("Ship?", "x", "-1", true),
        ("Ship?", "two", "+1", false),
        ("Ship?", "-1", "white_check_mark", false),
        ("Ship?", "+1", "octagonal_sign", false),
        ("🚀 for today, :+1: for Monday.", "+1", "rocket", false),
    ] {
        let fixture = Fixture::start(&[]).await;
        let asked = fixture.ask(json!({ "question": question, "options": ["Yes", "No"] })).await;
        fixture.slack.react("U0ANN", &asked.ts, emoji);
        let answer = text(&fixture.check(&asked).await["reactions"][0]["ts"]);
        let react = |_: &str| fixture.slack.react("U0BOB", &asked.ts, then);
        let outcome = confirm_while(&fixture, &asked, &answer, "So be it", react).await;
        let expected = if agrees { "confirmed" } else { "corrected" };
        assert_eq!(outcome["status"], expected, "{emoji} {then}");
        if agrees {
            fixture.reset_rate_limits().await;
            fixture.slack.react("U0BOSS", &asked.ts, then);
            if then != "-1" {
                fixture.slack.reply("U0BOSS", &asked.ts, ":clap::skin-tone-3: :tada:");
            }
            assert_eq!(fixture.check(&asked).await["later_replies"], json!([]), "{emoji} {then}");
        }
    }
}
