use serde_json::json;
use testkit::{BreakableProxy, Client, Era, ModelReply, assert_contains, until};

use super::{Backend::Embedded, TestBed, UserClient, pluck};

#[tokio::test]
async fn rare_words_rank_first_and_only_within_the_organization() {
    let bed = TestBed::bare().await;
    let member = |name| bed.user_with(name, json!({ "org": "acme" }));
    let ann = member("ann");
    assert_contains(ann.call("discover_matches", json!({})).await.content(), "You have no intents");
    ann.save("Looking for a weekend beekeeping mentor").await;
    for (name, text) in [
        ("ben", "Weekend chess"),
        ("cat", "Mentoring new beekeepers on weekends"),
        ("dan", "Looking for a flat"),
        ("eve", "Weekend hikes and swims"),
    ] {
        member(name).save(text).await;
    }
    let wanted = "Beekeeping mentor";
    bed.user_with("ben", json!({ "org": "other" })).save(wanted).await;
    bed.user("fay").save(wanted).await;
    UserClient(bed.stack.client(Era::Legacy, "--sub gus --org acme").await).save(wanted).await;

    let first = ann.call("discover_matches", json!({ "limit": 2 })).await.structured();
    assert_eq!(
        (pluck(&first["matches"], "subject"), &first["nextPage"]),
        (json!(["cat", "ben"]), &json!(2))
    );
    assert_eq!(first["matches"][0]["reason"], "Both intents mention: weekend, beekeeping, mentor.");
    assert_eq!(ann.matched_subjects(json!({ "limit": 2, "page": 2 })).await, json!(["eve"]));
    assert_eq!(ann.matched_subjects(json!({ "userIds": ["eve", "fay"] })).await, json!(["eve"]));
    for (name, value) in
        [("indexIds", json!(["a"])), ("sources", json!([{ "type": "file", "id": "a" }]))]
    {
        assert_contains(
            ann.call("discover_matches", json!({ name: value })).await.tool_error(),
            &format!("`{name}` works only with"),
        );
    }
}

#[tokio::test]
async fn a_change_through_one_replica_counts_at_once_in_another() {
    let bed = TestBed::bare().await;
    let (_process, origin) = bed.stack.replica().await;
    let token = bed.index.token("ben@example.org", json!({ "name": "ben@example.org" }));
    let (ann, ben) = (
        bed.user("ann"),
        UserClient(Client::new(&format!("{origin}/mcp"), Some(&token), Era::Legacy)),
    );
    let (own, id) = (ann.save("Sailing crew").await, ben.save("Sailing boat").await);
    let found = ann.call("discover_matches", json!({})).await;
    assert!(!found.text.contains('@'), "{found:?}");
    assert!(!found.text.contains(&format!("{:.12}", wire::fingerprint(&"ben@example.org"))));
    let subjects = pluck(&found.structured()["matches"], "subject");
    for (change, expected) in [
        (json!({ "incognito": true }), &json!([])),
        (json!({ "incognito": false }), &subjects),
        (json!({ "payload": "Rowing" }), &json!([])),
    ] {
        ben.call(
            "update_intent",
            json!({ "id": id, "payload": change["payload"], "incognito": change["incognito"] }),
        )
        .await
        .structured();
        assert_eq!(&ann.matched_subjects(json!({ "userIds": subjects })).await, expected);
    }
    assert_contains(
        ben.call("discover_matches", json!({ "intentIds": [own] })).await.tool_error(),
        "You have no intent",
    );
}

#[tokio::test]
async fn embeddings_match_by_meaning_and_are_made_for_older_intents_too() {
    for setting in ["LLM_BASE_URL", "OLLAMA_HOST"] {
        let mut bed = TestBed::bare().await;
        for (name, text) in
            [("ann", "Walking my puppy"), ("ben", "Hound sitter"), ("cat", "Walking cello player")]
        {
            bed.user(name).save(text).await;
        }
        assert_eq!(bed.user("ann").matched_subjects(json!({})).await, json!(["cat"]));

        for (name, value) in [
            ("LLM_BASE_URL", ""),
            (setting, &bed.model.server.url("")),
            ("LLM_EMBEDDING_MODEL", "topics"),
        ] {
            bed.stack.sandbox.set(name, value);
        }
        bed.stack.crash_and_restart().await;
        let ann = bed.user("ann");
        until("they are embedded", async || {
            ann.matched_subjects(json!({})).await == json!(["ben"])
        })
        .await;
        bed.user("dan").save("Dog and piano").await;
        until("the new one is too", async || {
            ann.matched_subjects(json!({})).await == json!(["ben", "dan"])
        })
        .await;
    }
}

#[tokio::test]
async fn a_note_says_when_matching_falls_back_to_words() {
    let mut bed = TestBed::bare().await;
    let notes = async |bed: &TestBed, name| {
        let found = bed.user(name).call("discover_matches", json!({})).await.structured();
        found["notes"].to_string()
    };
    bed.user("ann").save("Walking my puppy").await;
    bed.user("ben").save("Hound sitter").await;
    assert!(!notes(&bed, "ann").await.contains("fell back"), "words are all that it has");

    let mut server = BreakableProxy::start(bed.model.server.address).await;
    bed.stack.sandbox.set("LLM_BASE_URL", &format!("http://{}/v1", server.address));
    bed.stack.sandbox.set("LLM_EMBEDDING_MODEL", "topics");
    bed.stack.crash_and_restart().await;
    until("both are embedded", async || notes(&bed, "ann").await == "[]").await;

    server.cut().await;
    let arguments = json!({ "fullInputText": "Dog trainer" });
    let saved = bed.user("cat").call("extract_intent", arguments).await.structured();
    assert_contains(saved["notes"].to_string(), "falls back to words");
    // For the intent's owner, and for one who misses a match because of it.
    for name in ["cat", "ann"] {
        assert_contains(notes(&bed, name).await, "fell back to words");
    }
}

#[tokio::test]
async fn the_model_judges_the_best_and_its_failure_loses_none() {
    let bed = TestBed::start(Embedded, &[]).await;
    for (name, text) in [
        ("ann", "Seeking a tax adviser"),
        ("ben", "Tax adviser needed"),
        ("cat", "I prepare tax returns for small firms"),
        ("dan", "Tax club"),
    ] {
        bed.user(name).save(text).await;
    }
    bed.model.answer("verdict", |asked| match asked {
        _ if asked.contains("club") => ModelReply::status(500, json!({})),
        _ => ModelReply::json(json!({ "reason": "Ask cat@example.org.", "fit": if asked.contains("prepare") { "strong" } else { "none" } })),
    });
    let found = bed.user("ann").call("discover_matches", json!({})).await.structured();
    assert_eq!(
        [pluck(&found["matches"], "subject"), pluck(&found["matches"], "fit")],
        [json!(["cat", "dan"]), json!(["strong", null])]
    );
    assert_eq!(found["matches"][0]["reason"], "Ask [email].");
    assert_contains(found["notes"].to_string(), "did not judge all");
    assert_contains(found["notes"].to_string(), "no fit with 1 of the closest");
}
