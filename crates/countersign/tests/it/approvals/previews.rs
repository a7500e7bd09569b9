//! What a call would change is shown, and read again before it runs.

use serde_json::{Value, json};
use testkit::{
    Browser, Client, Era, Stack, assert_contains,
    fixture::{Dialect, Fixture},
};

use super::{awaited, decide, held, page_of};
use crate::up;

const READ: &str =
    "{ tool = 'test_read_document', arguments = { name = '{name}' }, compare = 'content' }";
const WRITE: &str = "test_write_document";

async fn previewing(preview: &str, rest: &str) -> (Stack, Fixture, Client, Browser) {
    let fixture = Fixture::start(Dialect::Modern).await;
    let schema = |properties: Value| json!({ "type": "object", "properties": properties });
    fixture.state().document = Some("one\ntwo\n".into());
    fixture.state().extra_tools = vec![
        json!({ "name": "read_document", "inputSchema": schema(json!({ "name": {} })), "annotations": { "readOnlyHint": true } }),
        json!({ "name": "write_document", "inputSchema": schema(json!({ "name": {}, "content": {}, "dry_run": { "type": "boolean" } })) }),
    ];
    let rule = format!("[[rules]]\ntools = '{WRITE}'\ndecision = 'ask'\npreview = {preview}\n");
    let stack = up(&format!("[upstreams.test]\nurl = '{}'\n{rule}{rest}", fixture.url())).await;
    let (client, browser) =
        (stack.client(Era::Modern, "--sub ann").await, stack.browser("--sub ann").await);
    (stack, fixture, client, browser)
}

fn write(content: &str) -> Value {
    json!({ "name": "notes", "content": content })
}

#[tokio::test]
async fn a_diff_is_read_as_the_caller_audited_and_not_given_to_the_agent() {
    let (stack, fixture, client, browser) = previewing(READ, "").await;
    let id = held(&client, WRITE, write("one\n<b>\n")).await;
    assert!(!client.call(WRITE, write("one\n<b>\n")).await.text.contains("two"));
    for page in [page_of(&browser, &id).await, browser.get("/console").await.html] {
        assert_contains(page, "<del><bdi>-two</bdi></del><ins><bdi>+&lt;b&gt;</bdi></ins>");
    }
    decide(&browser, &id, "approve").await.ok();
    awaited(&client, &id).await.result();
    assert_eq!(fixture.state().document.as_deref(), Some("one\n<b>\n"));
    assert_contains(&fixture.state().calls[0].1, r#""arguments":{"name":"notes"}"#);
    let reads = stack.audit(&["--tool", "test_read_document"], 2).await;
    assert_eq!(reads.len(), 2);
    assert!(reads.iter().all(|row| row["subject"] == "ann"
        && row["approval"] == id
        && row["detail"] == "a preview"));
}

#[tokio::test]
async fn nothing_runs_if_the_preview_has_changed() {
    for (preview, before) in
        [(READ, Some("one")), (READ, None), ("{ arguments.dry_run = true }", Some("one"))]
    {
        let (_stack, fixture, client, browser) = previewing(preview, "").await;
        fixture.state().document = before.map(String::from);
        let id = held(&client, WRITE, write("mine")).await;
        fixture.state().document = Some("a colleague's".into());
        decide(&browser, &id, "approve").await.ok();
        assert_contains(awaited(&client, &id).await.tool_error(), "preview has changed");
        assert_contains(page_of(&browser, &id).await, "preview has changed");
        assert_eq!(fixture.state().document.as_deref(), Some("a colleague's"));
    }
}

#[tokio::test]
async fn a_dry_run_overrides_the_callers_own_argument() {
    let (_stack, fixture, client, browser) = previewing("{ arguments.dry_run = true }", "").await;
    let id =
        held(&client, WRITE, json!({ "content": "new", "dry_run": false, "DRY_RUN": false })).await;
    assert_contains(page_of(&browser, &id).await, "It replaces: one");
    assert_contains(&fixture.state().calls[0].1, r#"{"content":"new","dry_run":true}"#);
    decide(&browser, &id, "approve").await.ok();
    awaited(&client, &id).await.result();
    assert_eq!(fixture.state().document.as_deref(), Some("new"));
}

#[tokio::test]
async fn a_preview_that_could_write_or_is_not_allowed_is_not_called_and_says_so() {
    let rule =
        |decision| format!("[[rules]]\ntools = 'test_read_document'\ndecision = '{decision}'");
    for (preview, rest, why) in [
        ("{ arguments.dryRun = true }", String::new(), "has no argument `dryRun`"),
        ("{ arguments.dry_run = 'true' }", String::new(), "do not fit"),
        ("{ tool = 'test_show' }", String::new(), "is not marked read-only"),
        (READ, rule("deny"), "denies `test_read_document`"),
        (READ, rule("ask"), "needs an approval of its own"),
    ] {
        let (_stack, fixture, client, browser) = previewing(preview, &rest).await;
        let id = held(&client, WRITE, write("new")).await;
        let page = page_of(&browser, &id).await;
        assert_contains(&page, "The preview failed.");
        assert_contains(&page, why);
        assert!(fixture.state().calls.is_empty());
        decide(&browser, &id, "approve").await.ok();
        awaited(&client, &id).await.result();
    }
}

#[tokio::test]
async fn a_grant_ends_with_the_approval_whose_preview_has_changed() {
    let (_stack, fixture, client, browser) = previewing(READ, "standing_seconds = 60").await;
    let id = held(&client, WRITE, write("mine")).await;
    fixture.state().document = Some("a colleague's".into());
    let form = [("decision", "approve"), ("standing_seconds", "60")];
    browser.post(&format!("/console/approvals/{id}"), &form).await.ok();
    awaited(&client, &id).await.tool_error();
    assert_ne!(held(&client, WRITE, write("mine")).await, id);
}

#[tokio::test]
async fn of_several_writes_that_showed_the_same_before_only_one_runs() {
    let (stack, _fixture, _, _) = previewing(READ, "").await;
    let (_replica, origin) = stack.replica().await;
    let mut people = Vec::new();
    for (place, name) in ["bob", "cy", "di", "ed"].into_iter().enumerate() {
        let flags = format!("--sub {name}");
        let (client, browser) =
            (stack.client(Era::Modern, &flags).await, stack.browser(&flags).await);
        let id = held(&client, WRITE, write(name)).await;
        let url = format!("{}/console/approvals/{id}", [&stack.origin, &origin][place % 2]);
        people.push((client, browser.csrf().await, browser, id, url));
    }
    let approve = people.iter().map(async |(client, csrf, browser, id, url)| {
        browser
            .send(browser.http.post(url).form(&[("decision", "approve"), ("csrf", csrf)]))
            .await
            .ok();
        super::facts(&awaited(client, id).await)["state"] == "completed"
    });
    assert_eq!(futures::future::join_all(approve).await.into_iter().filter(|&ran| ran).count(), 1);
}

#[tokio::test]
async fn no_dry_run_is_tried_while_a_change_of_the_tool_is_held() {
    let (stack, fixture, client, browser) =
        previewing("{ arguments = { dry_run = true } }", "").await;
    client.tool_names().await;
    fixture.state().extra_tools[1]["inputSchema"]["properties"] =
        json!({ "name": {}, "content": {} });
    client.call("test_trigger_tool_change", json!({})).await.result();
    stack.process.wait_for("changes are held").await;
    let id = held(&client, WRITE, write("new")).await;
    assert_contains(page_of(&browser, &id).await, "no dry run was tried");
    assert_eq!(fixture.state().calls.len(), 1);
}
