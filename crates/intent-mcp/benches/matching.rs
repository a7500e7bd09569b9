//! Times `discover_matches` among 100,000 intents of one organization. Run by `just bench-intents`.

#![cfg(test)]

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use fastrand::Rng;
use serde_json::json;
use testkit::{Algorithm, Client, Era, Sandbox, TestIssuer, TestKey};

const PROGRAM: &str = env!("CARGO_BIN_EXE_intent-mcp");
const INTENTS: usize = 100_000;
const INTENTS_EACH: usize = 5;
const CALLS: usize = 200;

#[tokio::main]
async fn main() {
    println!("{INTENTS} intents, {INTENTS_EACH} a person, {CALLS} calls by different people");
    for dimensions in [0, 384, 1536] {
        let (first, times) = measure(dimensions).await;
        let label =
            if dimensions == 0 { "words".into() } else { format!("{dimensions} dimensions") };
        println!(
            "{label:16} first call {first:8.0?}   p50 {:6.0?}   p95 {:6.0?}",
            times[CALLS / 2],
            times[CALLS * 95 / 100]
        );
    }
}

async fn measure(dimensions: usize) -> (Duration, Vec<Duration>) {
    // Every intent has its embedding, so the model is never asked.
    let model = [("OLLAMA_HOST", "127.0.0.1:1"), ("LLM_EMBEDDING_MODEL", "m")];
    let (sandbox, key) =
        (Sandbox::new(if dimensions == 0 { &[] } else { &model }), TestKey::new(Algorithm::Es256));
    sandbox.write("key.pem", key.pem());
    let flags = [
        "--listen",
        "0",
        "--issuer",
        "idp",
        "--audience",
        TestIssuer::AUDIENCE,
        "--public-key-file",
        "key.pem",
    ];
    let process = sandbox.start(PROGRAM, &flags);
    let url = process.wait_for("is at").await;

    let mut random = Rng::with_seed(8704);
    for batch in 0..INTENTS / 2000 {
        let rows: Vec<_> = (batch * 2000..(batch + 1) * 2000)
            .map(|number| row(&mut random, number, dimensions))
            .collect();
        let columns = "id, realm, subject, org, payload, digest, confidence, incognito, created_at, sequence, embedding, embedding_model";
        sandbox
            .storage
            .execute(
                "intent",
                &format!("INSERT INTO intents ({columns}) VALUES {}", rows.join(",")),
            )
            .await;
    }

    let (client, mut times) = (Client::new(&url, None, Era::Modern), Vec::new());
    for person in 0..=CALLS {
        let token = key.sign(&json!({ "iss": "idp", "aud": TestIssuer::AUDIENCE, "sub": format!("p{person}"), "exp": 9e9, "scope": "intent" }));
        let (client, started) =
            (client.with_header("authorization", &format!("Bearer {token}")), Instant::now());
        let reply = client.call("discover_matches", json!({})).await;
        times.push(started.elapsed());
        assert_eq!(reply.structured()["matches"].as_array().unwrap().len(), 20);
    }
    let first = times.remove(0);
    times.sort();
    (first, times)
}

/// Fourteen words out of some 16,000, by Zipf's law, and a vector near one of 200 topics.
fn row(random: &mut Rng, number: usize, dimensions: usize) -> String {
    let words: Vec<_> = (0..14).map(|_| format!("w{:.0}", (random.f64() * 14.0).exp2())).collect();
    let mut topic = Rng::with_seed(random.u64(..200));
    let vector: Vec<_> =
        (0..dimensions).map(|_| (topic.i8(-63..64) + random.i8(-63..64)).cast_unsigned()).collect();
    let (id, person) = (uuid::Uuid::new_v4(), number / INTENTS_EACH);
    format!(
        "('{id}', 'idp', 'p{person}', '', '{}', '', 1, 0, {number}, {}, '{}', 'm')",
        words.join(" "),
        number + 1,
        BASE64_STANDARD.encode(vector)
    )
}
