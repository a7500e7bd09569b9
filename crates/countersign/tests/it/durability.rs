use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use testkit::{Client, Era, until};
use tokio::{sync::watch, task::JoinSet};

use crate::up;

const WANTED: usize = 1000;

#[tokio::test(flavor = "multi_thread")]
async fn acknowledged_feedback_survives_kill_9_and_is_all_analysed() {
    let mut stack = up("[limits]\ncalls_per_minute = 0").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let (url, acknowledged) =
        (watch::Sender::new(client.url.clone()), Arc::<Mutex<BTreeSet<_>>>::default());
    let count = || acknowledged.lock().unwrap().len();
    let senders: JoinSet<_> = (0..8)
        .map(|sender| {
            keep_sending(sender, client.clone(), url.subscribe(), Arc::clone(&acknowledged))
        })
        .collect();

    let mut kills = 0;
    while count() < WANTED {
        // By count, so that a fast machine is killed as often as a slow one.
        let next = count() + fastrand::usize(20..100);
        let deadline = std::time::Instant::now() + Duration::from_mins(1);
        while count() < next {
            assert!(std::time::Instant::now() < deadline, "feedback is no longer acknowledged");
            tokio::time::sleep(Duration::from_micros(fastrand::u64(500..3000))).await;
        }
        stack.crash_and_restart().await;
        url.send_replace(stack.url("/mcp"));
        kills += 1;
    }
    drop(url);
    senders.join_all().await;
    assert!(kills >= 5, "only {kills} kills");

    let client = client.at(&stack.url("/mcp"));
    let pending = async || {
        client
            .call("feedback_search_feedback", json!({ "analysis_status": "pending" }))
            .await
            .structured()
    };
    until("nothing is pending", async || pending().await["items"] == json!([])).await;
    let (mut stored, mut cursor) = (Vec::new(), json!(""));
    while !cursor.is_null() {
        let mut page = client
            .call("feedback_search_feedback", json!({ "limit": 100, "cursor": cursor }))
            .await
            .structured();
        for item in page["items"].as_array().unwrap() {
            assert!(
                item["analysis_status"] == "completed" && item["analysis"]["sentiment"].is_string(),
                "{item}"
            );
            stored.push((item["id"].to_string(), item["feedback"].as_str().unwrap().to_owned()));
        }
        cursor = page["next_cursor"].take();
    }
    let texts: BTreeSet<_> = stored.iter().map(|(_, text)| text).collect();
    assert_eq!(texts.len(), stored.len(), "something is stored twice");
    let lost: Vec<_> =
        acknowledged.lock().unwrap().difference(&stored.into_iter().collect()).cloned().collect();
    assert_eq!(lost, []);
}

/// Sends until `url` closes, and notes the id and text of whatever is acknowledged.
async fn keep_sending(
    sender: usize,
    client: Client,
    mut url: watch::Receiver<String>,
    acknowledged: Arc<Mutex<BTreeSet<(String, String)>>>,
) {
    for number in 0_u32.. {
        let (client, text) =
            (client.at(&url.borrow_and_update()), format!("Sender {sender} says {number}."));
        let message = client.message(
            "tools/call",
            json!({ "name": "feedback_send_feedback", "arguments": { "feedback": text } }),
        );
        let reply = async { client.post(message).send().await?.json::<Value>().await };
        match reply
            .await
            .ok()
            .and_then(|reply| reply.pointer("/result/structuredContent/id").cloned())
        {
            Some(id) => drop(acknowledged.lock().unwrap().insert((id.to_string(), text))),
            // The old port may be anyone's by now, so wait for the new one.
            None => drop(tokio::time::timeout(Duration::from_secs(20), url.changed()).await),
        }
        if url.has_changed().is_err() {
            return;
        }
    }
}
