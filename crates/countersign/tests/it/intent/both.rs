//! Tests that run on both backends.

use serde_json::json;
use testkit::{assert_contains, eventually};

use super::{Backend, LONG, TestBed, pluck};

#[tokio::test]
async fn a_short_text_is_saved_word_for_word() {
    for bed in TestBed::both(&[]).await {
        let text = "Seeking a <b>cellist</b> — \"Tuesdays\" 🎻";
        let arguments = json!({ "fullInputText": format!(" {text}\n"), "rawText": " ", "userMemory": "", "files": [] });
        let reply = bed.user("ann").call("extract_intent", arguments).await;
        let result = reply.structured();
        assert_eq!(pluck(&result["intents"], "payload"), json!([text]));
        assert_eq!(
            [&result["intentsGenerated"], &result["filesProcessed"], &result["linksProcessed"]],
            [1, 0, 0]
        );
        let intent = &result["intents"][0];
        assert_contains(
            reply.content(),
            &format!(
                "1. {text}\n   (id {}; visible to {}",
                intent["id"].as_str().unwrap(),
                intent["visibleTo"].as_str().unwrap()
            ),
        );
        assert!(intent["visibleTo"] != "only you" && !bed.has_extracted());
    }
}

#[tokio::test]
async fn a_short_reply_beside_other_text_is_read_by_the_model() {
    let offer = "Assistant: Shall I post that you want a Rust mentor?";
    for bed in TestBed::both(&[]).await {
        bed.set_model_intents(&["Seeking a Rust mentor"], 0);
        for name in ["conversationHistory", "userMemory", "rawText"] {
            let arguments = json!({ "fullInputText": "yes please", name: offer });
            let result = bed.user(name).call("extract_intent", arguments).await.structured();
            assert_eq!(pluck(&result["intents"], "payload"), json!(["Seeking a Rust mentor"]));
            assert_contains(bed.last_model_input(), offer);
        }
    }
}

#[tokio::test]
async fn long_text_goes_to_the_model_in_sections_that_keep_their_newest_part() {
    for bed in TestBed::both(&[]).await {
        bed.set_model_intents(&["Seeking a designer", "Offering lab time"], 0);
        let limit = if bed.backend == Backend::Embedded { 60_000 } else { 5000 };
        let history =
            format!("OLDEST {} see http://127.0.0.1:1/history NEWEST", "é".repeat(limit + 1000));
        let arguments = json!({ "fullInputText": LONG, "rawText": "\n", "conversationHistory": history, "userMemory": "Blog: https://127.0.0.1:1/memory" });
        let reply = bed.user("ann").call("extract_intent", arguments).await;
        assert_contains(reply.content(), "2. Offering lab time");
        let result = reply.structured();
        assert_eq!(
            (&result["intentsGenerated"], &result["linksProcessed"]),
            (&json!(2), &json!(0))
        );
        let cut = format!(
            "Of `conversationHistory`, only the last {limit} of {} characters were read.",
            limit + 1045
        );
        assert_eq!(result["notes"][0], cut);

        let read = bed.last_model_input();
        for part in [LONG, "=== Conversation ===\né", "NEWEST\n\n=== User Memory ===\nBlog"] {
            assert_contains(&read, part);
        }
        assert!(
            !read.contains("OLDEST")
                && !read.contains("File Content")
                && bed.index.network().crawled.is_empty()
        );
    }
}

#[tokio::test]
async fn finding_none_is_a_success_that_says_so() {
    for bed in TestBed::both(&[]).await {
        bed.set_model_intents(&[], 0);
        let reply = bed.user("ann").call("extract_intent", json!({ "fullInputText": LONG })).await;
        assert_eq!(
            (&reply.structured()["success"], &reply.structured()["intents"]),
            (&json!(true), &json!([]))
        );
        assert_contains(reply.content(), "No intents detected");
        assert_contains(
            bed.user("ann")
                .call("extract_intent", json!({ "fullInputText": " \n" }))
                .await
                .tool_error(),
            "`fullInputText` is",
        );
    }
}

#[tokio::test]
async fn a_file_that_fails_is_reported_and_the_rest_go_on() {
    for bed in TestBed::both(&[]).await {
        let (ann, file) = (
            bed.user("ann"),
            |name: &str, kind: &str, base64: &str| json!({ "name": name, "media_type": kind, "content_base64": base64 }),
        );
        bed.set_model_intents(&["Seeking a café"], 0);
        let files = [
            file("wants.csv", "application/vnd.ms-excel", "//5jAGEA\r\nZgDpAA"),
            file("scan.pdf", "application/pdf", "JVBERi0x"),
            file("broken.txt", "text/plain", "not base64!"),
            json!({ "name": "page.html", "media_type": "text/html", "text": "<p>Hiring<script>x()</script>" }),
            json!({ "name": "cv.pdf", "media_type": "application/pdf", "text": "Hiring" }),
        ];
        let result = ann
            .call("extract_intent", json!({ "fullInputText": "See attached", "files": files }))
            .await
            .structured();
        assert_eq!(
            (&result["filesProcessed"], pluck(&result["intents"], "payload")),
            (&json!(3), json!(["Seeking a café"]))
        );
        assert_contains(result["notes"][0].to_string(), "`scan.pdf` was left out: it is damaged");
        assert_contains(result["notes"][1].to_string(), "`broken.txt` was left out");
        assert_contains(bed.last_model_input(), "=== wants.csv ===\ncafé\n\n=== page.html");
        assert_eq!(bed.last_model_input().matches("===\nHiring").count(), 2);

        bed.set_model_intents(&[], 0);
        let unread = ann
            .call(
                "extract_intent",
                json!({ "fullInputText": "See attached", "files": [&files[1]] }),
            )
            .await
            .structured();
        assert_eq!(unread["intents"], json!([]), "`See attached` is no intent");
        let half = json!({ "name": "a.txt", "text": "a".repeat((1 << 20) + 1) });
        for (files, advice) in
            [(vec![&half; 2], "the limit is 2 MiB"), (vec![&files[0]; 11], "more than 10")]
        {
            assert_contains(
                ann.call("extract_intent", json!({ "fullInputText": "Hi", "files": files }))
                    .await
                    .tool_error(),
                advice,
            );
        }
    }
}

#[tokio::test]
async fn only_its_owner_lists_changes_and_archives_an_intent() {
    for bed in TestBed::both(&[]).await {
        let (ann, ben) = (bed.user("ann"), bed.user_with("ben", json!({ "roles": ["admin"] })));
        let (first, _) = (ann.save("One").await, ann.save("Two").await);
        bed.index.settle();
        assert_eq!(
            ann.call("list_intents", json!({ "limit": 1 })).await.structured()["nextPage"],
            2
        );
        assert_eq!(ann.payloads(json!({ "limit": 1, "page": 2 })).await, json!(["One"]));
        assert_eq!(ben.payloads(json!({})).await, json!([]));
        ben.call("update_intent", json!({ "id": first, "payload": "Mine" })).await.tool_error();
        assert!(
            ben.call("archive_intent", json!({ "id": first })).await.message["result"]["_meta"]
                .get("mcp/www_authenticate")
                .is_none()
        );
        assert_contains(
            ann.call("archive_intent", json!({ "id": "../list" })).await.tool_error(),
            "not an intent's id",
        );
        assert_eq!(ann.payloads(json!({})).await, json!(["Two", "One"]));

        let changed = ann
            .call("update_intent", json!({ "id": first, "payload": "Uno", "incognito": true }))
            .await
            .structured();
        assert_eq!([&changed["payload"], &changed["visibleTo"]], ["Uno", "only you"]);
        assert_eq!(
            ann.call("archive_intent", json!({ "id": first })).await.structured()["isArchived"],
            true
        );
        assert_eq!(
            [ann.payloads(json!({})).await, ann.payloads(json!({ "archived": true })).await],
            [json!(["Two"]), json!(["Uno"])]
        );
        ann.call("archive_intent", json!({ "id": first, "restore": true })).await.structured();
        assert_eq!(ann.payloads(json!({})).await, json!(["Two", "Uno"]));
    }
}

#[tokio::test]
async fn matches_name_other_people_without_their_emails_or_hidden_intents() {
    for bed in TestBed::both(&[]).await {
        let [ann, ben, cat, dan] = ["ann", "ben", "cat", "dan"].map(|name| bed.user(name));
        let own = ann.save("Seeking a pottery teacher").await;
        ann.save("Selling pottery").await;
        ben.save("I teach pottery; write to ben@example.org").await;
        let hidden = cat
            .call("extract_intent", json!({ "fullInputText": "Secret pottery", "incognito": true }))
            .await
            .structured();
        assert_eq!(hidden["intents"][0]["visibleTo"], "only you");
        dan.call("archive_intent", json!({ "id": dan.save("Former pottery").await }))
            .await
            .structured();
        bed.index.settle();

        let reply = ann
            .call(
                "discover_matches",
                json!({ "intentIds": [own], "userIds": [], "excludeDiscovered": false }),
            )
            .await;
        let matches = &reply.structured()["matches"];
        assert_eq!(
            [pluck(matches, "subject"), pluck(matches, "name"), pluck(matches, "intentIds")],
            [json!(["ben"]), json!(["BEN"]), json!([[own]])]
        );
        assert!(
            matches[0]["score"].as_f64() > Some(0.0)
                && matches[0]["reason"] != ""
                && !reply.text.contains('@'),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn work_that_outlasts_its_call_can_be_asked_about_by_its_owner() {
    for bed in TestBed::both(&[("INTENT_WAIT_SECONDS", "1")]).await {
        bed.set_model_intents(&["Seeking patience"], 3);
        let ann = bed.user("ann");
        let running = ann.call("extract_intent", json!({ "fullInputText": LONG })).await;
        let job = json!({ "jobId": running.structured()["jobId"] });
        assert_contains(running.content(), job["jobId"].as_str().unwrap());
        assert_contains(
            bed.user("ben").call("get_extraction", job.clone()).await.tool_error(),
            "no extraction with that id",
        );
        let done = eventually("it is done", async || {
            Some(ann.call("get_extraction", job.clone()).await.structured())
                .filter(|result| result["status"] == "done")
        });
        assert_eq!(pluck(&done.await["intents"], "payload"), json!(["Seeking patience"]));
        bed.index.settle();
        assert_eq!(ann.payloads(json!({})).await, json!(["Seeking patience"]));
    }
}

#[tokio::test]
async fn verbatim_saves_a_long_text_as_it_is() {
    for bed in TestBed::both(&[]).await {
        let text = format!("{LONG} See https://example.org/plan");
        let result = bed
            .user("ann")
            .call("extract_intent", json!({ "fullInputText": text, "verbatim": true }))
            .await
            .structured();
        assert_eq!(pluck(&result["intents"], "payload"), json!([text]));
        assert!(!bed.has_extracted() && bed.index.network().crawled.is_empty());
    }
}

#[tokio::test]
async fn the_agents_own_intents_are_saved_as_they_are_and_nothing_else_is_read() {
    for bed in TestBed::both(&[]).await {
        let ann = bed.user("ann");
        let intent =
            |payload| json!({ "payload": payload, "stance": "seeks", "counterpart": "I can help" });
        let call = |intents| json!({ "fullInputText": LONG, "conversationHistory": LONG, "intents": intents });
        let blank = ann.call("extract_intent", call([intent("A designer"), intent(" ")])).await;
        assert_contains(blank.tool_error(), "blank `payload`");
        let result = ann
            .call("extract_intent", call([intent("A designer"), intent(LONG)]))
            .await
            .structured();
        assert_eq!(
            (pluck(&result["intents"], "payload"), &result["status"]),
            (json!(["A designer", LONG]), &json!("done"))
        );
        assert!(bed.model.requests().is_empty() && bed.index.network().payloads.is_empty());
    }
}
