use serde_json::json;
use testkit::{assert_contains, drupal::Cut};

use crate::drupal::{KINDS, Newsroom, is_unknown, minimal, unique};

#[tokio::test]
async fn maintenance_says_when_to_retry_and_keeps_the_confirmation() {
    let room = Newsroom::open(&[]).await;
    for kind in KINDS {
        let (title, create) = (unique("After maintenance"), format!("create_{kind}"));
        let agreed = room.alice.agree(&create, minimal(kind, &title)).await;
        room.set_maintenance(true);
        let refused = room.alice.call(&create, agreed.clone()).await;
        room.set_maintenance(false);
        assert_contains(
            refused.tool_error(),
            "in maintenance or too busy, so nothing was changed. Try again in",
        );
        assert_eq!(room.alice.call(&create, agreed).await.structured()["repeated"], false);
        assert_eq!(room.alice.count(kind, &title).await, 1);
    }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_found_and_not_sent_again() {
    let room = Newsroom::open(&[]).await;
    for kind in KINDS {
        let (before, title) = (room.relay.writes(), unique("Lost reply"));
        let cut = async |tool: &str, arguments| {
            room.relay.cut_next_write(Cut::AfterTheWrite);
            room.alice.write(tool, arguments).await
        };
        let uuid = &cut(&format!("create_{kind}"), minimal(kind, &title)).await["uuid"];
        assert_eq!(room.alice.count(kind, &title).await, 1);
        assert_eq!(
            cut(&format!("update_{kind}"), json!({ "uuid": uuid, "title": "New" })).await["title"],
            "New"
        );
        assert_eq!(
            cut("submit_for_review", json!({ "uuid": uuid })).await["moderation_state"],
            "ready_for_review"
        );
        assert_eq!(
            cut(&format!("delete_{kind}"), json!({ "uuid": uuid })).await["status"],
            "deleted"
        );
        assert_eq!(room.relay.writes() - before, 4);
    }
}

#[tokio::test]
async fn a_write_that_may_not_have_arrived_is_unknown_until_it_is_safe_to_repeat() {
    let room = Newsroom::open(&[]).await;
    for kind in KINDS {
        let (title, create, update) =
            (unique("Lost request"), format!("create_{kind}"), format!("update_{kind}"));
        let agreed = room.alice.agree(&create, minimal(kind, &title)).await;
        room.relay.cut_next_write(Cut::BeforeTheWrite);
        assert_contains(
            room.alice.call(&create, agreed.clone()).await.tool_error(),
            "the outcome is unknown",
        );
        let uuid = &room.alice.call(&create, agreed).await.structured()["uuid"];
        assert_eq!(room.alice.count(kind, &title).await, 1);

        let agreed = room.alice.agree(&update, json!({ "uuid": uuid, "title": "New" })).await;
        room.relay.cut_next_write(Cut::BeforeTheWrite);
        let before = room.relay.writes();
        for _ in 0..2 {
            assert_contains(
                room.alice.call(&update, agreed.clone()).await.tool_error(),
                "outcome is unknown",
            );
        }
        assert_eq!(room.relay.writes() - before, 1);
    }
}

#[tokio::test]
async fn a_write_that_was_sent_is_never_said_to_have_changed_nothing() {
    let room = Newsroom::open(&[]).await;
    let agreed = room.alice.agree("create_announcement", minimal("announcement", "Sent")).await;
    room.alice.call("create_announcement", agreed.clone()).await.structured();
    room.set_maintenance(true);
    let repeated = room.alice.call("create_announcement", agreed).await;
    room.set_maintenance(false);
    assert_contains(repeated.tool_error(), "was sent before");
    assert!(is_unknown(&repeated));
}

#[tokio::test]
async fn only_a_write_that_may_have_happened_is_marked_unknown() {
    let room = Newsroom::open(&[]).await;
    for (cut, may_have_happened) in [
        (Cut::Rejected(406), false),
        (Cut::Rejected(429), false),
        (Cut::Rejected(504), true),
        (Cut::BeforeTheWrite, true),
    ] {
        let agreed = room.alice.agree("create_event", minimal("event", "Marked")).await;
        room.relay.cut_next_write(cut);
        let reply = room.alice.call("create_event", agreed).await;
        assert_eq!(is_unknown(&reply), may_have_happened, "{reply:?}");
        assert_eq!(reply.tool_error().contains("nothing was changed"), !may_have_happened);
    }
}
