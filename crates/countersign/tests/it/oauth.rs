use serde_json::json;
use testkit::{Browser, Era, Reply, TestIssuer, assert_contains, fixture::Dialect, until};

use crate::{
    host::{CALLBACK, Host, error_of, is_let_in, registration},
    up, up_with,
};

#[tokio::test]
async fn without_a_provider_a_link_resumes_the_authorization_and_its_person_is_the_tokens() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let (host, browser) = (Host::register(&stack).await, Browser::new(&stack.origin));
    let resource = browser.get("/.well-known/oauth-protected-resource").await;
    assert_contains(resource.ok(), &format!(r#""authorization_servers":["{}"]"#, stack.origin));

    let request = host.request(&[("scope", "openid feedback:read test")]);
    assert_contains(browser.get(&request).await.ok(), "countersign login-link");
    let flags = [
        "login-link",
        "--sub",
        "ann",
        "--org",
        "o",
        "--role",
        "r",
        "--claim",
        "uid=7",
        "--scope",
        "feedback",
    ];
    let link = stack.run(&flags).await.ok();
    let consent = browser.sign_in(&link).await;
    for part in ["A &lt;b&gt;Host", CALLBACK, "Only read from <strong>feedback"] {
        assert_contains(consent.ok(), part);
    }
    assert_contains(
        Browser::new(&stack.origin).get(link.trim()).await.refused(403),
        "has been used",
    );

    let back = browser.post(&request, &[("decision", "allow")]).await;
    assert_eq!(
        [back.parameter("state"), back.parameter("iss")],
        [Some("s 1&".into()), Some(stack.origin.clone())]
    );
    let reply = host.redeem(&back, &[]).await;
    assert_eq!(
        (reply.header("cache-control"), &reply.message["scope"]),
        ("no-store", &json!("feedback:read"))
    );
    let claims = TestIssuer::read(reply.message["access_token"].as_str().unwrap());
    let facts = ["realm", "sub", "org", "roles", "ext", "client_id"].map(|name| &claims[name]);
    assert_eq!(json!(facts), json!(["local", "ann", "o", ["r"], { "uid": "7" }, host.id]));
    let client = host.client(&reply.message);
    client.call("feedback_search_feedback", json!({})).await.result();
    assert_eq!(client.call("test_echo", json!({})).await.status, 403);

    let denied = browser.post(&request, &[("decision", "deny")]).await;
    assert_eq!(
        (denied.parameter("error").as_deref(), denied.parameter("code")),
        (Some("access_denied"), None)
    );
}

#[tokio::test]
async fn a_code_works_once_and_only_for_its_client_verifier_redirect_and_resource() {
    let (stack, _fixture) = up_with(Dialect::Modern, "").await;
    let (host, other, browser) = (
        Host::register(&stack).await,
        Host::register(&stack).await,
        stack.browser("--sub ann").await,
    );
    let consent = host
        .consent(&browser, &[("resource", &stack.url("/mcp/test")), ("scope", "feedback test")])
        .await;
    for (change, expected) in [
        (("client_id", &*other.id), (400, "invalid_grant")),
        (("client_id", "nobody"), (401, "invalid_client")),
        (("code_verifier", "x"), (400, "invalid_grant")),
        (("code_verifier", ""), (400, "invalid_request")),
        (("redirect_uri", "https://host.example/other"), (400, "invalid_grant")),
        (("resource", &stack.url("/mcp")), (400, "invalid_target")),
        (("grant_type", "client_credentials"), (400, "unsupported_grant_type")),
    ] {
        assert_eq!(error_of(&host.redeem(&consent, &[change]).await), expected, "{change:?}");
    }
    let as_refresh_token = json!({ "refresh_token": consent.parameter("code") });
    assert_eq!(error_of(&host.refresh(&as_refresh_token).await), (400, "invalid_grant"));

    let tokens = host.redeem(&consent, &[]).await.message;
    assert_eq!(tokens["scope"], "test");
    assert!(is_let_in(&host.client(&tokens)).await);
    assert_eq!(error_of(&host.redeem(&consent, &[]).await), (400, "invalid_grant"));
    assert!(!is_let_in(&host.client(&tokens)).await, "a replay ends what the code gave");
    assert_eq!(error_of(&host.refresh(&tokens).await), (400, "invalid_grant"));

    let late = host.consent(&browser, &[]).await;
    stack
        .sandbox
        .storage
        .execute("gateway", "UPDATE grants SET expires_at = expires_at - 121000")
        .await;
    assert_eq!(error_of(&host.redeem(&late, &[]).await), (400, "invalid_grant"));
}

#[tokio::test]
async fn a_bad_authorization_request_leads_nowhere_that_a_stranger_chose() {
    let stack =
        up(&format!("[[oauth.clients]]\nclient_id = 'preset'\nredirect_uris = '{CALLBACK}'")).await;
    let (host, browser) = (Host::register(&stack).await, stack.browser("--sub ann").await);
    let preset = Host::named(&stack, "preset");
    for (change, error) in [
        (("code_challenge", ""), "invalid_request"),
        (("code_challenge_method", "plain"), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
        (("resource", &stack.url("/mcp/absent")), "invalid_target"),
    ] {
        assert_contains(browser.get(&host.request(&[change])).await.refused(400), error);
        assert_eq!(
            browser.post(&host.request(&[change]), &[("decision", "allow")]).await.status,
            400
        );
        assert_eq!(
            browser.get(&preset.request(&[change])).await.parameter("error").as_deref(),
            Some(error)
        );
    }
    for request in [
        preset.request(&[("redirect_uri", "https://host.example/callback/")]),
        preset.request(&[("client_id", "nobody")]),
        preset.request(&[]) + "&client_id=preset",
    ] {
        assert_contains(browser.get(&request).await.refused(400), "cannot be connected");
    }
    let inside = format!("{}/client.json", stack.origin.replace("http:", "https:"));
    assert_contains(
        browser.get(&host.request(&[("client_id", &inside)])).await.refused(400),
        "no public address",
    );
}

#[tokio::test]
async fn refresh_tokens_rotate_and_a_replay_ends_the_grant_on_every_replica() {
    let stack = up("oauth.refresh_grace_seconds = 0").await;
    let (host, browser) = (Host::register(&stack).await, stack.browser("--sub ann").await);
    let (_replica, origin) = stack.replica().await;
    let first = host.connect(&browser, &[]).await;
    stack.run(&["keys", "rotate"]).await.ok();
    stack.sandbox.storage.execute("gateway", "UPDATE signing_keys SET signs_from = 0").await;
    let second = host.refresh(&first).await.message;
    assert_ne!(first["refresh_token"], second["refresh_token"]);

    let elsewhere = host.client(&second).at(&format!("{origin}/mcp"));
    until("the new key is known", async || is_let_in(&elsewhere).await).await;
    assert!(is_let_in(&host.client(&first)).await, "the old key stays for its tokens");
    let third = host.refresh(&second).await.message;
    assert_contains(host.refresh(&first).await.text, "used twice");
    assert_eq!(error_of(&host.refresh(&third).await), (400, "invalid_grant"));
    until("the replica refuses it", async || !is_let_in(&elsewhere).await).await;

    let racing = host.connect(&browser, &[]).await;
    let replies = futures::future::join_all((0..10).map(|_| host.refresh(&racing))).await;
    assert!(
        replies.iter().all(|reply| reply.status == 200
            && reply.message["refresh_token"] == replies[0].message["refresh_token"]),
        "parallel calls are no theft"
    );
    assert_eq!(host.refresh(&replies[0].message).await.status, 200);
    assert_contains(host.refresh(&racing).await.text, "used twice");
}

#[tokio::test]
async fn a_grant_ends_with_its_lifetime_or_by_its_client_or_its_person() {
    let stack = up("").await;
    let (host, browser) = (Host::register(&stack).await, stack.browser("--sub ann").await);
    for kind in ["access_token", "refresh_token"] {
        let tokens = host.connect(&browser, &[]).await;
        let token = [("token", tokens[kind].as_str().unwrap())];
        assert_eq!(Host::register(&stack).await.post("revoke", &token).await.status, 200);
        assert!(is_let_in(&host.client(&tokens)).await, "another client cannot revoke it");
        assert_eq!(host.post("revoke", &token).await.status, 200);
        assert!(
            !is_let_in(&host.client(&tokens)).await && host.refresh(&tokens).await.status == 400
        );
    }

    let tokens = host.connect(&browser, &[]).await;
    let id = browser.get("/console/clients").await.between(r#"name="id" value=""#, "\"");
    let stranger = stack.browser("--sub bob").await;
    assert!(!stranger.post("/console/clients", &[("id", &id)]).await.ok().contains(&id));
    assert!(is_let_in(&host.client(&tokens)).await);
    assert_contains(
        browser.post("/console/clients", &[("id", &id)]).await.ok(),
        "No client is connected",
    );
    assert!(!is_let_in(&host.client(&tokens)).await);

    let tokens = host.connect(&browser, &[]).await;
    let nearly_over = "UPDATE grants SET expires_at = expires_at - 2591700000";
    stack.sandbox.storage.execute("gateway", nearly_over).await;
    let last = host.refresh(&tokens).await.message;
    assert!(last["expires_in"].as_u64().unwrap() <= 300, "{last}");
    stack
        .sandbox
        .storage
        .execute("gateway", "UPDATE grants SET expires_at = expires_at - 300000")
        .await;
    assert_eq!(error_of(&host.refresh(&last).await), (400, "invalid_grant"));
}

#[tokio::test]
async fn clients_with_secrets_must_show_them_and_registration_is_bounded() {
    let preset = format!(
        "[[oauth.clients]]\nclient_id = 'preset'\nclient_secret = 'a+b'\nredirect_uris = '{CALLBACK}'"
    );
    let stack = up(&format!("limits.unused_clients = 2\n{preset}")).await;
    let browser = stack.browser("--sub ann").await;
    let registered = registration(&stack, &json!({ "redirect_uris": [CALLBACK] })).await.message;
    let registered = ["client_id", "client_secret"].map(|name| registered[name].as_str().unwrap());
    for [id, secret] in [["preset", "a+b"], registered] {
        let host = Host::named(&stack, id);
        let consent = host.consent(&browser, &[]).await;
        for wrong in ["", "wrong"] {
            assert_eq!(
                error_of(&host.redeem(&consent, &[("client_secret", wrong)]).await),
                (401, "invalid_client")
            );
        }
        let tokens = host.redeem(&consent, &[("client_secret", secret)]).await.message;
        let refresh = [
            ("grant_type", "refresh_token"),
            ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
        ];
        let request =
            host.http.post(stack.url("/oauth/token")).basic_auth(id, Some(secret)).form(&refresh);
        assert_eq!(Reply::of(request).await.status, 200);
    }

    for (metadata, error) in [
        (json!({}), "invalid_redirect_uri"),
        (json!({ "redirect_uris": ["http://host.example/"] }), "invalid_redirect_uri"),
        (json!({ "redirect_uris": vec![CALLBACK; 11] }), "invalid_redirect_uri"),
        (
            json!({ "redirect_uris": [CALLBACK], "grant_types": ["client_credentials"] }),
            "invalid_client_metadata",
        ),
        (
            json!({ "redirect_uris": [CALLBACK], "client_name": "x".repeat(40_000) }),
            "invalid_request",
        ),
    ] {
        assert_eq!(error_of(&registration(&stack, &metadata).await), (400, error));
    }
    let is_known = async |host: &Host| browser.get(&host.request(&[])).await.status == 200;
    let oldest = Host::register(&stack).await;
    assert!(is_known(&oldest).await);
    let [_, newest] = [Host::register(&stack).await, Host::register(&stack).await];
    assert!(!is_known(&oldest).await && is_known(&newest).await);
    stack
        .sandbox
        .storage
        .execute("gateway", "UPDATE clients SET expires_at = expires_at - 86400001")
        .await;
    assert!(!is_known(&newest).await && is_known(&Host::named(&stack, registered[0])).await);
}

#[tokio::test]
async fn an_outside_issuer_can_be_advertised_instead_and_registration_turned_off() {
    let issuer = TestIssuer::start(Vec::new()).await;
    let oauth = format!("oauth = {{ advertise = '{}', dynamic_registration = false }}", issuer.url);
    let stack =
        up(&format!("{oauth}\n[[issuers]]\nissuer = '{}'\naudiences = 'us'", issuer.url)).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let read = async |path| Reply::of(client.at(&stack.url(path)).get()).await.message;
    assert_eq!(
        read("/.well-known/oauth-protected-resource").await["authorization_servers"],
        json!([issuer.url])
    );
    assert_eq!(
        read("/.well-known/oauth-authorization-server").await.get("registration_endpoint"),
        None
    );
    assert_eq!(
        error_of(&registration(&stack, &json!({ "redirect_uris": [CALLBACK] })).await),
        (400, "access_denied")
    );
}
