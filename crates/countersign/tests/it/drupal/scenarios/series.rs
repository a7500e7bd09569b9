//! Changes to a series whose occurrences have registrations and staff edits.

use serde_json::{Value, json};
use testkit::{assert_contains, drupal::Act};

use crate::drupal::{Newsroom, with};

fn weekly(uuid: &Value, end_date: &str, time: &str) -> Value {
    json!({ "uuid": uuid, "timezone": "UTC", "recurrence": {
        "frequency": "weekly", "start_date": "2037-03-02", "end_date": end_date, "start_time": time, "duration_minutes": 60,
    } })
}

/// Five published Mondays: with a registrant, archived, deleted, edited, and untouched.
async fn series(room: &Newsroom) -> Value {
    let fields = json!({ "title": "Hours", "event_type": "Training", "location": "Online" });
    let mut arguments = with(weekly(&Value::Null, "2037-03-30", "14:00"), &fields);
    arguments.as_object_mut().unwrap().remove("uuid");
    let uuid = room.alice.write("create_event", arguments).await["uuid"].clone();
    room.publish_latest(&uuid);
    for (place, act) in [(0, Act::Register), (1, Act::Archive), (3, Act::Edit), (2, Act::Delete)] {
        room.act_on(&uuid, place, act);
    }
    uuid
}

#[tokio::test]
async fn a_longer_series_keeps_what_its_occurrences_have() {
    let room = Newsroom::open(&[]).await;
    let uuid = &series(&room).await;
    let longer = weekly(uuid, "2037-04-06", "14:00");
    let preview = room.alice.call("update_event", longer.clone()).await.structured();
    let saved = room.alice.write("update_event", longer).await;
    room.alice.write("submit_for_review", json!({ "uuid": uuid })).await;
    room.publish_latest(uuid);
    assert_eq!(
        room.instances(uuid),
        json!([
            ["2037-03-02T14:00:00", 1, false, true],
            ["2037-03-09T14:00:00", 0, false, false],
            ["2037-03-23T14:00:00", 0, true, true],
            ["2037-03-30T14:00:00", 0, false, true],
            ["2037-04-06T14:00:00", 0, false, true],
        ])
    );
    let shown = room.alice.call("get_event", json!({ "uuid": uuid })).await.structured();
    assert_eq!(shown["occurrence_count"], 4);
    assert_eq!([&preview["occurrences"], &saved["occurrences"]], [&shown["occurrences"]; 2]);
    assert_contains(preview["warnings"].to_string(), "These stay cancelled: 2037-03-09");
}

#[tokio::test]
async fn a_new_time_moves_the_occurrences_with_what_they_have() {
    let room = Newsroom::open(&[]).await;
    let uuid = &series(&room).await;
    room.alice.write("update_event", weekly(uuid, "2037-03-23", "15:00")).await;
    room.publish_latest(uuid);
    assert_eq!(
        room.instances(uuid),
        json!([
            ["2037-03-02T15:00:00", 1, false, true],
            ["2037-03-09T14:00:00", 0, false, false],
            ["2037-03-23T15:00:00", 0, true, true],
        ])
    );
}

#[tokio::test]
async fn no_schedule_loses_a_registration_or_a_staff_edit() {
    let room = Newsroom::open(&[]).await;
    let uuid = &series(&room).await;
    let mut tuesdays = weekly(uuid, "2037-03-31", "14:00");
    tuesdays["recurrence"]["days"] = json!(["tuesday"]);
    for (change, named) in [
        (tuesdays, "2037-03-02T15:00:00+00:00 (Monday), with 1 registration"),
        (
            weekly(uuid, "2037-03-16", "14:00"),
            "2037-03-23T15:00:00+00:00 (Monday), edited by staff",
        ),
    ] {
        assert_contains(room.alice.call("update_event", change).await.tool_error(), named);
    }

    // Someone registers for a date that the pending revision leaves out.
    room.alice.write("update_event", weekly(uuid, "2037-03-23", "14:00")).await;
    room.act_on(uuid, 3, Act::Register);
    room.publish_latest(uuid);
    assert_eq!(room.instances(uuid)[3], json!(["2037-03-30T14:00:00", 1, false, true]));
}

#[tokio::test]
async fn a_deletion_is_confirmed_for_the_losses_that_it_named() {
    let room = Newsroom::open(&[]).await;
    let uuid = &series(&room).await;
    let delete = json!({ "uuid": uuid, "confirm_title": "Hours" });
    let preview = room.alice.call("delete_event", delete.clone()).await.structured();
    for named in ["deletes 1 registration", "edited by staff", "cancelled by staff"] {
        assert_contains(preview["warnings"].to_string(), named);
    }
    room.act_on(uuid, 0, Act::Register);
    let agreed = with(delete.clone(), &json!({ "confirmation": preview["confirmation"] }));
    assert_contains(room.alice.call("delete_event", agreed).await.tool_error(), "has changed");
    assert_eq!(room.alice.write("delete_event", delete).await["status"], "deleted");
}
