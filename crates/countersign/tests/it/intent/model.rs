//! `countersign model pull`, and matching with the model that it gets.

use axum::{Router, extract::Path, http::StatusCode, response::Redirect, routing::get};
use serde_json::json;
use testkit::{LocalServer, assert_contains, until};

use super::TestBed;
use crate::workspace_file;

const MODELS: &str = "crates/embedding/tests";

/// A hub that has the tiny models, and sends a download on to another address as the real one does.
async fn hub() -> LocalServer {
    let resolve = async |Path((model, file)): Path<(String, String)>| {
        Redirect::temporary(&format!("/files/{model}/{file}"))
    };
    let file = async |Path(path): Path<String>| match path.strip_prefix("broken/") {
        Some("model.safetensors") => Ok(b"cut short".to_vec()),
        Some(name) => Ok(std::fs::read(workspace_file(MODELS).join("bert").join(name)).unwrap()),
        None => {
            std::fs::read(workspace_file(MODELS).join(path)).map_err(|_| StatusCode::UNAUTHORIZED)
        }
    };
    let router = Router::new()
        .route("/tiny/{model}/resolve/main/{*file}", get(resolve))
        .route("/files/{*path}", get(file));
    LocalServer::start(router).await
}

#[tokio::test]
async fn a_pulled_model_embeds_stored_intents_and_a_failed_pull_keeps_it() {
    let (mut bed, hub) = (TestBed::bare().await, hub().await);
    bed.stack.sandbox.set("HF_ENDPOINT", &hub.url(""));
    assert_contains(bed.stack.process.log(), "`countersign model pull`");
    assert_contains(bed.stack.run(&["doctor"]).await.stdout, "`countersign model pull`");
    // The tiny model reads 30 letters, so to it these are the same.
    let same_start = "abcdefghij".repeat(4);
    bed.user("ann").save(&format!("{same_start}x")).await;
    bed.user("ben").save(&format!("{same_start}y")).await;
    assert_eq!(bed.user("ann").matched_subjects(json!({})).await, json!([]));

    bed.stack.run(&["model", "pull", "tiny/bert"]).await.ok();
    for (source, advice) in [
        ("tiny/absent", "name a public Sentence Transformers model"),
        ("tiny/broken", "nothing was changed"),
        ("../nowhere", "neither a folder nor a model's name"),
    ] {
        assert_contains(bed.stack.run(&["model", "pull", source]).await.error(), advice);
    }
    bed.stack.crash_and_restart().await;
    assert_contains(bed.stack.process.log(), "matching by bert");
    let ann = bed.user("ann");
    until("they are embedded", async || ann.matched_subjects(json!({})).await == json!(["ben"]))
        .await;

    let folder = workspace_file(MODELS).join("xlm-roberta");
    bed.stack.run(&["model", "pull", folder.to_str().unwrap()]).await.ok();
    assert_contains(bed.stack.run(&["doctor"]).await.stdout, "matching by xlm-roberta");
    bed.stack.sandbox.set("LLM_EMBEDDING_MODEL", "topics");
    assert_contains(bed.stack.run(&["doctor"]).await.stdout, "matching by topics");
}
