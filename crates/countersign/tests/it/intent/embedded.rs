use futures::future::join_all;
use serde_json::json;
use testkit::{ModelReply, assert_contains, until};

use super::{Backend::Embedded, LONG, TestBed, pluck};

#[tokio::test]
async fn a_failing_model_is_an_error_and_never_no_intents() {
    let bed = TestBed::start(Embedded, &[]).await;
    for (reply, advice) in [
        (ModelReply::status(503, json!({})), "busy or failing"),
        (ModelReply::status(404, json!({})), "no such model"),
        (ModelReply::Says("I found none!".into()), "not usable"),
    ] {
        bed.model.script([reply]);
        let reply = bed.user("ann").call("extract_intent", json!({ "fullInputText": LONG })).await;
        assert_contains(reply.tool_error(), "nothing was saved");
        assert_contains(reply.tool_error(), advice);
    }
}

#[tokio::test]
async fn without_a_model_what_cannot_be_read_is_a_preview() {
    let bed = TestBed::bare().await;
    let ann = bed.user("ann");
    for (name, text) in [
        ("conversationHistory", "Assistant: Shall I post that you want a Rust mentor?"),
        ("conversationHistory", LONG),
        ("userMemory", "Learns Rust"),
        ("rawText", "Rust mentor wanted"),
        ("rawText", LONG),
        ("fullInputText", LONG),
        ("fullInputText", "See https://wiki.invalid/"),
    ] {
        let arguments = json!({ "fullInputText": "yes please", name: text });
        let result = ann.call("extract_intent", arguments).await.structured();
        assert_eq!(result["status"], "preview");
        assert_contains(result["message"].to_string(), "call again with `intents`");
        assert_contains(result["message"].to_string(), "Nothing was saved");
        assert!(!result.to_string().contains("verbatim"), "{result}");
    }
    assert_eq!(ann.payloads(json!({})).await, json!([]));
}

#[tokio::test]
async fn the_model_is_shown_examples_that_fit_its_schema() {
    let bed = TestBed::start(Embedded, &[]).await;
    bed.set_model_intents(&[], 0);
    bed.user("ann").call("extract_intent", json!({ "fullInputText": LONG })).await.result();

    let (_, request) = bed.model.requests().remove(0);
    let messages = request["messages"].as_array().unwrap();
    let answers: Vec<_> = messages.iter().filter(|turn| turn["role"] == "assistant").collect();
    assert_eq!((answers.len(), messages.len()), (5, 12));
    for answer in answers {
        let answer = serde_json::from_str(answer["content"].as_str().unwrap()).unwrap();
        jsonschema::validate(&request["response_format"]["json_schema"]["schema"], &answer)
            .unwrap();
    }
    assert_contains(bed.last_model_input(), LONG);
}

#[tokio::test]
async fn a_preview_saves_nothing_and_an_implied_intent_counts_for_less() {
    let bed = TestBed::start(Embedded, &[]).await;
    let found = json!({ "intents": [{ "intent": "Said", "type": "explicit", "confidence": 90 }, { "intent": "Implied", "type": "implicit", "confidence": 0.5 }] });
    bed.model.script([ModelReply::json(found)]);
    let ann = bed.user("ann");
    for (text, confidences) in [(LONG, json!([0.9, 0.4])), ("Short", json!([1.0]))] {
        let result = ann
            .call("extract_intent", json!({ "fullInputText": text, "preview": true }))
            .await
            .structured();
        assert_eq!(
            (&result["status"], pluck(&result["intents"], "confidence")),
            (&json!("preview"), confidences)
        );
    }
    assert_eq!(ann.payloads(json!({})).await, json!([]));
}

#[tokio::test]
async fn duplicates_are_recognised_by_their_words_or_by_the_model() {
    let bed = TestBed::start(Embedded, &[]).await;
    let ann = bed.user("ann");
    let texts = ["Seeking a Rust mentor in Berlin", "seeking a rust mentor in Berlin!"].repeat(4);
    let results = join_all(
        texts.iter().map(|text| ann.call("extract_intent", json!({ "fullInputText": text }))),
    )
    .await;
    assert_eq!(
        results.iter().filter(|reply| reply.structured()["intentsGenerated"] == 1).count(),
        1
    );

    bed.set_model_intents(
        &[
            "Want Rust mentoring, Berlin",
            "Seeking a Rust mentor in Paris",
            "Seeking a Rust mentor in Paris.",
        ],
        0,
    );
    bed.model.answer("comparison", |asked| {
        ModelReply::json(json!({ "same": !asked.contains("Paris") }))
    });
    let result = ann.call("extract_intent", json!({ "fullInputText": LONG })).await.structured();
    assert_eq!(pluck(&result["intents"], "payload"), json!(["Seeking a Rust mentor in Paris"]));
    assert_eq!(result["duplicates"].as_array().unwrap().len(), 1);
    let twin = json!({ "id": result["intents"][0]["id"], "payload": texts[0] });
    assert_contains(ann.call("update_intent", twin).await.tool_error(), "says the same");
    bed.user("ben").save(texts[0]).await;
}

#[tokio::test]
async fn a_long_intent_gets_a_summary_and_survives_without_one() {
    let bed = TestBed::start(Embedded, &[("LLM_EMBEDDING_MODEL", "absent")]).await;
    let (ann, long) = (bed.user("ann"), LONG.repeat(2));
    bed.set_model_intents(&[&long], 0);
    let intent =
        ann.call("extract_intent", json!({ "fullInputText": LONG })).await.structured()["intents"]
            [0]
        .clone();
    assert_eq!((intent.get("summary"), ann.payloads(json!({})).await), (None, json!([long])));

    bed.model.answer("summary", |_| ModelReply::json(json!({ "summary": "Help wanted" })));
    ann.call("update_intent", json!({ "id": intent["id"], "payload": LONG.repeat(3) }))
        .await
        .structured();
    until("it has a summary", async || {
        ann.call("list_intents", json!({})).await.structured()["intents"][0]["summary"]
            == "Help wanted"
    })
    .await;
    assert_eq!(
        ann.call("update_intent", json!({ "id": intent["id"], "payload": "Short" }))
            .await
            .structured()
            .get("summary"),
        None
    );
}

#[tokio::test]
async fn links_are_guarded_and_capped() {
    let bed = TestBed::start(Embedded, &[]).await;
    bed.set_model_intents(&["Seeking readers"], 0);
    let links: Vec<_> = [0, 0, 1, 2, 3, 4, 5]
        .iter()
        .map(|number| bed.index.url(&format!("/api/{number}")))
        .collect();
    let result = bed
        .user("ann")
        .call("extract_intent", json!({ "fullInputText": links.join(", ") }))
        .await
        .structured();
    assert_eq!((&result["linksProcessed"], &result["intentsGenerated"]), (&json!(0), &json!(1)));
    assert_eq!(result["notes"][0], "Only the first 5 of 6 links were used.");
    assert_eq!(
        result["notes"][5],
        format!("The link `{}` was left out: its host has no public address.", links[5])
    );
}

#[tokio::test]
async fn long_text_is_read_in_parts_that_fit_the_model_up_to_a_limit_that_is_reported() {
    let bed = TestBed::start(Embedded, &[]).await;
    bed.model.answer("intents", |asked| {
        if asked.len() > 7000 {
            return ModelReply::status(
                400,
                json!({ "error": { "code": "context_length_exceeded" } }),
            );
        }
        assert!(asked.starts_with("=== What the person says ===\nSee these"));
        let wishes = ["Seeking oboes.", "Lending kayaks.", "Teaching Welsh.", "See these"]
            .into_iter()
            .filter(|wish| asked.contains(wish));
        let found: Vec<_> = wishes
            .map(|wish| json!({ "intent": wish, "type": "explicit", "confidence": 1 }))
            .collect();
        ModelReply::json(json!({ "intents": found }))
    });
    let filler = "This sentence fills a page. ".repeat(500);
    let file = json!({ "name": "b.md", "text": format!("{filler}{filler}Teaching Welsh.") });
    let arguments = json!({ "fullInputText": "See these", "rawText": format!("Seeking oboes. {filler}Lending kayaks."), "files": [file] });
    let result = bed.user("ann").call("extract_intent", arguments).await.structured();
    assert_eq!(
        (pluck(&result["intents"], "payload"), &result["notes"]),
        (json!(["Seeking oboes.", "See these", "Lending kayaks.", "Teaching Welsh."]), &json!([]))
    );

    let arguments = json!({ "fullInputText": "See these", "files": [{ "name": "c.md", "text": filler.repeat(5) }] });
    let result = bed.user("ben").call("extract_intent", arguments).await.structured();
    assert_contains(result["notes"].to_string(), "Of `c.md`, only the first 60000 of 69999");
}

#[tokio::test]
async fn an_extraction_survives_a_crash() {
    let mut bed = TestBed::start(Embedded, &[("INTENT_WAIT_SECONDS", "1")]).await;
    bed.model.script([ModelReply::Hangs]);
    let running =
        bed.user("ann").call("extract_intent", json!({ "fullInputText": LONG })).await.structured();
    bed.set_model_intents(&["Seeking a second life"], 0);
    bed.stack.crash_and_restart().await;
    let (ann, job) = (bed.user("ann"), json!({ "jobId": running["jobId"] }));
    until("it is done", async || {
        ann.call("get_extraction", job.clone()).await.structured()["status"] == "done"
    })
    .await;
    assert_eq!(ann.payloads(json!({})).await, json!(["Seeking a second life"]));
}
