use axum::{Router, extract::Request, routing::any};
use serde_json::{Value, json};
use testkit::{Browser, Client, Era, LocalServer, TestIssuer, assert_contains};

use crate::{
    approvals::{ASK_FEEDBACK, held},
    up,
};

const HOSTILE: &str = "=cmd|<script>alert(1)</script>\u{202e}";

#[tokio::test]
async fn every_page_needs_the_cookie_is_locked_down_and_shows_text_as_text() {
    let stack = up(ASK_FEEDBACK).await;
    let flags = "--sub <script> --claim name=<script> --role admin";
    let (client, browser) = (stack.client(Era::Modern, flags).await, stack.browser(flags).await);
    let id = held(
        &client,
        "feedback_send_feedback",
        json!({ "feedback": HOSTILE, "tool_name": "<script>" }),
    )
    .await;
    let approval = format!("/console/approvals/{id}");
    let shown = browser.post(&approval, &[("decision", "approve"), ("reason", HOSTILE)]).await;
    assert_contains(shown.ok(), r#"&lt;/script&gt;<mark class="invisible">U+202E</mark>"#);
    crate::approvals::awaited(&client, &id).await.result();
    stack.audit(&[], 4).await;

    for path in [
        "",
        "/audit",
        "/servers",
        "/clients",
        "/credentials",
        "/feedback/",
        "/feedback/inbox?query=%22%3E%3Cscript%3E",
        "/feedback/inbox",
    ]
    .map(|path| format!("/console{path}"))
    .into_iter()
    .chain([approval])
    {
        assert_eq!(
            Browser::new(&stack.origin).get(&path).await.url.path(),
            "/console/sign-in",
            "{path}"
        );
        let page = browser.get(&path).await;
        assert!(page.ok().contains("&lt;script&gt;") && !page.html.contains("<script>"), "{path}");
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(
            policy.starts_with("default-src 'none'")
                && policy.contains("frame-ancestors 'none'")
                && !policy.contains("unsafe")
        );
        assert_contains(page.headers["cache-control"].to_str().unwrap(), "no-store");
        assert_contains(
            browser.get(&page.between(r#"stylesheet" href=""#, "\"")).await.ok(),
            "color-scheme",
        );
    }
    let export = browser.get("/console/feedback/export.csv").await;
    assert_contains(export.ok(), &format!("\"'{HOSTILE}\""));

    let cookie = browser.cookies();
    assert_contains(browser.post("/console/sign-out", &[]).await.ok(), "You are signed out");
    let kept =
        browser.http.get(stack.url("/console")).header("cookie", cookie).send().await.unwrap();
    assert_eq!(kept.status(), 303);
}

#[tokio::test]
async fn a_post_needs_this_sessions_token_and_our_origin() {
    let stack = up("").await;
    let (browser, other) =
        (stack.browser("--sub ann --role admin").await, stack.browser("--sub ann").await);
    let (own, foreign) = (browser.csrf().await, other.csrf().await);
    for path in [
        "/console/approvals/1",
        "/console/clients",
        "/console/credentials",
        "/console/credentials/revoke",
        "/console/sign-out",
        "/console/feedback/inbox/1",
        "/oauth/authorize",
    ] {
        for (csrf, origin) in [
            ("", &*stack.origin),
            (&foreign, &stack.origin),
            (&own, "https://other.example"),
            (&own, "null"),
        ] {
            let request =
                browser.http.post(stack.url(path)).header("origin", origin).form(&[("csrf", csrf)]);
            assert_contains(browser.send(request).await.refused(403), "came from another site");
        }
    }
}

#[tokio::test]
async fn fetching_a_login_link_spends_nothing_and_only_its_button_signs_in() {
    let stack = up("").await;
    let link = stack.run(&["login-link", "--sub", "ann"]).await.ok().trim().to_owned();
    let (bot, browser) = (Browser::new(&stack.origin), Browser::new(&stack.origin));
    bot.get(&link).await.ok();
    bot.send(bot.http.head(&link)).await.ok();
    assert_eq!(bot.cookies(), "");
    bot.send(bot.http.post(&link).header("origin", "https://other.example")).await.refused(403);

    let console = browser.sign_in(&format!("{link}&utm_source=chat")).await;
    assert_contains(console.ok(), "Sign out");
    assert_contains(bot.get(&link).await.refused(403), "has been used");
    assert_contains(bot.send(bot.http.post(&link)).await.refused(403), "has been used");
    assert_eq!(bot.cookies(), "");
}

#[tokio::test]
async fn behind_https_the_cookie_is_secure_and_sign_in_returns_only_to_our_pages() {
    let stack = up("public_url = 'https://mcp.example.org'").await;
    let link = stack.run(&["login-link", "--sub", "ann"]).await.ok();
    let link = stack.url(link.trim().strip_prefix("https://mcp.example.org").unwrap());
    let http = Browser::new(&stack.origin).http;
    let response = http
        .post(link)
        .header("cookie", "__Host-countersign_return=//other.example")
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["location"], "/console");
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    assert!(
        cookie.starts_with("__Host-countersign_session=")
            && cookie.contains("; HttpOnly; SameSite=Lax; Secure; Path=/"),
        "{cookie}"
    );
}

#[tokio::test]
async fn a_trusted_servers_pages_get_a_person_token_and_no_cookie() {
    let mirror = any(async |request: Request| {
        let headers = request
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())));
        let seen: Value =
            headers.chain([("uri".into(), request.uri().to_string().into())]).collect();
        (
            [("set-cookie", "planted=1"), ("content-security-policy", "default-src *")],
            seen.to_string(),
        )
    });
    let server = LocalServer::start(Router::new().fallback(mirror)).await;
    let url = server.url("/base/mcp");
    let stack = up(&format!(
        "[upstreams.own]\nurl = '{url}'\ntrusted = true\n[upstreams.foreign]\nurl = '{url}'"
    ))
    .await;
    let browser = stack.browser("--sub ann --claim uid=7").await;

    let page = browser.post("/console/own/a/b?c=d", &[]).await;
    let seen: Value = serde_json::from_str(page.ok()).unwrap();
    assert_eq!(
        json!([seen["uri"], seen["x-forwarded-prefix"], seen["cookie"]]),
        json!(["/base/a/b?c=d", "/console/own", null])
    );
    assert!(
        !browser.cookies().contains("planted")
            && page.headers["content-security-policy"] != "default-src *"
    );
    let token = seen["authorization"].as_str().unwrap().strip_prefix("Bearer ").unwrap();
    let claims = TestIssuer::read(token);
    assert_eq!(
        json!([claims["aud"], claims["sub"], claims["scope"], claims["ext"]]),
        json!(["own", "ann", "own", { "uid": "7" }])
    );
    assert_eq!(
        Client::new(&stack.url("/mcp"), Some(token), Era::Modern)
            .request("tools/list", json!({}))
            .await
            .status,
        401
    );
    assert_eq!(stack.audit(&["--tool", "POST /console/own/a/b"], 1).await[0]["outcome"], "ok");

    for path in
        ["/console/foreign/", "/console/absent/", "/console/own/mcp", "/console/own/..%2fsecret"]
    {
        browser.get(path).await.refused(404);
    }
    stack.browser("--sub bob --scope feedback").await.get("/console/own/").await.refused(403);
    let reader = stack.browser("--sub bob --scope own:read").await;
    reader.get("/console/own").await.ok();
    assert_contains(reader.post("/console/own/", &[]).await.refused(403), "needs the scope");
}

#[tokio::test]
async fn the_audit_pages_and_filters_what_each_person_may_see_and_health_is_the_operators() {
    let dead = LocalServer::start(Router::new()).await;
    let stack = up(&format!("[upstreams.wiki]\nurl = '{}'", dead.url("/mcp"))).await;
    for (flags, calls) in
        [("--sub ann --org a", 51), ("--sub bob --org a", 1), ("--sub cy --org b", 1)]
    {
        let client = stack.client(Era::Modern, flags).await;
        for _ in 0..calls {
            client.call("feedback_search_feedback", json!({})).await;
        }
    }
    stack.audit(&[], 53).await;
    for (flags, expected) in [
        ("--sub bob --org a", 1),
        ("--sub di --org a --role admin", 52),
        ("--sub op --role admin", 53),
    ] {
        let browser = stack.browser(flags).await;
        let mut page = browser.get("/console/audit?tool=search&outcome=ok&since=1h&until=").await;
        let mut rows = page.ok().matches("feedback_search_feedback").count();
        if page.html.contains("Older") {
            page = browser
                .get(&page.between(r#"class="button" href=""#, "\"").replace("&amp;", "&"))
                .await;
            rows += page.ok().matches("feedback_search_feedback").count();
        }
        assert_eq!(rows, expected, "{flags}");
        assert_contains(browser.get("/console/audit?since=1/2/26").await.ok(), "not a clear date");
        let servers = browser.get("/console/servers").await;
        assert_contains(servers.ok(), "feedback_send_feedback");
        assert_eq!(servers.html.contains("HTTP 404"), expected == 53, "{flags}");
    }
}
