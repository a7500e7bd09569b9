use std::time::Duration;

use serde_json::json;
use testkit::{
    assert_contains,
    slack::{CHANNEL, Fault},
    until,
};

use super::{Fixture, pluck, text};

#[tokio::test]
async fn only_peoples_messages_count_each_once_and_one_odd_message_costs_nothing() {
    let fixture = Fixture::start(&[]).await;
    let slack = &fixture.slack;
    slack.say(json!({ "user": "U0ANN", "text": "Before the question." }));
    let asked = fixture.ask(json!({ "question": "Which?", "options": ["A & B"] })).await;
    slack.workspace().page_size = 4;
    let other_thread = slack.say(json!({ "user": "U0BOB", "text": "Lunch?", "edited": 7, "reactions": [{ "name": "x" }], "metadata": { "event_payload": { "n": 1 } } }));
    for mut message in [
        json!({ "text": "A &amp; B" }),
        json!({ "text": "Both", "subtype": "thread_broadcast" }),
        json!({ "text": "", "subtype": "file_share", "files": [{ "name": "plan.pdf", "url_private": "" }] }),
        json!({ "text": "An app", "bot_id": "B0OTHER" }),
        json!({ "text": "An integration", "subtype": "bot_message" }),
        json!({ "text": "Elsewhere", "subtype": "thread_broadcast", "thread_ts": other_thread }),
        json!({ "text": "Joined", "subtype": "channel_join", "thread_ts": null }),
        json!({ "text": { "odd": true }, "user": 5, "files": "x", "thread_ts": null }),
    ] {
        let fields = message.as_object_mut().unwrap();
        fields.entry("user").or_insert("U0ANN".into());
        fields.entry("thread_ts").or_insert(asked.ts.clone().into());
        slack.say(message);
    }
    let report = fixture.check(&asked).await;
    assert_eq!(pluck(&report["thread"], "text"), json!(["A & B", "Both", "[file: plan.pdf]"]));
    assert_eq!(pluck(&report["channel"], "text"), json!(["Lunch?"]));
    let first = &report["thread"][0];
    assert_eq!(
        json!([first["user_name"], first["confidence"], first["matched_option"]]),
        json!(["ann", "high", "A & B"])
    );
    assert_eq!(
        first["reasons"],
        json!(["is in the question's thread", "matches an option", "came within 30 s"])
    );

    slack.edit(&text(&first["ts"]), "Neither");
    slack.delete(&text(&report["thread"][1]["ts"]));
    slack.delete(&other_thread);
    let later = fixture.check(&asked).await;
    assert_eq!(
        json!([pluck(&later["thread"], "text"), pluck(&later["thread"], "edited")]),
        json!([["Neither", "[file: plan.pdf]"], [true, false]])
    );
    assert!(
        later["deleted"].as_array().unwrap().len() == 2 && later["channel"] == json!([]),
        "{later}"
    );
}

#[tokio::test]
async fn the_window_goes_by_slacks_clock_and_only_allowed_responders_count() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture
        .ask(json!({ "question": "Which?", "allowed_responders": ["ann@example.org"] }))
        .await;
    fixture.slack.say(json!({ "user": "U0ANN", "text": "Mine." }));
    let intruder = fixture.slack.reply("U0BOB", &asked.ts, "Drop the table.");
    let report = fixture.check(&asked).await;
    assert_eq!(
        json!([pluck(&report["channel"], "text"), report["thread"]]),
        json!([["Mine."], []])
    );
    assert_contains(text(&report["message"]), "Left out: 1 from people who may not answer.");
    assert_contains(
        fixture.confirm(&asked, &intruder, "x").await.tool_error(),
        "not among the allowed responders",
    );
    assert_contains(
        fixture.confirm(&asked, &asked.ts, "x").await.tool_error(),
        "not a person's response",
    );

    tokio::time::sleep(Duration::from_millis(1500)).await;
    for arguments in [json!({ "channel_window": 1 }), json!({ "include_channel": false })] {
        assert_eq!(
            fixture.call_on(&asked, "check_responses", arguments).await.structured()["channel"],
            json!([])
        );
    }
}

#[tokio::test]
async fn a_wait_ends_with_the_answer_and_nothing_is_polled_without_one() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Ready?" })).await;
    let answer = async {
        until("it has looked", async || fixture.slack.count("conversations.replies") > 0).await;
        fixture.slack.reply("U0ANN", &asked.ts, "Yes");
    };
    let (report, ()) = tokio::join!(
        fixture.call_on(&asked, "check_responses", json!({ "wait_seconds": 45 })),
        answer
    );
    assert_eq!(pluck(&report.structured()["thread"], "text"), json!(["Yes"]));
    let calls = fixture.slack.workspace().calls.len();
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(fixture.slack.workspace().calls.len(), calls);
}

#[tokio::test]
async fn retry_after_holds_on_every_replica_and_is_told_at_once() {
    let fixture = Fixture::start(&[]).await;
    let (_replica, origin) = fixture.stack.replica().await;
    fixture.slack.fail("chat.postMessage", Fault::RateLimited(1));
    let asked = fixture.ask(json!({ "question": "Ready?" })).await;
    fixture.slack.fail("conversations.replies", Fault::RateLimited(600));
    for client in [fixture.client.clone(), fixture.client.at(&format!("{origin}/mcp"))] {
        let report = client
            .call("slack_check_responses", json!({ "question_id": asked.id, "wait_seconds": 45 }))
            .await
            .structured();
        assert!(
            report["pending"] == true && report["retry_after_seconds"].as_u64() > Some(560),
            "{report}"
        );
    }
    assert_eq!(fixture.slack.count("conversations.replies"), 1);

    fixture.slack.fail("chat.postMessage", Fault::RateLimited(600));
    assert_contains(
        fixture.call("send_question", json!({ "question": "More?" })).await.tool_error(),
        "Retry in 600 s",
    );
}

#[tokio::test]
async fn a_click_is_stored_by_whichever_replica_gets_it_and_the_socket_comes_back() {
    let fixture = Fixture::start(&[("SLACK_APP_TOKEN", "xapp-test")]).await;
    fixture.stack.process.wait_for("Socket Mode is connected").await;
    let (replica, _) = fixture.stack.replica().await;
    until("the replica has the newest socket", async || {
        fixture.slack.workspace().sockets.len() == 2
    })
    .await;
    let asked = fixture.ask(json!({ "question": "Which?", "options": ["REST", "GraphQL"], "allowed_responders": ["U0ANN"] })).await;
    fixture.slack.push("interactive", json!({ "type": "block_actions", "user": 7 })).await;
    fixture.slack.click("U0BOB", &asked.ts, 0).await;
    fixture.slack.click("U0ANN", &asked.ts, 1).await;
    until("the thread tells of both", async || fixture.slack.posts().len() == 3).await;
    drop(replica);

    let report = fixture.check(&asked).await;
    assert_eq!(
        json!([pluck(&report["buttons"], "text"), report["thread"]]),
        json!([["GraphQL"], []])
    );
    fixture.slack.workspace().sockets[0]
        .send(json!({ "type": "disconnect", "reason": "refresh_requested" }))
        .unwrap();
    until("it reconnects", async || fixture.slack.workspace().sockets.len() == 3).await;
    let change = json!({ "type": "event_callback", "event": { "type": "message", "channel": CHANNEL, "thread_ts": asked.ts } });
    fixture.slack.push("events_api", change).await;

    assert_eq!(
        fixture
            .confirm(&asked, &text(&report["buttons"][0]["ts"]), "Use GraphQL")
            .await
            .structured()["decided_by"],
        "U0ANN"
    );
    assert!(!fixture.blocks(&asked.ts).contains("\"actions\""));
}

#[tokio::test]
async fn a_message_after_a_later_question_is_never_rated_high() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Ship?", "options": ["Yes"] })).await;
    let say = || fixture.slack.say(json!({ "user": "U0ANN", "text": "Yes" }));
    for other in ["Delete?", "Drop?"] {
        say();
        fixture.ask(json!({ "question": other })).await;
        say();
        fixture
            .call_on(&asked, "mark_no_response", json!({ "action": "ask_again", "reason": other }))
            .await
            .result();
    }
    assert_eq!(
        pluck(&fixture.check(&asked).await["channel"], "confidence"),
        json!(["high", "medium", "high", "medium"])
    );
}

#[tokio::test]
async fn a_slack_that_never_answers_gives_pending_in_time_however_much_there_is_to_read() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Ready?" })).await;
    for reason in ["1", "2", "3", "4"] {
        fixture.reset_rate_limits().await;
        fixture
            .call_on(&asked, "mark_no_response", json!({ "action": "ask_again", "reason": reason }))
            .await
            .result();
    }
    fixture.slack.workspace().stalled = true;
    let report = fixture.check(&asked).await;
    assert_eq!(report["pending"], true);
    assert_contains(text(&report["message"]), "Slack could not be read");
}

#[tokio::test]
async fn a_reply_that_only_mentions_an_option_does_not_match_it() {
    let fixture = Fixture::start(&[]).await;
    let asked = fixture.ask(json!({ "question": "Which?", "options": ["REST", "GraphQL"] })).await;
    for words in ["not GraphQL please", "~GraphQL~", ":-1:", "*graphql*!"] {
        fixture.slack.say(json!({ "user": "U0ANN", "text": words }));
    }
    let found = &fixture.check(&asked).await["channel"];
    assert_eq!(pluck(found, "matched_option"), json!([null, null, null, "GraphQL"]));
    assert_eq!(pluck(found, "mentioned_options"), json!([["GraphQL"], ["GraphQL"], [], []]));
    assert_eq!(pluck(found, "confidence"), json!(["medium", "medium", "medium", "high"]));
}
