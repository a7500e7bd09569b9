//! How often the right person is among the first three matches, with the model in the folder at
//! `MODEL`. Run by `just test-embeddings`.

#![cfg(test)]

use serde_json::{Value, json};
use testkit::{Algorithm, Client, Era, Sandbox, TestIssuer, TestKey, until};

const PROGRAM: &str = env!("CARGO_BIN_EXE_intent-mcp");

/// Saves everyone's intent, and returns the percentage of paired people who find each other.
async fn measure(set: &str, has_model: bool, has_counterparts: bool) -> usize {
    let lines = std::fs::read_to_string(format!("tests/people/{set}.jsonl")).unwrap();
    let people: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let model = if has_model { std::env::var("MODEL").unwrap() } else { String::new() };
    let (sandbox, key) =
        (Sandbox::new(&[("COUNTERSIGN_MODEL_DIR", &model)]), TestKey::new(Algorithm::Es256));
    sandbox.write("key.pem", key.pem());
    let trust =
        ["--issuer", "idp", "--audience", TestIssuer::AUDIENCE, "--public-key-file", "key.pem"];
    let process = sandbox.start(PROGRAM, &[&["--listen", "0"], &trust[..]].concat());
    let client = Client::new(&process.wait_for("is at").await, None, Era::Modern);
    let call = async |person: &Value, tool, arguments| {
        let claims = json!({ "iss": "idp", "aud": TestIssuer::AUDIENCE, "sub": person["id"], "exp": 9e9, "scope": "intent" });
        let client = client.with_header("authorization", &format!("Bearer {}", key.sign(&claims)));
        client.call(tool, arguments).await.structured()
    };

    for person in &people {
        let given =
            |field: &str| if has_counterparts { person[field].clone() } else { Value::Null };
        let intent = json!({ "payload": person["text"], "stance": given("stance"), "counterpart": given("counterpart") });
        call(person, "extract_intent", json!({ "fullInputText": "-", "intents": [intent] })).await;
    }
    let paired: Vec<_> = people.iter().filter(|person| person["pair"].is_number()).collect();
    until("all are embedded", async || {
        !call(paired[0], "discover_matches", json!({})).await["notes"]
            .to_string()
            .contains("fell back")
    })
    .await;

    let mut found = 0;
    for person in &paired {
        let result = call(person, "discover_matches", json!({ "limit": 3 })).await;
        let partner = paired
            .iter()
            .find(|other| other["pair"] == person["pair"] && other != &person)
            .unwrap();
        let matches = result["matches"].as_array().unwrap();
        found += usize::from(matches.iter().any(|found| found["subject"] == partner["id"]));
    }
    let percentage = 100 * found / paired.len();
    println!(
        "{set}, model: {has_model}, counterparts: {has_counterparts}: {found} of {}, {percentage}%",
        paired.len()
    );
    percentage
}

#[tokio::test]
async fn plain_intents_find_the_right_person() {
    let by_words = [measure("plain", false, false).await, measure("plain", false, true).await];
    let by_meaning = [measure("plain", true, false).await, measure("plain", true, true).await];
    assert!(by_meaning[0] >= 70 && by_meaning[1] >= 85 && by_words[1] > by_words[0]);
}

#[tokio::test]
async fn oblique_intents_find_the_right_person_through_their_counterparts() {
    let by_words = [measure("oblique", false, false).await, measure("oblique", false, true).await];
    let by_meaning = [measure("oblique", true, false).await, measure("oblique", true, true).await];
    assert!(by_meaning[0] > by_words[0] && by_meaning[1] >= 85);
}
