use std::{collections::BTreeMap, time::Instant};

use serde_json::{Value, json};

use crate::drupal::{KINDS, NEWS, TestApp, minimal, unique};

#[tokio::test]
async fn lists_go_past_drupals_page_and_tell_the_true_state() {
    let app = TestApp::start(&[("DRUPAL_HOURLY_QUOTA", "0")]).await;
    let (bob, run) = (app.author("bob").await, unique("Many"));
    let titles: Vec<_> = (0..55).map(|number| format!("{run} {number}")).collect();
    for kind in KINDS {
        let mut uuids = Vec::new();
        for title in titles.iter().rev() {
            uuids.push(bob.draft(kind, title).await);
        }
        bob.write("submit_for_review", json!({ "uuid": uuids[0] })).await;
        if kind == "announcement" {
            app.publish(NEWS, &uuids[1]).await;
            assert_eq!(bob.titles(kind, json!({ "status": "published" })).await[0], titles[53]);
        }
        for limit in [7, 100] {
            assert_eq!(bob.titles(kind, json!({ "limit": limit })).await[..55], titles);
        }
        let mut waiting = bob.titles(kind, json!({ "status": "Ready for review" })).await;
        waiting.retain(|title| title.starts_with(&run));
        assert_eq!(waiting, titles[54..]);
    }
    let tags = bob.call("list_tags", json!({ "query": "TOPIC-5" })).await.structured();
    assert_eq!((&tags["total"], &tags["tags"][9]), (&json!(10), &json!("topic-59")));
}

/// `just test-drupal` shows the times.
#[tokio::test]
async fn every_tool_works_twenty_times_in_a_row() {
    let app = TestApp::start(&[("DRUPAL_HOURLY_QUOTA", "0")]).await;
    let mut times = BTreeMap::<_, Vec<_>>::new();
    let mut timed = async |tool: String, mut arguments: Value| loop {
        let started = Instant::now();
        let result = app.alice.call(&tool, arguments.clone()).await.structured();
        let step = if result["status"] == "preview" { " (preview)" } else { "" };
        times.entry(format!("{tool}{step}")).or_default().push(started.elapsed());
        match result.get("confirmation") {
            Some(confirmation) => arguments["confirmation"] = confirmation.clone(),
            None => return result,
        }
    };
    for _ in 0..20 {
        for kind in KINDS {
            let uuid =
                timed(format!("create_{kind}"), minimal(kind, "Timed")).await["uuid"].clone();
            timed(format!("update_{kind}"), json!({ "uuid": uuid, "title": "Retimed" })).await;
            timed("submit_for_review".into(), json!({ "uuid": uuid })).await;
            assert_eq!(
                timed(format!("get_{kind}"), json!({ "uuid": uuid })).await["title"],
                "Retimed"
            );
            assert_eq!(timed(format!("get_my_{kind}s"), json!({})).await["items"][0]["uuid"], uuid);
            timed(format!("delete_{kind}"), json!({ "uuid": uuid })).await;
        }
        timed("list_tags".into(), json!({})).await;
        timed("list_affinity_groups".into(), json!({})).await;
    }
    for (tool, mut times) in times {
        times.sort();
        println!("{tool:32} p95 {:5} ms", times[times.len() * 95 / 100 - 1].as_millis());
    }
}
