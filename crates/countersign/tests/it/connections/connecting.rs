//! Making a connection, and what an agent is told until there is one.

use serde_json::json;
use testkit::{Browser, Era, Events, assert_contains, fixture::Dialect};

use super::{PAGE, Person, link_in, up_hosted};
use crate::{
    approvals::{awaited, decide, held},
    host::Host,
};

const ASK: &str = "[[rules]]\ntools = 'notes_*'\ndecision = 'ask'\n";

#[tokio::test]
async fn each_person_is_seen_as_themselves_in_every_era() {
    for dialect in Dialect::ALL {
        let (stack, hosted) = up_hosted(dialect, "").await;
        let (ann, bob) = (Person::new(&stack, "ann").await, Person::new(&stack, "bob").await);
        assert_eq!(link_in(&ann.call().await), stack.url(PAGE));
        assert_eq!(ann.browser.get(PAGE).await.ok().matches("<form").count(), 1);
        assert_contains(ann.connect(&hosted).await.ok(), r#"<span class="tag">read</span>"#);
        ann.call().await.result();
        link_in(&bob.call().await);
        bob.connect(&hosted).await.ok();
        for agent in stack.clients("--sub bob").await {
            agent.call("notes_echo", json!({})).await.result();
        }

        // Another account must not inherit the first one's session.
        ann.connect_as(&hosted, "ann-at-work", PAGE).await.ok();
        ann.call().await.result();
        assert_eq!(hosted.callers(), ["ann", "bob", "bob", "ann-at-work"]);
        assert_eq!(hosted.state().clients.len(), 2, "one registration serves everyone");
        assert_eq!(stack.audit(&["--outcome", "not_connected"], 2).await.len(), 2);
    }
}

#[tokio::test]
async fn only_the_person_who_began_can_finish_and_only_once() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let (ann, bob) = (Person::new(&stack, "ann").await, Person::new(&stack, "bob").await);
    let callback = ann.callback_url(&hosted, &stack).await;
    assert_contains(bob.browser.get(&callback).await.refused(403), "started by someone else");
    assert_contains(Browser::new(&stack.origin).get(&callback).await.ok(), "Sign in");
    assert!(hosted.state().grants.is_empty());

    assert_contains(ann.browser.get(&callback).await.ok(), "is connected");
    ann.browser.get(&callback).await.refused(403);
    link_in(&bob.call().await);

    let without_csrf = ann.browser.http.post(stack.url(PAGE));
    ann.browser.send(without_csrf).await.refused(403);
    let outsider = stack.browser("--sub eve --scope feedback").await;
    outsider.post(PAGE, &[]).await.refused(404);
    let elsewhere = ann.browser.post(PAGE, &[("return_to", "https://elsewhere.example/")]).await;
    assert_eq!(elsewhere.url.path(), "/console/connections");
}

#[tokio::test]
async fn a_caller_connects_before_anyone_is_asked_but_not_for_a_denied_call() {
    let deny = "[[rules]]\ntools = 'notes_slow'\ndecision = 'deny'\n";
    let (stack, hosted) = up_hosted(Dialect::Modern, &format!("{deny}{ASK}")).await;
    let (ann, bob) =
        (Person::connected(&stack, &hosted, "ann").await, Person::new(&stack, "bob").await);
    link_in(&bob.call().await);
    assert_contains(bob.agent.call("notes_slow", json!({})).await.tool_error(), "denies");
    assert!(!bob.browser.get("/console/approvals").await.ok().contains("notes_echo"));

    // The approval outlasts a scope that is missing, and the next such call asks nobody.
    let id = held(&ann.agent, "notes_simple_text", json!({})).await;
    decide(&ann.browser, &id, "approve").await.ok();
    let impatient = json!({ "approval_id": id, "wait_seconds": 0 });
    assert_contains(
        ann.agent.call("gateway_await_approval", impatient).await.content(),
        "needs a scope",
    );
    link_in(&ann.agent.call("notes_simple_text", json!({ "text": "another" })).await);
    assert_contains(ann.browser.get(PAGE).await.ok(), r#"<span class="tag">write</span>"#);
    ann.connect(&hosted).await.ok();
    awaited(&ann.agent, &id).await.result();
    assert_eq!(hosted.state().grants[1].scopes, ["read".into(), "write".into()].into());
    assert_eq!(hosted.callers(), ["ann"]);
}

#[tokio::test]
async fn a_missing_scope_stops_only_the_call_that_needs_it() {
    let (stack, hosted) = up_hosted(Dialect::Sessions, "").await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    link_in(&ann.agent.call("notes_simple_text", json!({})).await);
    ann.call().await.result();
    assert_contains(ann.browser.get("/console/connections").await.ok(), "Needs more access");
    assert_eq!(hosted.state().refreshes, 0);
}

#[tokio::test]
async fn a_client_that_can_show_a_page_is_asked_to_and_its_call_goes_on() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let capabilities = json!({ "elicitation": { "url": {} } });
    let ann = Person::new(&stack, "ann").await;
    let modern = ann.agent.declaring(capabilities.clone()).await;
    let asked = modern.call("notes_echo", json!({})).await.result().clone();
    let (key, request) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(request["params"]["url"], stack.url(PAGE));
    let repeat = |action| json!({ "name": "notes_echo", "requestState": asked["requestState"], "inputResponses": { key: { "action": action } } });
    link_in(&modern.request("tools/call", repeat("decline")).await);
    let (reply, _) =
        tokio::join!(modern.request("tools/call", repeat("accept")), ann.connect(&hosted));
    reply.result();
    assert!(!hosted.fixture.state().calls[0].1.contains("requestState"));

    let bob = Person::new(&stack, "bob").await;
    let legacy = stack.client(Era::Legacy, "--sub bob").await.declaring(capabilities).await;
    for action in ["decline", "accept"] {
        let call = legacy.message("tools/call", json!({ "name": "notes_echo" }));
        let mut events = Events::open(legacy.post(call)).await;
        let question = events.next().await.unwrap();
        assert_eq!(question["params"]["url"], stack.url(PAGE));
        legacy
            .send(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": action } }))
            .await;
        if action == "accept" {
            bob.connect(&hosted).await.ok();
            let done = events.next().await.unwrap();
            assert_eq!(done["params"]["elicitationId"], question["params"]["elicitationId"]);
        }
        let result = &events.next().await.unwrap()["result"];
        assert_eq!(
            result["_meta"]["countersign/connect"].is_object(),
            action == "decline",
            "{result}"
        );
    }
    assert_eq!(hosted.callers(), ["ann", "bob"]);
}

#[tokio::test]
async fn after_a_consent_servers_are_offered_and_skipping_or_declining_blocks_nothing() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let (host, ann) = (Host::register(&stack).await, Person::new(&stack, "ann").await);
    let request = host.request(&[]);
    let offer = ann.browser.post(&request, &[("decision", "allow")]).await;
    assert_contains(offer.ok(), "Connect your accounts");
    let here = format!("{}?{}", offer.url.path(), offer.url.query().unwrap());
    let another = stack.browser("--sub bob").await;
    another.get(&here).await.refused(403);
    ann.browser.get(&here.replace("client=A", "client=B")).await.refused(403);

    hosted.state().account = String::new();
    let declined = ann.browser.post(PAGE, &[("return_to", &here)]).await;
    assert_contains(declined.refused(403), offer.url.path());
    let back = ann.browser.post(&request, &[("decision", "continue")]).await;
    let agent = host.client(&host.redeem(&back, &[]).await.message);
    agent.call("feedback_search_feedback", json!({})).await.result();
    link_in(&agent.call("notes_echo", json!({})).await);

    hosted.state().account = "ann".into();
    let connected = ann.browser.post(PAGE, &[("return_to", &here)]).await;
    assert_contains(connected.ok(), "Your accounts are connected");
    agent.call("notes_echo", json!({})).await.result();
    assert!(ann.browser.post(&request, &[("decision", "allow")]).await.parameter("code").is_some());
    let narrow =
        another.post(&host.request(&[("scope", "feedback")]), &[("decision", "allow")]).await;
    assert!(narrow.parameter("code").is_some());
}

#[tokio::test]
async fn a_service_has_its_own_connection_which_only_its_owner_makes() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    let create = async |owner| {
        let token = stack
            .run(&["credential", "create", "n8n", "--owner", owner, "--scope", "notes"])
            .await
            .ok();
        ann.agent.with_header("authorization", &format!("Bearer {}", token.trim()))
    };
    let service = create("ann").await;
    let link = link_in(&service.call("notes_echo", json!({})).await);
    stack.browser("--sub root --role admin").await.post(&link, &[]).await.refused(403);
    assert_contains(ann.connect_as(&hosted, "robot", &link).await.ok(), "For the service n8n");
    service.call("notes_echo", json!({})).await.result();
    ann.call().await.result();
    assert_eq!(hosted.callers(), ["robot", "ann"]);

    stack.run(&["credential", "revoke", "n8n"]).await.ok();
    assert_eq!(hosted.live_accounts(), ["ann"]);
    link_in(&create("bob").await.call("notes_echo", json!({})).await);
}
