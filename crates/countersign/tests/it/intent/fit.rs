//! Matching what one seeks with what another offers.

use serde_json::{Value, json};
use testkit::{ModelReply, assert_contains};

use super::{Backend::Embedded, LONG, TestBed, UserClient, pluck};

async fn state(user: &UserClient, intent: Value) -> Value {
    let arguments = json!({ "fullInputText": "Please save this", "intents": [intent] });
    user.call("extract_intent", arguments).await.structured()["intents"][0].take()
}

#[tokio::test]
async fn one_who_offers_outranks_another_seeker_and_one_who_declines_is_no_match() {
    let bed = TestBed::start(Embedded, &[]).await;
    bed.model.answer("verdict", |asked| {
        let fit = if asked.contains("Happy") { "possible" } else { "strong" };
        ModelReply::json(json!({ "reason": "So it seems.", "fit": fit }))
    });
    for bed in [TestBed::bare().await, bed] {
        for (name, text) in [
            ("ann", "Seeking a Rust mentor"),
            ("seeker", "Seeking a Rust mentor"),
            ("decliner", "Not interested in mentoring Rust"),
            (
                "mentor",
                "Happy to coach beginners in Go, Zig, OCaml or Rust on most weekday evenings",
            ),
            ("runner", "Looking for a running partner"),
            ("jogger", "Need someone to go running with"),
        ] {
            bed.user(name).save(text).await;
        }
        assert_eq!(bed.user("ann").matched_subjects(json!({})).await, json!(["mentor", "seeker"]));
        assert_eq!(bed.user("decliner").matched_subjects(json!({})).await, json!([]));
        let peers = bed.user("runner").call("discover_matches", json!({})).await.structured();
        assert!(
            peers["matches"][0]["subject"] == "jogger"
                && peers["matches"][0]["score"].as_f64() > Some(5.0)
        );
    }
}

#[tokio::test]
async fn a_counterpart_finds_who_shares_no_word_and_is_shown_to_nobody() {
    let embedding = [("INTENT_LLM_MODEL", ""), ("LLM_EMBEDDING_MODEL", "topics")];
    for bed in [TestBed::bare().await, TestBed::start(Embedded, &embedding).await] {
        let (ann, ben) = (bed.user("ann"), bed.user("ben"));
        ben.save("Dog sitter").await;
        let id = ann.save("My piano tour leaves Rex alone").await;
        assert_eq!(ben.matched_subjects(json!({})).await, json!([]));

        let change = json!({ "id": id, "stance": "seeks", "counterpart": "SECRET dog care" });
        ann.call("update_intent", change).await.structured();
        assert_eq!(ann.matched_subjects(json!({})).await, json!(["ben"]));
        let found = ben.call("discover_matches", json!({})).await;
        assert!(found.text.contains("Rex") && !found.text.to_lowercase().contains("secret"));

        let reworded =
            ann.call("update_intent", json!({ "id": id, "payload": "Piano" })).await.structured();
        assert_eq!([reworded.get("stance"), reworded.get("counterpart")], [None, None]);
        assert_eq!(ben.matched_subjects(json!({})).await, json!([]));
    }
}

#[tokio::test]
async fn a_given_stance_counts_over_the_words() {
    let bed = TestBed::bare().await;
    state(&bed.user("ann"), json!({ "payload": "Seeking a band", "stance": "offers" })).await;
    state(&bed.user("ben"), json!({ "payload": "Seeking a drummer for our band" })).await;
    state(&bed.user("cat"), json!({ "payload": "Band", "stance": "offers" })).await;
    let found = bed.user("ann").call("discover_matches", json!({})).await.structured();
    assert_eq!(pluck(&found["matches"], "subject"), json!(["ben", "cat"]));
    assert_contains(found["matches"][0]["reason"].to_string(), "One of you seeks");
}

#[tokio::test]
async fn a_server_model_fills_in_the_same_fields() {
    let bed = TestBed::start(Embedded, &[]).await;
    bed.model.answer("description", |_| {
        ModelReply::json(json!({ "stance": "offers", "counterpart": "I need a trailer" }))
    });
    bed.model.answer("intents", |_| {
        let found = json!({ "intent": "A designer", "type": "explicit", "confidence": 1, "stance": "seeks", "counterpart": "I design" });
        ModelReply::json(json!({ "intents": [found] }))
    });
    for (text, expected) in
        [("Anhänger frei", ["offers", "I need a trailer"]), (LONG, ["seeks", "I design"])]
    {
        let result = bed
            .user("ann")
            .call("extract_intent", json!({ "fullInputText": text }))
            .await
            .structured();
        assert_eq!(["stance", "counterpart"].map(|field| &result["intents"][0][field]), expected);
    }
}
