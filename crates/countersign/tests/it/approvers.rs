//! Who may see, decide and use an approval.

use serde_json::json;
use testkit::{Browser, Client, Era, assert_contains, fixture::Dialect, until};

use crate::{
    approvals::{ASK, awaited, decide, held, runs},
    host::is_let_in,
    up_with,
};

const RULES: &str = "[[rules]]\ntools = 'test_echo'\ndecision = 'ask'
[[rules]]\ntools = 'test_show'\ndecision = 'ask'\napprover = 'others'
[[rules]]\ntools = 'test_slow'\ndecision = 'ask'\napprover_roles = 'lead'";

#[tokio::test]
async fn the_rule_says_who_approves_and_never_beyond_the_organization() {
    let (stack, fixture) = up_with(Dialect::Modern, RULES).await;
    let client = stack.client(Era::Modern, "--sub ann --org a").await;
    let mut count = 0;
    // For a rule that wants the caller, others, and a lead: 403 sees it, and 404 does not.
    for (person, expected) in [
        ("--sub ann --org a", [200, 403, 403]),
        ("--sub bob --org a", [404, 200, 404]),
        ("--sub cy --org a --role lead", [404, 200, 200]),
        ("--sub di --org a --role admin", [403, 200, 403]),
        ("--sub ed --org b --role lead --role admin", [404, 404, 404]),
        ("--sub op --role admin --role lead", [403, 403, 403]),
    ] {
        let browser = stack.browser(person).await;
        for (tool, status) in ["test_echo", "test_show", "test_slow"].into_iter().zip(expected) {
            count += 1;
            let id = held(&client, tool, json!({ "count": count })).await;
            assert_eq!(
                browser.get("/console").await.ok().contains(&id),
                status != 404,
                "{person} {tool}"
            );
            assert_eq!(decide(&browser, &id, "approve").await.status, status, "{person} {tool}");
        }
    }
    let id = held(&client, "test_show", json!({})).await;
    assert_contains(
        decide(&stack.browser("--sub ann --org a").await, &id, "deny").await.ok(),
        "Denied by",
    );
    until("the five that were approved have run", async || runs(&fixture) == 5).await;
}

#[tokio::test]
async fn no_token_approves_and_no_other_caller_redeems() {
    let (stack, fixture) = up_with(Dialect::Modern, &format!("{ASK}run_on_approval = false")).await;
    let token = stack.token("--sub ann --role admin").await;
    let (client, browser) = (
        Client::new(&stack.url("/mcp"), Some(&token), Era::Modern),
        stack.browser("--sub ann").await,
    );
    let id = held(&client, "test_show", json!({})).await;

    let (stranger, url) =
        (Browser::new(&stack.origin), stack.url(&format!("/console/approvals/{id}")));
    let form = [("decision", "approve"), ("csrf", &browser.csrf().await)];
    let with_token = stranger
        .http
        .post(&url)
        .bearer_auth(&token)
        .header("cookie", format!("countersign_session={token}"));
    assert_eq!(with_token.form(&form).send().await.unwrap().status(), 401);
    assert_eq!(
        stranger.send(stranger.http.get(&url).bearer_auth(&token)).await.url.path(),
        "/console/sign-in"
    );

    decide(&browser, &id, "approve").await.ok();
    for other in ["--sub bob --role admin", "--sub ann --org elsewhere"] {
        assert_contains(
            awaited(&stack.client(Era::Legacy, other).await, &id).await.tool_error(),
            "no approval with that id",
        );
    }
    for narrower in ["--sub ann --scope feedback", "--sub ann --scope test:read"] {
        assert_eq!(awaited(&stack.client(Era::Modern, narrower).await, &id).await.status, 403);
    }
    assert_contains(
        client.call("gateway_await_approval", json!({})).await.tool_error(),
        "Give `approval_id`",
    );
    decide(&browser, &id, "deny").await.ok();
    assert_contains(awaited(&client, &id).await.tool_error(), "ann withdrew it");
    assert_eq!(runs(&fixture), 0);
}

#[tokio::test]
async fn the_rules_are_checked_again_when_it_runs() {
    let (stack, fixture) = up_with(Dialect::Modern, ASK).await;
    let (client, browser) =
        (stack.client(Era::Modern, "--sub ann").await, stack.browser("--sub ann").await);
    let mut ids = Vec::new();
    for count in 0..3 {
        ids.push(held(&client, "test_echo", json!({ "count": count })).await);
    }
    let upstream = format!("[upstreams.test]\nurl = '{}'\n", fixture.url());
    for (id, (rules, reason)) in ids.iter().zip([
        (ASK.replace("'ask'", "'deny'"), "A rule (careful) denies"),
        (format!("{ASK}approver = 'others'"), "another person"),
        (format!("{ASK}approver_roles = 'lead'\napprovals = 2"), "another person"),
    ]) {
        stack.reconfigure(&format!("{upstream}{rules}")).await;
        decide(&browser, id, "approve").await.ok();
        assert_contains(awaited(&client, id).await.tool_error(), reason);
    }
    assert_ne!(held(&client, "test_echo", json!({ "count": 2 })).await, ids[2]);
    assert_eq!(runs(&fixture), 0);
}

#[tokio::test]
async fn a_credential_takes_its_owners_organization_and_an_unknown_owner_is_queried() {
    let (stack, _fixture) = up_with(Dialect::Modern, RULES).await;
    let owner = stack.browser("--sub ann --org a").await;
    stack.audit(&["--sub", "ann"], 1).await;
    let operator = stack.browser("--sub op --role admin").await;
    let create = async |name, owner, confirmed| {
        let fields = [
            ("name", name),
            ("scopes", "test"),
            ("owner", owner),
            ("days", "1"),
            ("confirmed_owner", confirmed),
        ];
        operator.post("/console/credentials", &fields).await
    };
    let token = create("n8n", "ann", "").await.between(r#"<code id="token">"#, "<");
    let id =
        held(&Client::new(&stack.url("/mcp"), Some(&token), Era::Modern), "test_echo", json!({}))
            .await;
    decide(&owner, &id, "approve").await.ok();

    assert_contains(create("cron", "anne", "").await.refused(409), "Nobody with the subject");
    create("cron", "annie", "anne").await.refused(409);
    assert_eq!(create("cron", "anne", "anne").await.status, 201);
}

#[tokio::test]
async fn the_caller_explain_and_the_form_say_when_nobody_at_the_provider_can_approve() {
    let provider = testkit::FakeProvider::start(json!({ "sub": "fay" })).await;
    let rules = format!("{RULES}\n{}", provider.table("allow.subjects = 'fay'\nscopes = ['test']"));
    let (stack, _fixture) = up_with(Dialect::Modern, &rules).await;
    let (client, warning) =
        (stack.client(Era::Modern, "--sub ann").await, "Nobody who signs in at");
    assert_contains(client.call("test_slow", json!({})).await.tool_error(), warning);
    assert!(!client.call("test_echo", json!({})).await.tool_error().contains(warning));
    assert_contains(
        stack.run(&["explain", "--sub", "ann", "--realm", "local", "test_slow"]).await.stdout,
        warning,
    );
    let fields = [("name", "n8n"), ("scopes", "test"), ("days", "1")];
    let made =
        stack.browser("--sub op --role admin").await.post("/console/credentials", &fields).await;
    assert_contains(made.html, warning);
}

#[tokio::test]
async fn a_service_credential_has_its_scopes_and_its_owner_decides() {
    let (stack, _fixture) = up_with(Dialect::Modern, RULES).await;
    let (admin, owner) = (
        stack.browser("--sub di --org a --role admin --scope test").await,
        stack.browser("--sub ann --org a").await,
    );
    stack.audit(&["--sub", "ann"], 1).await;
    let create = async |browser: &Browser, scopes, days| {
        browser
            .post(
                "/console/credentials",
                &[("name", "n8n"), ("scopes", scopes), ("owner", "ann"), ("days", days)],
            )
            .await
    };
    create(&owner, "test", "1").await.refused(403);
    for (scopes, days, advice) in [
        ("feedback", "1", "cannot give"),
        ("*", "1", "cannot give"),
        ("", "1", "at least one"),
        ("test", "400", "366 days"),
    ] {
        assert_contains(create(&admin, scopes, days).await.refused(400), advice);
    }
    let token = create(&admin, "test", "1").await.between(r#"<code id="token">"#, "<");
    assert_contains(create(&admin, "test", "1").await.refused(400), "already a credential");
    assert_contains(stack.run(&["credential", "list"]).await.ok(), "n8n  ann (local a)");

    let service = Client::new(&stack.url("/mcp"), Some(&token), Era::Legacy);
    assert_eq!(service.call("feedback_search_feedback", json!({})).await.status, 403);
    let (own, others) = (
        held(&service, "test_echo", json!({ "count": 1 })).await,
        held(&service, "test_show", json!({})).await,
    );
    decide(&admin, &own, "approve").await.refused(403);
    decide(&owner, &others, "approve").await.refused(403);
    // The admin has seen the token, so is no second person either.
    decide(&admin, &others, "approve").await.refused(403);
    assert_contains(decide(&owner, &own, "approve").await.ok(), "service:a/n8n");
    assert_eq!(awaited(&service, &own).await.structured(), json!({ "count": 1 }));

    let id = owner.get("/console/credentials").await.between(r#"name="id" value=""#, "\"");
    let outsider = stack.browser("--sub ed --org b --role admin").await;
    assert!(!outsider.post("/console/credentials/revoke", &[("id", &id)]).await.ok().contains(&id));
    assert!(is_let_in(&service).await);
    stack.run(&["credential", "revoke", "n8n"]).await.ok();
    until("it is refused", async || !is_let_in(&service).await).await;
    assert_contains(
        owner.get(&format!("/console/approvals/{others}")).await.ok(),
        "The client that asked was revoked.",
    );
    assert_contains(owner.get("/console/audit").await.ok(), "command/credential_revoke");
    assert_contains(
        stack
            .run(&["credential", "create", "x", "--owner", "ann", "--scope", "test:write"])
            .await
            .error(),
        "is no scope",
    );

    let replacement = create(&admin, "test", "1").await;
    let service = Client::new(
        &stack.url("/mcp"),
        Some(&replacement.between(r#"<code id="token">"#, "<")),
        Era::Legacy,
    );
    assert!(is_let_in(&service).await);
    owner
        .post(
            "/console/credentials/revoke",
            &[("id", &replacement.between(r#"name="id" value=""#, "\""))],
        )
        .await
        .ok();
    assert!(!is_let_in(&service).await);
}
