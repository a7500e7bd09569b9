//! Pages that are opened with the wrong account, with none, or for a server that is off.

use serde_json::json;
use testkit::{Browser, Era, Page, Stack, assert_contains};

use crate::{
    approvals::{ASK_FEEDBACK, held},
    host::Host,
    up,
};

async fn hold(stack: &Stack, flags: &str) -> String {
    let client = stack.client(Era::Modern, flags).await;
    let id = held(&client, "feedback_send_feedback", json!({ "feedback": "x" })).await;
    format!("/console/approvals/{id}")
}

async fn sign_in(stack: &Stack, browser: &Browser, flags: &[&str]) -> Page {
    browser.sign_in(&stack.run(&[&["login-link"], flags].concat()).await.ok()).await
}

#[tokio::test]
async fn a_link_that_is_opened_as_someone_else_names_them_and_leads_to_another_account() {
    let stack = up(ASK_FEEDBACK).await;
    let path = hold(&stack, "--sub ann --org acme").await;
    for (flags, words) in [
        ("--sub eve --org other", "belongs to another organization"),
        ("--sub bob --org acme", "You are signed in as bob"),
    ] {
        let browser = stack.browser(flags).await;
        let page = browser.get(&path).await;
        assert_contains(page.refused(404), words);
        assert!(!page.html.contains("send_feedback"));
        browser
            .get(&format!("/console/sign-in?{}", page.between("/console/sign-in?", "\"")))
            .await
            .ok();
        let page = sign_in(&stack, &browser, &["--sub", "ann", "--org", "acme"]).await;
        assert!(page.url.path() == path && page.ok().contains("Approve"));
    }
}

#[tokio::test]
async fn a_form_that_outlives_its_session_comes_back_with_its_reason() {
    let stack = up(ASK_FEEDBACK).await;
    let consent = Host::register(&stack).await.request(&[]);
    let (approval, queue) =
        (stack.url(&hold(&stack, "--sub ann").await), stack.url("/console/approvals"));
    for (url, has_reason) in [(approval, true), (queue, true), (consent, false)] {
        let browser = Browser::new(&stack.origin);
        let form = [("csrf", "ended"), ("decision", "deny"), ("reason", "Too <b>early</b>; Zoë")];
        let post = browser.http.post(&url).header("origin", &stack.origin).form(&form);
        assert_contains(browser.send(post).await.refused(401), "Nothing was changed");

        let page = sign_in(&stack, &browser, &["--sub", "ann"]).await;
        assert_eq!(page.url.as_str(), url);
        assert_eq!(page.ok().contains("Too &lt;b&gt;early&lt;/b&gt;; Zoë"), has_reason);
        assert!(!browser.get(&url).await.ok().contains("Zoë"));
    }
}

#[tokio::test]
async fn the_sign_in_pages_command_works_as_printed() {
    let stack = up("").await;
    let browser = Browser::new(&stack.origin);
    let command = browser.get("/console").await.between(r#"id="command">"#, "<");
    let script = format!("unset COUNTERSIGN_DATA_DIR; cd /; {command}");
    let link = stack.sandbox.run("/bin/sh", &["-c", &script]).await.ok();
    assert_contains(browser.sign_in(&link).await.ok(), "your-name");
}

#[tokio::test]
async fn the_chats_address_says_how_to_turn_it_on() {
    let stack = up("").await;
    let page = stack.browser("--sub ann").await.get("/console/agent/").await;
    assert_contains(page.refused(404), "OLLAMA_HOST");
}
