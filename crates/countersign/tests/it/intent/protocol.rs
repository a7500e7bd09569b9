use serde_json::json;
use testkit::{assert_contains, until};

use super::{Backend::Protocol, LONG, TestBed};

#[tokio::test]
async fn the_payload_has_no_second_prefix_and_each_link_once() {
    let bed = TestBed::start(Protocol, &[]).await;
    let input = "User instruction: read https://a.example/x and (https://a.example/x)";
    let arguments =
        json!({ "fullInputText": input, "rawText": "hthttps://tps://b.example HTTP://c.example" });
    assert_eq!(
        bed.user("ann").call("extract_intent", arguments).await.structured()["linksProcessed"],
        1
    );
    assert!(
        bed.last_model_input().starts_with("read https://a.example/x  and"),
        "{}",
        bed.last_model_input()
    );
    assert_eq!(bed.index.network().crawled, ["https://a.example/x"]);

    let log = bed.stack.process.log();
    assert_contains(&log, r#"endpoint="/discover/new" payload_bytes=120 status=200 elapsed="#);
    assert!(!log.contains("eyJ") && !log.contains("a.example"), "{log}");
    assert_eq!(log.split("token=…").nth(1).unwrap().split_whitespace().next().unwrap().len(), 4);
}

#[tokio::test]
async fn what_it_cannot_honour_is_refused_by_name() {
    let bed = TestBed::start(Protocol, &[]).await;
    for name in ["preview", "incognito"] {
        let reply = bed
            .user("ann")
            .call("extract_intent", json!({ "fullInputText": LONG, name: true }))
            .await;
        assert_contains(reply.tool_error(), &format!("`{name}`"));
    }
    assert_eq!(bed.index.network().requests, [""; 0]);
}

#[tokio::test]
async fn every_shape_of_error_gives_its_status_and_message_and_no_second_write() {
    let bed = TestBed::start(Protocol, &[]).await;
    let faults = [
        (
            409,
            r#"{"error":"Email already in use"}"#,
            "HTTP 409: Email already in use. Nothing was changed.",
        ),
        (
            400,
            r#"{"errors":[{"msg":"Invalid value","path":"payload"}]}"#,
            "HTTP 400: `payload`: Invalid value.",
        ),
        (
            500,
            r#"{"error":"Something went wrong!","message":"Internal server error"}"#,
            "Something went wrong!; Internal server error. It may still have been saved (outcome unknown)",
        ),
        (404, r#"{"error":"Route not found"}"#, "ends in `/api`"),
        (401, r#"{"error":"Account deactivated"}"#, "HTTP 401: Account deactivated."),
        (502, "<html>Bad gateway</html>", "HTTP 502: no message"),
        (503, "upstream connect error", "HTTP 503: upstream connect error"),
        (200, "{}", "outcome unknown"),
        (403, r#"{"error":"Invalid or expired access token"}"#, "Sign in again"),
    ];
    for (status, body, advice) in faults {
        bed.index.network().faults.push_back((status, body.into()));
        let reply = bed.user("ann").call("extract_intent", json!({ "fullInputText": "Hi" })).await;
        assert_contains(reply.tool_error(), advice);
        assert_eq!(
            reply.message["result"]["_meta"]["mcp/www_authenticate"].is_array(),
            status == 403
        );
        assert_eq!(
            reply.message["result"]["_meta"][wire::OUTCOME_META] == "unknown",
            matches!(status, 200 | 500..),
            "{status}"
        );
    }
    assert_eq!(bed.index.network().requests.len(), faults.len());
    assert_contains(
        bed.user("ann").call("discover_matches", json!({ "indexIds": ["x"] })).await.tool_error(),
        "`indexIds`: Invalid value",
    );
}

#[tokio::test]
async fn a_write_that_times_out_is_unknown_and_not_repeated() {
    let bed = TestBed::start(Protocol, &[("PROTOCOL_API_TIMEOUT_MS", "1000")]).await;
    bed.set_model_intents(&["Late"], 3);
    let reply = bed.user("ann").call("extract_intent", json!({ "fullInputText": LONG })).await;
    assert_contains(reply.tool_error(), "did not answer in time. It may still have been saved");
    assert_eq!(reply.message["result"]["_meta"][wire::OUTCOME_META], "unknown");
    until("it has written", async || !bed.index.network().payloads.is_empty()).await;
    assert_eq!(bed.index.network().requests, ["/discover/new"]);
}

#[tokio::test]
async fn late_matches_and_empty_pages_are_waited_out() {
    let bed = TestBed::start(Protocol, &[]).await;
    let ann = bed.user("ann");
    ann.save("Seeking pottery").await;
    bed.user("ben").save("Offering pottery").await;
    assert_contains(ann.call("discover_matches", json!({})).await.content(), "No matches so far");
    bed.index.settle();
    {
        let mut network = bed.index.network();
        (network.lag, network.empty_pages) = (2, 3);
    }
    let found = ann.call("discover_matches", json!({})).await.structured();
    assert_eq!(
        (found["matches"].as_array().unwrap().len(), &found["matches"][0]["score"]),
        (1, &json!(140.0))
    );
}

#[tokio::test]
async fn doctor_names_a_wrong_address() {
    let mut bed = TestBed::start(Protocol, &[]).await;
    assert_contains(bed.stack.run(&["doctor"]).await.stdout, "answers, and asks for a token");
    bed.stack.sandbox.set("PROTOCOL_API_URL", &bed.index.url("/v2"));
    assert_contains(bed.stack.run(&["doctor"]).await.stdout, "it must end in `/api`");
}
