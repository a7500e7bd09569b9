//! An honest host stays connected, whatever it repeats and whatever ails the provider.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use testkit::{Reply, Sandbox, Stack, assert_contains, until};

use crate::{
    host::{Host, error_of, is_let_in},
    leavers::{RULES, signed_in},
    up,
};

const UNAVAILABLE: (u16, &str) = (503, "temporarily_unavailable");
const ENDED: (u16, &str) = (400, "invalid_grant");

#[track_caller]
fn granted(reply: Reply) -> Value {
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.message
}

/// Makes every refresh so far look `seconds` older.
async fn age_tickets(sandbox: &Sandbox, seconds: u64) {
    let shift = |column| format!("{column} = {column} - {seconds}000");
    let age = format!("UPDATE tickets SET {}, {}", shift("spent_at"), shift("superseded_at"));
    sandbox.storage.execute("gateway", &age).await;
}

async fn age_claims(sandbox: &Sandbox, minutes: u64) {
    let age = format!("UPDATE logins SET checked_at = checked_at - {minutes} * 60000");
    sandbox.storage.execute("gateway", &age).await;
}

async fn ten_copies(stack: &Stack, replica: &str, host: &Host, tokens: &Value) -> Vec<Reply> {
    let elsewhere = Host { origin: replica.into(), ..Host::named(stack, &host.id) };
    join_all([host, &elsewhere].repeat(5).into_iter().map(|host| host.refresh(tokens))).await
}

#[tokio::test]
async fn a_spent_token_gives_the_same_successor_until_the_grace_after_that_is_used() {
    let mut stack = up("").await;
    let host = Host::register(&stack).await;
    let first = host.connect(&stack.browser("--sub ann").await, &[]).await;
    let second = granted(host.refresh(&first).await);
    assert_eq!(granted(host.refresh(&first).await)["refresh_token"], second["refresh_token"]);

    age_tickets(&stack.sandbox, 86_400).await;
    stack.crash_and_restart().await;
    let host = Host::named(&stack, &host.id);
    let repeated = granted(host.refresh(&first).await);
    assert_eq!(repeated["refresh_token"], second["refresh_token"]);
    assert!(is_let_in(&host.client(&repeated)).await && is_let_in(&host.client(&second)).await);

    let third = granted(host.refresh(&second).await);
    let fourth = granted(host.refresh(&third).await);
    age_tickets(&stack.sandbox, 540).await;
    assert_eq!(granted(host.refresh(&first).await)["refresh_token"], second["refresh_token"]);
    age_tickets(&stack.sandbox, 61).await;
    assert_eq!(granted(host.refresh(&third).await)["refresh_token"], fourth["refresh_token"]);
    assert_contains(host.refresh(&first).await.text, "used twice");
    assert_eq!(error_of(&host.refresh(&fourth).await), ENDED);
}

#[tokio::test]
async fn a_refresh_is_not_held() {
    let stack = up("").await;
    let host = Host::register(&stack).await;
    let mut tokens = host.connect(&stack.browser("--sub ann").await, &[]).await;
    let mut quickest = Duration::MAX;
    for _ in 0..10 {
        let start = tokio::time::Instant::now();
        tokens = granted(host.refresh(&tokens).await);
        quickest = quickest.min(start.elapsed());
    }
    assert!(quickest < Duration::from_millis(250), "{quickest:?}");
}

#[tokio::test]
async fn a_refresh_that_the_host_drops_or_a_crash_cuts_short_can_be_repeated() {
    let (mut stack, provider, host, browser) = signed_in().await;
    let tokens = host.connect(&browser, &[]).await;
    provider.directory().requests.clear();
    provider.directory().delays.insert("/token", Duration::from_secs(1));
    tokio::select! {
        reply = host.refresh(&tokens) => panic!("{reply:?}"),
        () = until("the provider is asked", async || provider.count("/token") == 1) => {}
    }
    let tokens = granted(host.refresh(&tokens).await);
    assert_eq!(provider.count("/token"), 1);

    provider.directory().delays = [("/me", Duration::from_secs(7))].into();
    tokio::select! {
        reply = host.refresh(&tokens) => panic!("{reply:?}"),
        () = until("its token is spent", async || provider.count("/me") == 2) => {}
    }
    stack.crash_and_restart().await;
    provider.directory().delays.clear();
    granted(Host::named(&stack, &host.id).refresh(&tokens).await);
}

#[tokio::test]
async fn copies_of_a_refresh_share_one_check_on_every_replica() {
    let (stack, provider, host, browser) = signed_in().await;
    let mut tokens = host.connect(&browser, &[]).await;
    let (_replica, origin) = stack.replica().await;
    // The second outlasts a lease.
    for delay in [0, 6] {
        provider.directory().requests.clear();
        provider.directory().delays.insert("/token", Duration::from_secs(delay));
        let copies = ten_copies(&stack, &origin, &host, &tokens).await;
        tokens = granted(host.refresh(&tokens).await);
        for copy in copies {
            assert_eq!(granted(copy)["refresh_token"], tokens["refresh_token"]);
        }
        assert_eq!([provider.count("/token"), provider.count("/me")], [1, 1]);
    }

    provider.directory().delays.clear();
    provider.directory().requests.clear();
    provider.directory().down = true;
    for _ in 0..3 {
        for copy in ten_copies(&stack, &origin, &host, &tokens).await {
            assert_eq!(error_of(&copy), UNAVAILABLE);
        }
    }
    assert_eq!(provider.count("/token"), 2, "one check, and one retry");
    provider.directory().down = false;
    until("it is asked again", async || host.refresh(&tokens).await.status == 200).await;
}

#[tokio::test]
async fn recent_claims_stand_in_while_the_provider_is_busy() {
    let (stack, provider, host, browser) = signed_in().await;
    let mut tokens = host.connect(&browser, &[]).await;
    age_claims(&stack.sandbox, 50).await;
    for fault in [
        ("/me", 429),
        ("/me", 503),
        ("/me", 403),
        ("/me", 200),
        ("/keys", 500),
        ("/token", 429),
        ("/.well-known/openid-configuration", 429),
    ] {
        provider.directory().faults = [fault].into();
        tokens = granted(host.refresh(&tokens).await);
        assert_eq!(tokens["scope"], "feedback", "{fault:?}");
        assert_contains(browser.get("/console").await.ok(), "Ann");
    }

    provider.directory().faults = [("/me", 429)].into();
    provider.directory().forgery = json!({ "roles": [] });
    tokens = granted(host.refresh(&tokens).await);
    assert_eq!(tokens["scope"], "feedback:read", "the ID token still counts");

    age_claims(&stack.sandbox, 11).await;
    assert_eq!(error_of(&host.refresh(&tokens).await), UNAVAILABLE);
    provider.directory().faults.clear();
    tokens = granted(host.refresh(&tokens).await);

    provider.directory().faults = [("/me", 429)].into();
    provider.directory().account = Value::Null;
    assert_eq!(error_of(&host.refresh(&tokens).await), ENDED);
}

#[tokio::test]
async fn a_fault_of_our_own_client_ends_nobodys_access_and_fails_doctor() {
    let (stack, provider, host, browser) = signed_in().await;
    let (mut tokens, sound) = (host.connect(&browser, &[]).await, provider.table(RULES));
    let wrong_secret = sound.replace("a+b c", "wrong");
    for (error, config) in [
        ("access_denied", &wrong_secret),
        ("unauthorized_client", &wrong_secret),
        ("invalid_grant", &wrong_secret),
        ("invalid_client", &sound.replace(&provider.url(), &format!("{}/", provider.url()))),
    ] {
        provider.directory().wrong_secret_answer =
            json!({ "error": error, "error_description": "Client authentication failed" });
        stack.reconfigure(config).await;
        for _ in 0..3 {
            assert_eq!(error_of(&host.refresh(&tokens).await), UNAVAILABLE, "{error}");
        }
        assert!(is_let_in(&host.client(&tokens)).await);
        assert_contains(stack.run(&["doctor"]).await.stdout, "FAIL  sign-in at");
        stack.reconfigure(&sound).await;
        tokens = granted(host.refresh(&tokens).await);
    }

    // As when our clock is ahead.
    provider.directory().forgery = json!({ "exp": 1 });
    assert_eq!(error_of(&host.refresh(&tokens).await), UNAVAILABLE);
    provider.directory().forgery = json!({});
    granted(host.refresh(&tokens).await);
}

#[tokio::test]
async fn a_complete_id_token_is_enough_however_old_the_stored_claims_are() {
    let (stack, provider, host, browser) = signed_in().await;
    let tokens = host.connect(&browser, &[]).await;
    age_claims(&stack.sandbox, 24 * 60).await;
    provider.directory().faults = [("/me", 429)].into();
    provider.directory().forgery =
        json!({ "email": "ann@example.org", "email_verified": true, "uid": 7 });
    assert_eq!(error_of(&host.refresh(&tokens).await), UNAVAILABLE, "it lacks their role");

    provider.directory().forgery["roles"] = json!(["writer"]);
    let tokens = granted(host.refresh(&tokens).await);
    assert_eq!(tokens["scope"], "feedback");
    assert_contains(browser.get("/console").await.ok(), "Ann");

    provider.directory().forgery["email"] = json!("ann@elsewhere.example");
    assert_ne!(host.refresh(&tokens).await.status, 200);
}

#[tokio::test]
async fn another_client_id_ends_nobodys_access() {
    let (stack, provider, host, browser) = signed_in().await;
    let (tokens, sound) = (host.connect(&browser, &[]).await, provider.table(RULES));
    stack.reconfigure(&sound.replace("'gateway'", "'another'")).await;
    assert_eq!(error_of(&host.refresh(&tokens).await), UNAVAILABLE);
    stack.reconfigure(&sound).await;
    granted(host.refresh(&tokens).await);
}

#[tokio::test]
async fn without_a_refresh_token_only_a_rejected_access_token_ends_a_sign_in() {
    let (_stack, provider, host, browser) = signed_in().await;
    provider.directory().gives_refresh_tokens = false;
    let mut tokens = host.connect(&browser, &[]).await;
    for status in [200, 403] {
        provider.directory().faults = [("/me", status)].into();
        tokens = granted(host.refresh(&tokens).await);
    }
    provider.directory().faults = [("/me", 401)].into();
    assert_eq!(error_of(&host.refresh(&tokens).await), ENDED);
}

#[tokio::test]
async fn a_denial_of_the_person_or_a_new_organization_ends_their_access() {
    let (_stack, provider, host, browser) = signed_in().await;
    let tokens = host.connect(&browser, &[]).await;
    provider.directory().account["org"] = json!("another");
    assert_eq!(error_of(&host.refresh(&tokens).await), ENDED);

    let tokens = host.connect(&browser, &[]).await;
    provider.directory().disabled_error = "access_denied";
    provider.directory().account = Value::Null;
    assert_eq!(error_of(&host.refresh(&tokens).await), ENDED);
    assert!(!is_let_in(&host.client(&tokens)).await);
}
