//! What hosts ask for when they connect, and what a person's consent then covers.

use serde_json::{Value, json};
use testkit::{
    Browser, Era, Stack, assert_contains,
    fixture::{Dialect, Fixture},
};

use crate::{
    host::{Host, registration},
    up,
};

async fn reaches_test(host: &Host, tokens: &Value) -> bool {
    host.client(tokens).call("test_echo", json!({})).await.status == 200
}

async fn add_test_server(stack: &Stack) -> Fixture {
    let fixture = Fixture::start(Dialect::Modern).await;
    stack.reconfigure(&format!("[upstreams.test]\nurl = '{}'", fixture.url())).await;
    stack.process.wait_for(r#"the server is up namespace="test""#).await;
    fixture
}

#[tokio::test]
async fn consent_to_everything_covers_a_server_that_is_added_later() {
    let stack = up("").await;
    let (host, ann) = (Host::register(&stack).await, stack.browser("--sub ann").await);
    let unnamed = host.connect(&ann, &[("scope", "offline_access")]).await;
    let first_scopes = unnamed["scope"].as_str().unwrap();
    let copied = host.connect(&ann, &[("scope", first_scopes)]).await;
    let one_server = host.connect(&ann, &[("scope", "feedback")]).await;
    let limited = host.connect(&stack.browser("--sub bob --scope feedback").await, &[]).await;

    let _fixture = add_test_server(&stack).await;
    for (tokens, reaches) in
        [(&unnamed, true), (&copied, true), (&one_server, false), (&limited, false)]
    {
        assert_eq!(reaches_test(&host, tokens).await, reaches);
        assert_eq!(reaches_test(&host, &host.refresh(tokens).await.message).await, reaches);
    }
    for (scope, reaches) in [(first_scopes, true), ("feedback", false)] {
        let token = copied["refresh_token"].as_str().unwrap();
        let fields = [("grant_type", "refresh_token"), ("refresh_token", token), ("scope", scope)];
        assert_eq!(reaches_test(&host, &host.post("token", &fields).await.message).await, reaches);
    }
}

#[tokio::test]
async fn a_narrower_grant_is_shown_under_clients_and_only_its_person_widens_it() {
    let stack = up("").await;
    let (host, ann) = (Host::register(&stack).await, stack.browser("--sub ann").await);
    let consent =
        ann.post(&host.request(&[]), &[("decision", "allow"), ("servers", "listed")]).await;
    let tokens = host.redeem(&consent, &[]).await.message;
    let _fixture = add_test_server(&stack).await;
    let tokens = host.refresh(&tokens).await.message;
    assert!(!reaches_test(&host, &tokens).await);

    let page = ann.get("/console/clients").await;
    assert_contains(page.ok(), "It lacks test.");
    let id = page.between(r#"name="id" value=""#, "\"");
    let admin = stack.browser("--sub boss --role admin").await;
    admin.post("/console/clients/widen", &[("id", &id)]).await.refused(404);
    let page = ann.post("/console/clients/widen", &[("id", &id)]).await;
    assert_contains(page.ok(), "Whatever you may use");
    assert!(reaches_test(&host, &host.refresh(&tokens).await.message).await);
}

#[tokio::test]
async fn a_local_host_comes_back_on_another_port_than_it_registered() {
    let stack = up("").await;
    let metadata = json!({ "redirect_uris": ["http://localhost:33418/"], "token_endpoint_auth_method": "none" });
    let host = Host::named(
        &stack,
        registration(&stack, &metadata).await.message["client_id"].as_str().unwrap(),
    );
    let other_port = [("redirect_uri", "http://localhost:50123/")];
    let consent = host.consent(&stack.browser("--sub ann").await, &other_port).await;
    assert_eq!(consent.url.port(), Some(50123));
    assert_eq!(host.redeem(&consent, &other_port).await.status, 200);
}

#[tokio::test]
async fn offline_access_is_the_authorization_servers_scope_and_not_the_resources() {
    let stack = up("").await;
    for (document, is_listed) in [("authorization-server", true), ("protected-resource", false)] {
        let page = Browser::new(&stack.origin).get(&format!("/.well-known/oauth-{document}")).await;
        assert_eq!(page.ok().contains("offline_access"), is_listed);
    }
}

#[tokio::test]
async fn hosted_agents_origins_work_behind_https_alone() {
    for (config, status) in [("public_url = 'https://mcp.example.org'", 200), ("", 403)] {
        let stack = up(config).await;
        let client = stack.client(Era::Modern, "--sub ann").await;
        for (origin, status) in [
            ("https://claude.ai", status),
            ("https://chatgpt.com", status),
            ("https://claude.ai.example", 403),
        ] {
            let reply = client.with_header("origin", origin).request("tools/list", json!({})).await;
            assert_eq!(reply.status, status, "{origin}");
        }
    }
}

#[tokio::test]
async fn no_more_is_granted_than_the_page_offered_or_a_refresh_asks_for() {
    let stack = up("").await;
    let (host, ann) = (Host::register(&stack).await, stack.browser("--sub ann").await);
    let unchosen = ann.post(&host.request(&[]), &[("decision", "allow")]).await;
    let read_only = host.request(&[("scope", "feedback:read intent:read")]);
    let forced = ann.post(&read_only, &[("decision", "allow"), ("servers", "all")]).await;
    let open = host.connect(&ann, &[]).await;
    let _fixture = add_test_server(&stack).await;
    for consent in [unchosen, forced] {
        assert!(!reaches_test(&host, &host.redeem(&consent, &[]).await.message).await);
    }
    let (token, scope) = (open["refresh_token"].as_str().unwrap(), "feedback:read intent:read");
    let fields = [("grant_type", "refresh_token"), ("refresh_token", token), ("scope", scope)];
    assert_eq!(host.post("token", &fields).await.message["scope"], scope);
}
