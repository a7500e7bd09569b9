use serde_json::{Value, json};
use testkit::{Events, assert_contains, slack::Fault, until};

use super::{Asked, Fixture, pluck, text};

#[tokio::test]
async fn a_question_is_asked_checked_clarified_and_confirmed() {
    let fixture = Fixture::start(&[]).await;
    let question = json!({ "question": "REST or GraphQL?", "options": ["REST", "GraphQL"], "priority": "normal", "response_type": "quick" });
    let asked = fixture.ask(question).await;
    let answer = fixture.slack.say(json!({ "user": "U0ANN", "text": "REST" }));
    fixture.slack.say(json!({ "user": "U0ANN", "text": "definitely REST for this" }));
    assert_eq!(
        pluck(&fixture.check(&asked).await["channel"], "confidence"),
        json!(["high", "medium"])
    );
    fixture
        .call_on(
            &asked,
            "request_clarification",
            json!({ "message_ts": answer, "clarification_request": "Which version?" }),
        )
        .await
        .result();
    assert_eq!(fixture.slack.posts()[1]["text"], ":question: <@U0ANN> Which version?");

    let arguments = json!({ "question_id": asked.id, "message_ts": answer, "interpretation": "Use REST", "confidence": "high" });
    let params = json!({ "name": "slack_confirm_response", "arguments": arguments, "_meta": { "progressToken": 1 } });
    let reply = fixture.client.request("tools/call", params).await;
    assert_eq!(reply.structured()["status"], "confirmed");
    assert_contains(reply.notifications[0].to_string(), "left for corrections");
    assert_eq!(
        pluck(&fixture.slack.message(&answer)["reactions"], "name"),
        json!(["question", "white_check_mark"])
    );
    assert_contains(fixture.blocks(&asked.ts), "*Decided by <@U0ANN>:* Use REST");
    assert_eq!(
        fixture.confirm(&asked, &answer, "Use REST").await.structured()["status"],
        "confirmed"
    );
    assert_contains(
        fixture.confirm(&asked, &answer, "Use SOAP").await.tool_error(),
        "already answered",
    );
    assert_eq!(fixture.slack.posts().len(), 3);

    let stats = fixture.call("get_response_stats", json!({})).await.structured();
    assert_eq!(
        json!([stats["answered"], pluck(&stats["responders"], "user_name")]),
        json!([1, ["ann"]])
    );
    let next = fixture.ask(json!({ "question": "And now?" })).await;
    fixture.slack.say(json!({ "user": "U0ANN", "text": "Hm" }));
    assert_contains(
        fixture.check(&next).await["channel"][0]["reasons"].to_string(),
        "gave 1 of your 1 confirmed answers",
    );
}

/// Confirms `answer`, and calls `meanwhile` with the notice's `ts` once the window is open.
pub(super) async fn confirm_while(
    fixture: &Fixture,
    asked: &Asked,
    answer: &str,
    interpretation: &str,
    meanwhile: impl FnOnce(&str),
) -> Value {
    let before = fixture.slack.posts().len();
    let interfere = async {
        until("the confirmation is posted", async || fixture.slack.posts().len() > before).await;
        meanwhile(&text(&fixture.slack.posts()[before]["ts"]));
    };
    tokio::join!(fixture.confirm(asked, answer, interpretation), interfere).0.structured()
}

#[tokio::test]
async fn a_reply_an_edit_a_deletion_and_a_cross_each_correct_it_in_the_thread_and_in_the_channel() {
    let fixture = Fixture::start(&[]).await;
    let slack = &fixture.slack;
    for (in_thread, kind) in [true, false]
        .into_iter()
        .flat_map(|place| ["reply", "edit", "deletion", "cross_mark"].map(|kind| (place, kind)))
    {
        fixture.reset_rate_limits().await;
        let asked = fixture.ask(json!({ "question": format!("{in_thread} {kind}?"), "allowed_responders": ["U0ANN"] })).await;
        let say = |user: &str, words: &str| {
            slack.say(
                json!({ "user": user, "text": words, "thread_ts": in_thread.then_some(&asked.ts) }),
            )
        };
        let answer = say("U0ANN", "Yes");
        let outcome = confirm_while(&fixture, &asked, &answer, "Go", |notice| {
            slack.react("U0BOB", notice, "x");
            say("U0BOB", "Not mine to say.");
            match kind {
                "reply" => drop(say("U0ANN", "Wait, no")),
                "edit" => slack.edit(&answer, "Wait, no"),
                "deletion" => slack.delete(&answer),
                _ => slack.react("U0ANN", if in_thread { notice } else { &answer }, "x"),
            }
        })
        .await;
        assert_eq!(
            json!([outcome["status"], pluck(&outcome["corrections"], "kind")]),
            json!(["corrected", [kind]]),
            "{in_thread}"
        );
        assert_eq!(
            outcome["corrections"][0]["text"] == "Wait, no",
            ["reply", "edit"].contains(&kind)
        );
        assert_eq!(
            fixture.confirm(&asked, &answer, "Go").await.structured(),
            outcome,
            "a repeat hears the same"
        );
        assert_contains(slack.posts().pop().unwrap().to_string(), "Withdrawn");
        if kind != "deletion" && in_thread {
            fixture.reset_rate_limits().await;
            assert_eq!(
                fixture.confirm(&asked, &answer, "Stop").await.structured()["status"],
                "confirmed",
                "{kind} counts once"
            );
        }
    }
}

#[tokio::test]
async fn what_changed_after_the_agent_looked_is_a_correction_and_an_unread_window_is_not_consent() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Go?" })).await;
    let answer = fixture.slack.reply("U0ANN", &asked.ts, "Yes");
    fixture.check(&asked).await;
    fixture.slack.edit(&answer, "No");
    assert_eq!(
        fixture.confirm(&asked, &answer, "Go").await.structured()["corrections"][0]["kind"],
        "edit"
    );
    assert_contains(text(&fixture.check(&asked).await["message"]), "was corrected");

    fixture.slack.fail("conversations.replies", Fault::RateLimited(600));
    let outcome = fixture.confirm(&asked, &answer, "Stop").await.structured();
    assert!(
        outcome["status"] == "pending" && outcome["retry_after_seconds"].as_u64() > Some(560),
        "{outcome}"
    );
}

#[tokio::test]
async fn the_window_survives_a_dropped_connection_and_a_crash() {
    let mut fixture = Fixture::start(&[("SLACK_CORRECTION_SECONDS", "5")]).await;
    let mut open = Vec::new();
    for question in ["Kept?", "Corrected?"] {
        let asked = fixture.ask(json!({ "question": question })).await;
        let answer = fixture.slack.reply("U0ANN", &asked.ts, "Yes");
        let arguments =
            json!({ "question_id": asked.id, "message_ts": answer, "interpretation": "Go" });
        let params = json!({ "name": "slack_confirm_response", "arguments": arguments, "_meta": { "progressToken": 1 } });
        Events::open(fixture.client.post(fixture.client.message("tools/call", params)))
            .await
            .next()
            .await
            .unwrap();
        open.push((asked, answer));
    }
    fixture.stack.process.kill().await;
    fixture.slack.reply("U0ANN", &open[1].0.ts, "No!");
    (fixture.stack.process, fixture.stack.origin) = fixture.stack.replica().await;
    fixture.client = fixture.client.at(&fixture.stack.url("/mcp"));

    until("it is settled with nobody asking", async || {
        fixture.blocks(&open[0].0.ts).contains("Decided by")
    })
    .await;
    for ((asked, answer), status) in open.iter().zip(["confirmed", "corrected"]) {
        assert_eq!(fixture.confirm(asked, answer, "Go").await.structured()["status"], status);
    }
    assert_eq!(fixture.slack.posts().len(), 4);
}
