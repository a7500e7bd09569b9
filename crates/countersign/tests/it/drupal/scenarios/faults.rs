use serde_json::json;
use testkit::{assert_contains, drupal::Cut};

use crate::drupal::{KINDS, TestApp, is_outcome_unknown, minimal, unique};

#[tokio::test]
async fn maintenance_says_when_to_retry_and_keeps_the_confirmation() {
    let app = TestApp::start(&[]).await;
    for kind in KINDS {
        let (title, create) = (unique("After maintenance"), format!("create_{kind}"));
        let confirming = app.alice.preview(&create, minimal(kind, &title)).await;
        app.set_maintenance(true);
        let refused = app.alice.call(&create, confirming.clone()).await;
        app.set_maintenance(false);
        assert_contains(
            refused.tool_error(),
            "in maintenance or too busy, so nothing was changed. Try again in",
        );
        assert_eq!(app.alice.call(&create, confirming).await.structured()["repeated"], false);
        assert_eq!(app.alice.count(kind, &title).await, 1);
    }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_found_and_not_sent_again() {
    let app = TestApp::start(&[]).await;
    for kind in KINDS {
        let (before, title) = (app.relay.writes(), unique("Lost reply"));
        let cut = async |tool: &str, arguments| {
            app.relay.cut_next_write(Cut::AfterTheWrite);
            app.alice.write(tool, arguments).await
        };
        let uuid = &cut(&format!("create_{kind}"), minimal(kind, &title)).await["uuid"];
        assert_eq!(app.alice.count(kind, &title).await, 1);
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
        assert_eq!(app.relay.writes() - before, 4);
    }
}

#[tokio::test]
async fn a_write_that_may_not_have_arrived_is_unknown_until_it_is_safe_to_repeat() {
    let app = TestApp::start(&[]).await;
    for kind in KINDS {
        let (title, create, update) =
            (unique("Lost request"), format!("create_{kind}"), format!("update_{kind}"));
        let confirming = app.alice.preview(&create, minimal(kind, &title)).await;
        app.relay.cut_next_write(Cut::BeforeTheWrite);
        assert_contains(
            app.alice.call(&create, confirming.clone()).await.tool_error(),
            "the outcome is unknown",
        );
        let uuid = &app.alice.call(&create, confirming).await.structured()["uuid"];
        assert_eq!(app.alice.count(kind, &title).await, 1);

        let confirming = app.alice.preview(&update, json!({ "uuid": uuid, "title": "New" })).await;
        app.relay.cut_next_write(Cut::BeforeTheWrite);
        let before = app.relay.writes();
        for _ in 0..2 {
            assert_contains(
                app.alice.call(&update, confirming.clone()).await.tool_error(),
                "outcome is unknown",
            );
        }
        assert_eq!(app.relay.writes() - before, 1);
    }
}

#[tokio::test]
async fn a_write_that_was_sent_is_never_said_to_have_changed_nothing() {
    let app = TestApp::start(&[]).await;
    let confirming =
        app.alice.preview("create_announcement", minimal("announcement", "Sent")).await;
    app.alice.call("create_announcement", confirming.clone()).await.structured();
    app.set_maintenance(true);
    let repeated = app.alice.call("create_announcement", confirming).await;
    app.set_maintenance(false);
    assert_contains(repeated.tool_error(), "was sent before");
    assert!(is_outcome_unknown(&repeated));
}

#[tokio::test]
async fn only_a_write_that_may_have_happened_is_marked_unknown() {
    let app = TestApp::start(&[]).await;
    for (cut, may_have_happened) in [
        (Cut::Rejected(406), false),
        (Cut::Rejected(429), false),
        (Cut::Rejected(504), true),
        (Cut::BeforeTheWrite, true),
    ] {
        let confirming = app.alice.preview("create_event", minimal("event", "Marked")).await;
        app.relay.cut_next_write(cut);
        let reply = app.alice.call("create_event", confirming).await;
        assert_eq!(is_outcome_unknown(&reply), may_have_happened, "{reply:?}");
        assert_eq!(reply.tool_error().contains("nothing was changed"), !may_have_happened);
    }
}
