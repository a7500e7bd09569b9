//! Identity providers, as they really answer.

use serde_json::json;
use testkit::{Browser, assert_contains};

use crate::{
    host::{error_of, is_let_in},
    leavers::{RULES, signed_in},
};

#[tokio::test]
async fn dex_passes_doctor_and_a_second_sign_in_asks_earlier_hosts_to_sign_in_again() {
    let (stack, provider, host, browser) = signed_in().await;
    provider.directory().redirect_uri = Some(stack.url("/console/sign-in/callback"));
    provider.directory().keeps_one_refresh_token = true;
    provider.directory().unknown_grant_answer = json!({ "error": "invalid_request",
        "error_description": "Refresh token is invalid or has already been claimed by another client." });
    assert!(!stack.run(&["doctor"]).await.ok().contains("warn  sign-in"));

    let earlier = host.connect(&browser, &[]).await;
    let later = host.connect(&Browser::new(&stack.origin), &[]).await;
    assert_eq!(error_of(&host.refresh(&earlier).await), (400, "invalid_grant"));
    assert!(is_let_in(&host.client(&host.refresh(&later).await.message)).await);
    assert!(is_let_in(&host.client(&host.connect(&browser, &[]).await)).await);

    stack.reconfigure(&provider.table(RULES).replace("a+b c", "wrong")).await;
    assert_contains(stack.run(&["doctor"]).await.stdout, "FAIL  sign-in at");
}

#[tokio::test]
async fn a_refused_scope_is_shown_logged_and_found_by_doctor_with_the_setting_that_fixes_it() {
    let (stack, provider, _, browser) = signed_in().await;
    let fix = r#"parameters = { scope = "openid email" }"#;
    for refusal @ [_, _, description] in [
        ["profile", "invalid_request", "invalid_scope"],
        ["offline_access", "invalid_scope", "Invalid scopes: openid profile email offline_access"],
    ] {
        provider.directory().refused_scope = Some(refusal);
        let page = browser.get("/console").await.refused(403).replace("&quot;", "\"");
        let report = stack.run(&["doctor"]).await;
        assert!(!report.success);
        for text in [page, report.stdout, stack.process.log().replace('\\', "")] {
            assert_contains(&text, description);
            assert_contains(&text, fix);
            assert!(!text.contains("client_secret"), "{text}");
        }
    }
    stack.reconfigure(&provider.table(&format!("{RULES}\n{fix}"))).await;
    assert_contains(browser.get("/console").await.ok(), "Ann");
    stack.run(&["doctor"]).await.ok();
}

#[tokio::test]
async fn doctor_fails_a_redirect_uri_that_the_provider_does_not_know() {
    let (stack, provider, ..) = signed_in().await;
    let uri = stack.url("/console/sign-in/callback");
    provider.directory().redirect_uri = Some("https://other.example/".into());
    let report = stack.run(&["doctor"]).await;
    assert!(!report.success);
    assert_contains(report.stdout, &format!("register the redirect URI {uri}"));
    provider.directory().redirect_uri = Some(uri);
    stack.run(&["doctor"]).await.ok();
}

#[tokio::test]
async fn someone_who_is_refused_is_named_with_the_cause_and_can_change_account() {
    let (stack, provider, _, browser) = signed_in().await;
    stack.reconfigure(&provider.table("allow.groups = 'staff'")).await;
    provider.directory().account["_claim_names"] = json!({ "groups": "src1" });
    let page = browser.get("/console/approvals").await;
    assert_contains(page.refused(403), "You signed in as ann@example.org");
    assert_contains(&page.html, "because it has too many");
    stack.process.wait_for("because it has too many").await;

    provider.directory().account = json!({ "sub": "bob", "groups": ["staff"] });
    let link = format!("/console/sign-in?{}", page.between("/console/sign-in?", "\""));
    assert_eq!(browser.get(&link).await.url.path(), "/console/approvals");
    assert_eq!(provider.directory().prompt, "login consent");
}

#[tokio::test]
async fn a_request_that_the_provider_cannot_read_ends_nobodys_access() {
    let (stack, provider, host, browser) = signed_in().await;
    let mut tokens = host.connect(&browser, &[]).await;
    for (error, description, finding) in [
        ("invalid_request", "Missing parameter: scope", "allow the client the grant"),
        ("unauthorized_client", "", "allow the client the grant"),
    ] {
        provider.directory().refresh_answer =
            Some(json!({ "error": error, "error_description": description }));
        assert_eq!(host.refresh(&tokens).await.status, 503);
        assert_contains(stack.run(&["doctor"]).await.ok(), finding);
        provider.directory().refresh_answer = None;
        // Soon after a failed check, only one retry reaches the provider.
        stack.reconfigure(&provider.table(&format!("{RULES}\n# {error}"))).await;
        tokens = host.refresh(&tokens).await.message;
        assert!(is_let_in(&host.client(&tokens)).await, "{tokens}");
    }

    provider.directory().refresh_answer = Some(
        json!({ "error": "invalid_request", "error_description": "client_secret is missing." }),
    );
    provider.directory().unknown_grant_answer =
        json!({ "error": "invalid_request", "error_description": "client_secret is missing." });
    assert_eq!(host.refresh(&tokens).await.status, 503);
    assert_contains(stack.run(&["doctor"]).await.stdout, "FAIL  sign-in at");
}
