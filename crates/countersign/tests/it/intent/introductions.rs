//! Asking a match to meet, answering, and dismissing.

use futures::future::join_all;
use serde_json::{Value, json};
use testkit::{Era, Reply, Stack, assert_contains};

use super::{Backend::Protocol, TestBed, UserClient, pluck};
use crate::up;

/// Someone who has an intent that matches everyone else's here.
async fn member(stack: &Stack, flags: &str) -> UserClient {
    let user = UserClient(stack.client(Era::Modern, flags).await);
    user.save("Chess on Mondays").await;
    user
}

async fn ask(user: &UserClient, subject: &str, contact: &str) -> Reply {
    let note = "Shall we play? Write to early@example.org";
    user.call(
        "request_introduction",
        json!({ "subject": subject, "note": note, "contact": contact }),
    )
    .await
}

async fn list(user: &UserClient) -> Value {
    user.call("list_introductions", json!({})).await.structured()["introductions"].take()
}

async fn exported(stack: &Stack, subject: &str) -> Value {
    let export = stack.run(&["person", "export", "--sub", subject]).await.ok();
    serde_json::from_str::<Value>(&export).unwrap()["data"]["intent"].take()
}

#[tokio::test]
async fn contacts_are_seen_only_after_a_yes_and_an_erasure_takes_the_introduction() {
    let stack = up("").await;
    let (ann, ben) = (
        member(&stack, "--sub ann@example.org").await,
        member(&stack, "--sub ben@example.org").await,
    );
    let subject = ann.matched_subjects(json!({})).await[0].as_str().unwrap().to_owned();
    let sent = ask(&ann, &subject, "mistyped").await.structured();
    assert_eq!(ask(&ann, &subject, "ann@home.example").await.structured(), sent);
    assert_contains(
        ben.call("discover_matches", json!({})).await.content(),
        "1 introduction(s) wait",
    );
    for seen in
        [list(&ben).await, exported(&stack, "ben@example.org").await["introductions"].take()]
    {
        assert!(
            seen.to_string().contains("Shall we play?")
                && !seen.to_string().contains("ann@")
                && !seen.to_string().contains("early@"),
            "{seen}"
        );
    }
    for user in [&ann, &ben] {
        assert_eq!(user.matched_subjects(json!({})).await, json!([]));
        assert_eq!(
            user.matched_subjects(json!({ "excludeDiscovered": false }))
                .await
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }

    let yes = json!({ "id": sent["id"], "accept": true, "contact": "+44 20 7946 0000" });
    for outsider in [&ann, &member(&stack, "--sub cat --role admin").await] {
        assert_contains(
            outsider.call("answer_introduction", yes.clone()).await.tool_error(),
            "No introduction",
        );
    }
    let bare = ben.call("answer_introduction", json!({ "id": sent["id"], "accept": true })).await;
    assert_contains(bare.tool_error(), "Give a contact");
    assert_eq!(
        ben.call("answer_introduction", yes).await.structured()["contact"],
        "ann@home.example"
    );
    assert_eq!(list(&ann).await[0]["contact"], "+44 20 7946 0000");
    let late = ben.call("answer_introduction", json!({ "id": sent["id"], "accept": false })).await;
    assert_contains(late.tool_error(), "cannot be declined now");
    assert_contains(exported(&stack, "ben@example.org").await.to_string(), "ann@home.example");

    ann.call("dismiss_match", json!({ "subject": subject })).await.structured();
    stack.run(&["person", "erase", "--sub", "ben@example.org"]).await.ok();
    let left = exported(&stack, "ann@example.org").await;
    assert!(list(&ann).await == json!([]) && left.get("dismissals").is_none(), "{left}");
}

#[tokio::test]
async fn a_decline_or_a_dismissal_looks_like_silence() {
    let stack = up("").await;
    let (ann, ben) = (member(&stack, "--sub ann").await, member(&stack, "--sub ben").await);
    let id = ask(&ann, "ben", "Room 4").await.structured()["id"].take();
    let seen_by_ann = async || {
        let matches =
            ann.call("discover_matches", json!({ "excludeDiscovered": false })).await.structured();
        [
            list(&ann).await,
            matches,
            ask(&ann, "ben", "Room 4").await.structured(),
            exported(&stack, "ann").await,
        ]
    };
    let silence = seen_by_ann().await;

    let declined = ben
        .call("answer_introduction", json!({ "id": id, "accept": false, "contact": "Room 9" }))
        .await
        .structured();
    assert_eq!((&declined["state"], declined.get("contact")), (&json!("declined"), None));
    assert_eq!(seen_by_ann().await, silence);
    ben.call("dismiss_match", json!({ "subject": "ann" })).await.structured();
    assert_eq!((seen_by_ann().await, list(&ben).await), (silence, json!([])));
}

#[tokio::test]
async fn a_dismissed_match_stays_away_and_their_request_is_withdrawn() {
    let stack = up("").await;
    let (ann, ben) = (member(&stack, "--sub ann").await, member(&stack, "--sub ben").await);
    let id = ask(&ann, "ben", "Room 4").await.structured()["id"].take();
    ann.call("dismiss_match", json!({ "subject": "ben" })).await.structured();
    ben.save("Chess on Fridays too").await;
    let everyone = json!({ "excludeDiscovered": false });
    assert_eq!(ann.matched_subjects(everyone.clone()).await, json!([]));
    let yes = ben
        .call("answer_introduction", json!({ "id": id, "accept": true, "contact": "Room 9" }))
        .await;
    assert_contains(yes.tool_error(), "withdrawn");

    ann.call("dismiss_match", json!({ "subject": "ben", "restore": true })).await.structured();
    assert_eq!(ann.matched_subjects(everyone).await, json!(["ben"]));
    assert!(
        list(&ben).await == json!([])
            && exported(&stack, "ben").await.get("introductions").is_none()
    );

    ask(&ann, "ben", "Room 5").await.structured();
    assert_eq!(ask(&ben, "ann", "Room 9").await.structured()["contact"], "Room 5");
}

#[tokio::test]
async fn two_who_ask_each_other_meet() {
    let stack = up("").await;
    let (ann, ben) = (member(&stack, "--sub ann").await, member(&stack, "--sub ben").await);
    tokio::join!(ask(&ann, "ben", "Room 4"), ask(&ben, "ann", "Room 9"));
    assert_eq!(
        [pluck(&list(&ann).await, "contact"), pluck(&list(&ben).await, "contact")],
        [json!(["Room 9"]), json!(["Room 4"])]
    );
}

#[tokio::test]
async fn only_matches_can_be_asked_and_only_ten_a_day() {
    let bed = TestBed::bare().await;
    let ann = bed.user("ann");
    ann.save("Chess").await;
    bed.user_with("elsewhere", json!({ "org": "other" })).save("Chess").await;
    bed.user("unrelated").save("Sailing").await;
    let hidden = json!({ "fullInputText": "Chess", "incognito": true });
    bed.user("hidden").call("extract_intent", hidden).await.structured();
    for subject in ["elsewhere", "unrelated", "hidden", "nobody", "ann"] {
        assert_contains(ask(&ann, subject, "Room 4").await.tool_error(), "not among your matches");
    }

    let names: Vec<_> = (0..12).map(|number| format!("player{number}")).collect();
    for name in &names {
        bed.user(name).save("Chess").await;
    }
    let replies = join_all(names.iter().map(|name| ask(&ann, name, "Room 4"))).await;
    assert_eq!(replies.iter().filter(|reply| reply.text.contains("which is the limit")).count(), 2);
}

#[tokio::test]
async fn index_network_offers_no_introductions() {
    let names = TestBed::start(Protocol, &[]).await.user("ann").0.tool_names().await.join(" ");
    assert!(names.contains("intent_discover_matches") && !names.contains("introduction"));
}
