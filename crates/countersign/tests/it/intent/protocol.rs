use serde_json::json;
use testkit::{assert_contains, until};

use super::{Backend::Protocol, LONG, World};

#[tokio::test]
async fn the_payload_has_no_second_prefix_and_each_link_once() {
    let world = World::start(Protocol, &[]).await;
    let input = "User instruction: read https://a.example/x and (https://a.example/x)";
    let arguments =
        json!({ "fullInputText": input, "rawText": "hthttps://tps://b.example HTTP://c.example" });
    assert_eq!(
        world.person("ann").call("extract_intent", arguments).await.structured()["linksProcessed"],
        1
    );
    assert!(world.read().starts_with("read https://a.example/x  and"), "{}", world.read());
    assert_eq!(world.index.network().crawled, ["https://a.example/x"]);

    let log = world.stack.process.log();
    assert_contains(&log, r#"endpoint="/discover/new" payload_bytes=120 status=200 elapsed="#);
    assert!(!log.contains("eyJ") && !log.contains("a.example"), "{log}");
    assert_eq!(log.split("token=…").nth(1).unwrap().split_whitespace().next().unwrap().len(), 4);
}

#[tokio::test]
async fn what_it_cannot_honour_is_refused_by_name() {
    let world = World::start(Protocol, &[]).await;
    for name in ["preview", "incognito"] {
        let reply = world
            .person("ann")
            .call("extract_intent", json!({ "fullInputText": LONG, name: true }))
            .await;
        assert_contains(reply.tool_error(), &format!("`{name}`"));
    }
    assert_eq!(world.index.network().requests, [""; 0]);
}

#[tokio::test]
async fn every_shape_of_error_gives_its_status_and_message_and_no_second_write() {
    let world = World::start(Protocol, &[]).await;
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
        world.index.network().faults.push_back((status, body.into()));
        let reply =
            world.person("ann").call("extract_intent", json!({ "fullInputText": "Hi" })).await;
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
    assert_eq!(world.index.network().requests.len(), faults.len());
    assert_contains(
        world
            .person("ann")
            .call("discover_matches", json!({ "indexIds": ["x"] }))
            .await
            .tool_error(),
        "`indexIds`: Invalid value",
    );
}

#[tokio::test]
async fn a_write_that_times_out_is_unknown_and_not_repeated() {
    let world = World::start(Protocol, &[("PROTOCOL_API_TIMEOUT_MS", "1000")]).await;
    world.infers(&["Late"], 3);
    let reply = world.person("ann").call("extract_intent", json!({ "fullInputText": LONG })).await;
    assert_contains(reply.tool_error(), "did not answer in time. It may still have been saved");
    assert_eq!(reply.message["result"]["_meta"][wire::OUTCOME_META], "unknown");
    until("it has written", async || !world.index.network().payloads.is_empty()).await;
    assert_eq!(world.index.network().requests, ["/discover/new"]);
}

#[tokio::test]
async fn late_matches_and_empty_pages_are_waited_out() {
    let world = World::start(Protocol, &[]).await;
    let ann = world.person("ann");
    ann.say("Seeking pottery").await;
    world.person("ben").say("Offering pottery").await;
    assert_contains(ann.call("discover_matches", json!({})).await.content(), "No matches so far");
    world.index.settle();
    {
        let mut network = world.index.network();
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
    let mut world = World::start(Protocol, &[]).await;
    assert_contains(world.stack.run(&["doctor"]).await.stdout, "answers, and asks for a token");
    world.stack.sandbox.set("PROTOCOL_API_URL", &world.index.url("/v2"));
    assert_contains(world.stack.run(&["doctor"]).await.stdout, "it must end in `/api`");
}
