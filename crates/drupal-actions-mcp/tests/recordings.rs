//! Holds the fake site to what a real one answered. Run by `just test-recordings DIR`.

#![cfg(test)]

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use testkit::drupal::FakeDrupal;

/// The rest were recorded with other permissions, with a stand-in for our module, or with events
/// over JSON:API, none of which the server uses.
const REPLAYED: &[RangeInclusive<u8>] = &[
    1..=17,
    19..=33,
    43..=63,
    65..=67,
    70..=71,
    76..=78,
    80..=85,
    87..=92,
    96..=96,
    100..=100,
    109..=109,
    117..=123,
    125..=130,
    132..=132,
    159..=163,
];
/// What the server reads of a resource.
const READ: [&str; 17] = [
    "/type",
    "/attributes/name",
    "/attributes/title",
    "/attributes/status",
    "/attributes/moderation_state",
    "/attributes/body/value",
    "/attributes/body/format",
    "/attributes/body/summary",
    "/attributes/field_affiliation",
    "/attributes/field_news_external_link",
    "/attributes/field_choose_where_to_share_this",
    "/relationships/uid/data/id",
    "/relationships/field_tags/data/0/id",
    "/relationships/field_tags/data/1/id",
    "/relationships/field_affinity_group_node/data/0/id",
    "/relationships/field_coordinator/data/0/id",
    "/id",
];

#[tokio::test]
async fn the_fake_site_answers_as_the_real_one_did() {
    let directory = std::env::var("RECORDINGS").expect("`RECORDINGS` names the directory");
    let files = std::fs::read_dir(format!("{directory}/drupal")).unwrap();
    let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    files.sort();

    let (fake, http) = (seeded().await, reqwest::Client::builder().no_proxy().build().unwrap());
    for number in REPLAYED.iter().cloned().flatten() {
        let file = &files[usize::from(number) - 1];
        let recording: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let (request, real) = (&recording["request"], &recording["response"]);
        {
            let mut site = fake.site();
            site.has_author_hook = recording["site"]["acting_user_hook"] != "off";
            (site.read_only, site.in_maintenance) = ((160..=161).contains(&number), number > 161);
        }
        let mut body = request["body"].clone();
        if real["status"] == 201 {
            body["data"]["id"] = real["body"]["data"]["id"].clone();
        }
        let method = request["method"].as_str().unwrap().parse().unwrap();
        let mut sending = http.request(method, fake.url() + request["path"].as_str().unwrap());
        for (name, value) in request["headers"].as_object().unwrap() {
            sending = sending.header(name, value.as_str().unwrap());
        }
        let response = match body {
            Value::Null => sending,
            Value::String(broken) => sending.body(broken),
            json => sending.body(json.to_string()),
        };
        let response = response.send().await.unwrap();
        assert_eq!(response.status().as_u16(), real["status"], "{}", file.display());
        assert_eq!(
            response.headers().contains_key("retry-after"),
            real["headers"]["retry-after"].is_string()
        );
        let faked: Value = response.json().await.unwrap_or_default();
        assert_agrees(&faked, &real["body"], &file.display().to_string());
    }
}

async fn seeded() -> FakeDrupal {
    let fake = FakeDrupal::start().await;
    let mut site = fake.site();
    (site.has_author_module, site.has_events_module) = (false, false);
    let states = [
        "draft",
        "published",
        "published",
        "published",
        "ready_for_review",
        "needs_adjustment",
        "draft",
    ];
    for (number, state) in (1..).zip(states) {
        let (uid, owner) = if number == 7 { (4, "bob") } else { (3, "alice") };
        let uuid = format!("dddddddd-0000-4000-8000-{number:012}");
        site.seed(&uuid, uid, &format!("Seed {number} ({owner}, {state})"), state);
    }
    drop(site);
    fake
}

fn assert_agrees(faked: &Value, real: &Value, name: &str) {
    let outline = |body: &Value| {
        let detail = body["errors"][0]["detail"].as_str().unwrap_or_default();
        json!({
            "is an error": body["errors"].is_array(),
            "phrases": [detail.contains("working copy"), detail.contains("already exists")],
            "me": body["meta"]["links"]["me"]["meta"],
            "goes on": body["links"]["next"].is_object(),
            "length": body["data"].as_array().map(Vec::len),
        })
    };
    assert_eq!(outline(faked), outline(real), "{name}");
    let resources = |body: &Value| {
        body["data"].as_array().cloned().unwrap_or_else(|| vec![body["data"].clone()])
    };
    let is_list = real["data"].is_array();
    for real in resources(real) {
        let faked =
            resources(faked).into_iter().find(|faked| faked["id"] == real["id"]).expect(name);
        // The recordings do not say all that the site was seeded with.
        let unknown: &[&str] = match real["id"].as_str().and_then(|id| id.get(..8)) {
            // One was retitled by a request that is not replayed.
            Some("dddddddd") if is_list => &["field_", "body", "title"],
            Some("dddddddd") => &["field_", "body"],
            Some("cccccccc") => &["uid"],
            _ => &[],
        };
        for path in READ.iter().filter(|path| !unknown.iter().any(|part| path.contains(part))) {
            if let Some(value) = real.pointer(path) {
                assert_eq!(faked.pointer(path).unwrap_or(&Value::Null), value, "{path} in {name}");
            }
        }
    }
}
