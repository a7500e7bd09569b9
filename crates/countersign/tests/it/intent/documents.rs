//! PDF and Word files, as real programs write them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use testkit::assert_contains;

use super::TestBed;
use crate::workspace_file;

fn upload(name: &str, length: usize) -> Value {
    let bytes =
        std::fs::read(workspace_file("crates/intent-mcp/tests/documents").join(name)).unwrap();
    let content = BASE64_STANDARD.encode(&bytes[..length.min(bytes.len())]);
    json!({ "fullInputText": "See attached", "files": [{ "name": name, "content_base64": content }] })
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn their_text_reaches_the_model_whole() {
    for bed in TestBed::both(&[]).await {
        bed.set_model_intents(&[], 0);
        for name in ["chromium.pdf", "reportlab.pdf", "forms.pdf", "python-docx.docx"] {
            bed.user("ann").call("extract_intent", upload(name, usize::MAX)).await.structured();
            let read = words(&bed.last_model_input()).replace(" ,", ",");
            assert_contains(&read, "Zoë in Köln: R&D lead, and amateur oboist.");
            assert_contains(&read, "On the last page, I am looking for a harpsichord.");
        }
    }
}

#[tokio::test]
async fn without_a_model_the_agent_gets_their_text_or_why_there_is_none() {
    let bed = TestBed::bare().await;
    for (name, length, note) in [
        ("chromium.pdf", usize::MAX, "harpsichord"),
        ("python-docx.docx", usize::MAX, "harpsichord"),
        ("scan.pdf", usize::MAX, "as with a scan"),
        ("locked.pdf", usize::MAX, "locked with a password"),
        ("101-pages.pdf", usize::MAX, "more than 100 pages"),
        ("bomb.pdf", usize::MAX, "too much time or memory"),
        ("bomb.docx", usize::MAX, "too much time or memory"),
        ("chromium.pdf", 200, "is damaged"),
        ("python-docx.docx", 3000, "is damaged"),
    ] {
        let result =
            bed.user("ann").call("extract_intent", upload(name, length)).await.structured();
        assert_contains(format!("{name}: {}", result["notes"]), note);
    }
}
