use serde_json::{Value, json};
use testkit::{Events, assert_contains, slack::Fault, until};

use super::{Asked, Office, each, text};

#[tokio::test]
async fn a_question_is_asked_checked_clarified_and_confirmed() {
    let office = Office::open(&[]).await;
    let question = json!({ "question": "REST or GraphQL?", "options": ["REST", "GraphQL"], "priority": "normal", "response_type": "quick" });
    let asked = office.ask(question).await;
    let answer = office.slack.say(json!({ "user": "U0ANN", "text": "REST" }));
    office.slack.say(json!({ "user": "U0ANN", "text": "definitely REST for this" }));
    assert_eq!(
        each(&office.check(&asked).await["channel"], "confidence"),
        json!(["high", "medium"])
    );
    office
        .about(
            &asked,
            "request_clarification",
            json!({ "message_ts": answer, "clarification_request": "Which version?" }),
        )
        .await
        .result();
    assert_eq!(office.slack.posts()[1]["text"], ":question: <@U0ANN> Which version?");

    let arguments = json!({ "question_id": asked.id, "message_ts": answer, "interpretation": "Use REST", "confidence": "high" });
    let params = json!({ "name": "slack_confirm_response", "arguments": arguments, "_meta": { "progressToken": 1 } });
    let reply = office.client.request("tools/call", params).await;
    assert_eq!(reply.structured()["status"], "confirmed");
    assert_contains(reply.notifications[0].to_string(), "left for corrections");
    assert_eq!(
        each(&office.slack.message(&answer)["reactions"], "name"),
        json!(["question", "white_check_mark"])
    );
    assert_contains(office.shown(&asked.ts), "*Decided by <@U0ANN>:* Use REST");
    assert_eq!(
        office.confirm(&asked, &answer, "Use REST").await.structured()["status"],
        "confirmed"
    );
    assert_contains(
        office.confirm(&asked, &answer, "Use SOAP").await.tool_error(),
        "already answered",
    );
    assert_eq!(office.slack.posts().len(), 3);

    let stats = office.call("get_response_stats", json!({})).await.structured();
    assert_eq!(
        json!([stats["answered"], each(&stats["responders"], "user_name")]),
        json!([1, ["ann"]])
    );
    let next = office.ask(json!({ "question": "And now?" })).await;
    office.slack.say(json!({ "user": "U0ANN", "text": "Hm" }));
    assert_contains(
        office.check(&next).await["channel"][0]["reasons"].to_string(),
        "gave 1 of your 1 confirmed answers",
    );
}

/// Confirms `answer`, and has `meanwhile` happen once the window is open. It gets the notice's `ts`.
pub(super) async fn confirm_while(
    office: &Office,
    asked: &Asked,
    answer: &str,
    interpretation: &str,
    meanwhile: impl FnOnce(&str),
) -> Value {
    let before = office.slack.posts().len();
    let interfere = async {
        until("the confirmation is posted", async || office.slack.posts().len() > before).await;
        meanwhile(&text(&office.slack.posts()[before]["ts"]));
    };
    tokio::join!(office.confirm(asked, answer, interpretation), interfere).0.structured()
}

#[tokio::test]
async fn a_reply_an_edit_a_deletion_and_a_cross_each_correct_it_in_the_thread_and_in_the_channel() {
    let office = Office::open(&[]).await;
    let slack = &office.slack;
    for (in_thread, kind) in [true, false]
        .into_iter()
        .flat_map(|place| ["reply", "edit", "deletion", "cross_mark"].map(|kind| (place, kind)))
    {
        office.refill().await;
        let asked = office.ask(json!({ "question": format!("{in_thread} {kind}?"), "allowed_responders": ["U0ANN"] })).await;
        let say = |user: &str, words: &str| {
            slack.say(
                json!({ "user": user, "text": words, "thread_ts": in_thread.then_some(&asked.ts) }),
            )
        };
        let answer = say("U0ANN", "Yes");
        let outcome = confirm_while(&office, &asked, &answer, "Go", |notice| {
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
            json!([outcome["status"], each(&outcome["corrections"], "kind")]),
            json!(["corrected", [kind]]),
            "{in_thread}"
        );
        assert_eq!(
            outcome["corrections"][0]["text"] == "Wait, no",
            ["reply", "edit"].contains(&kind)
        );
        assert_eq!(
            office.confirm(&asked, &answer, "Go").await.structured(),
            outcome,
            "a repeat hears the same"
        );
        assert_contains(slack.posts().pop().unwrap().to_string(), "Withdrawn");
        if kind != "deletion" && in_thread {
            office.refill().await;
            assert_eq!(
                office.confirm(&asked, &answer, "Stop").await.structured()["status"],
                "confirmed",
                "{kind} counts once"
            );
        }
    }
}

#[tokio::test]
async fn what_changed_after_the_agent_looked_is_a_correction_and_an_unread_window_is_not_consent() {
    let office = Office::open(&[]).await;
    let asked = office.ask(json!({ "question": "Go?" })).await;
    let answer = office.slack.reply("U0ANN", &asked.ts, "Yes");
    office.check(&asked).await;
    office.slack.edit(&answer, "No");
    assert_eq!(
        office.confirm(&asked, &answer, "Go").await.structured()["corrections"][0]["kind"],
        "edit"
    );
    assert_contains(text(&office.check(&asked).await["message"]), "was corrected");

    office.slack.fail("conversations.replies", Fault::RateLimited(600));
    let outcome = office.confirm(&asked, &answer, "Stop").await.structured();
    assert!(
        outcome["status"] == "pending" && outcome["retry_after_seconds"].as_u64() > Some(560),
        "{outcome}"
    );
}

#[tokio::test]
async fn the_window_survives_a_dropped_connection_and_a_crash() {
    let mut office = Office::open(&[("SLACK_CORRECTION_SECONDS", "5")]).await;
    let mut open = Vec::new();
    for question in ["Kept?", "Corrected?"] {
        let asked = office.ask(json!({ "question": question })).await;
        let answer = office.slack.reply("U0ANN", &asked.ts, "Yes");
        let arguments =
            json!({ "question_id": asked.id, "message_ts": answer, "interpretation": "Go" });
        let params = json!({ "name": "slack_confirm_response", "arguments": arguments, "_meta": { "progressToken": 1 } });
        Events::open(office.client.post(office.client.message("tools/call", params)))
            .await
            .next()
            .await
            .unwrap();
        open.push((asked, answer));
    }
    office.stack.process.kill().await;
    office.slack.reply("U0ANN", &open[1].0.ts, "No!");
    (office.stack.process, office.stack.origin) = office.stack.replica().await;
    office.client = office.client.at(&office.stack.url("/mcp"));

    until("it is settled with nobody asking", async || {
        office.shown(&open[0].0.ts).contains("Decided by")
    })
    .await;
    for ((asked, answer), status) in open.iter().zip(["confirmed", "corrected"]) {
        assert_eq!(office.confirm(asked, answer, "Go").await.structured()["status"], status);
    }
    assert_eq!(office.slack.posts().len(), 4);
}
