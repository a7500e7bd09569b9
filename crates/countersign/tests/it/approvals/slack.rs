//! Approvals in Slack, against the strict fake.

use serde_json::{Value, json};
use testkit::{
    Browser, Client, Era, Sandbox, Stack, assert_contains, eventually,
    fixture::{Dialect, Fixture},
    slack::{FakeSlack, Fault},
    until,
};

use super::{ASK, awaited, decide, facts, held, peek, runs};
use crate::PROGRAM;

const PAGE: &str = "/console/approvals/slack";
const APPROVE: usize = 0;
const DENY: usize = 1;

struct Team {
    stack: Stack,
    slack: FakeSlack,
    fixture: Fixture,
    /// Ann's.
    client: Client,
}

impl Team {
    /// `route` is the rule's `slack`. The role `finance` approves.
    async fn start(route: &str) -> Self {
        let (slack, fixture) = (FakeSlack::start().await, Fixture::start(Dialect::Modern).await);
        let config = format!(
            "[upstreams.test]\nurl = '{}'\n{ASK}approver_roles = 'finance'\nsummary = 'Say {{text}}'\nslack = {route}\n\
             [approvals.slack]\nbot_token = 'xoxb-test'\napp_token = 'xapp-test'",
            fixture.url()
        );
        let (name, url) = &slack.settings()[0];
        let stack = Stack::start(PROGRAM, Sandbox::new(&[(name, url)]), &config).await;
        let client = stack.client(Era::Modern, "--sub ann").await;
        Self { stack, slack, fixture, client }
    }

    /// Asks for a link to `member`, and returns the one that the app sends.
    async fn invitation(&self, browser: &Browser, member: &str) -> String {
        browser.post(PAGE, &[("action", "invite"), ("member", member)]).await.ok();
        let sent = self.slack.posts().pop().unwrap()["blocks"][1]["elements"][0]["text"].take();
        sent.as_str()
            .unwrap()
            .trim_start_matches('<')
            .split('|')
            .next()
            .unwrap()
            .replace("&amp;", "&")
    }

    async fn linked(&self, name: &str, flags: &str) -> Browser {
        let browser = self.stack.browser(format!("--sub {name} {flags}").trim_end()).await;
        let page =
            browser.get(&self.invitation(&browser, &format!("{name}@example.org")).await).await;
        let (member, proof) = (page.parameter("member").unwrap(), page.parameter("proof").unwrap());
        browser
            .post(PAGE, &[("action", "link"), ("member", &member), ("proof", &proof)])
            .await
            .ok();
        browser
    }

    /// Holds a call, and returns its approval's id and its message.
    async fn ask(&self, arguments: Value) -> (String, Value) {
        let id = held(&self.client, "test_echo", arguments).await;
        let is_about_it = |post: &Value| post.to_string().contains(&id);
        let message =
            eventually("it is posted", async || self.slack.posts().into_iter().find(is_about_it))
                .await;
        (id, message)
    }

    /// Presses a button that must decide nothing, and returns what its person is told.
    async fn press_in_vain(&self, member: &str, message: &Value) -> String {
        self.slack.click(member, ts(message), APPROVE).await;
        let note =
            eventually("they are told why", async || self.slack.workspace().ephemeral.pop()).await;
        assert_eq!(note["user"], member);
        note["text"].as_str().unwrap().to_owned()
    }

    async fn until_message_says(&self, message: &Value, words: &str) -> Value {
        until(words, async || self.slack.message(ts(message)).to_string().contains(words)).await;
        self.slack.message(ts(message))
    }
}

fn ts(message: &Value) -> &str {
    message["ts"].as_str().unwrap()
}

fn has_buttons(message: &Value) -> bool {
    message["blocks"].as_array().unwrap().iter().any(|block| block["type"] == "actions")
}

#[tokio::test]
async fn a_linked_approvers_click_decides_and_nobody_elses_does() {
    let team = Team::start("{ channel = 'agents', decide = true }").await;
    assert_contains(team.stack.run(&["doctor"]).await.ok(), "both tokens work, in Acme");
    let (id, message) = team.ask(json!({ "text": "<!channel> hi", "count": 250 })).await;
    assert_contains(message["blocks"].to_string(), "250");
    assert_contains(team.press_in_vain("U0BOB", &message).await, "not linked");

    team.linked("ann", "").await;
    assert_contains(team.press_in_vain("U0ANN", &message).await, "someone with the role finance");
    team.linked("boss", "--role finance").await;
    team.stack.run(&["person", "block", "--sub", "boss"]).await.ok();
    team.press_in_vain("U0BOSS", &message).await;
    team.linked("bob", "--role finance").await.post("/console/sign-out", &[]).await;
    assert_contains(team.press_in_vain("U0BOB", &message).await, "sign-in has ended");
    assert_eq!(facts(&peek(&team.client, &id).await)["state"], "pending");

    let bob = team.linked("bob", "--role finance").await;
    team.slack.click("U0BOB", ts(&message), APPROVE).await;
    awaited(&team.client, &id).await.result();
    assert!(!has_buttons(&team.until_message_says(&message, "Completed").await));
    assert_contains(super::page_of(&bob, &id).await, " in Slack");
    let is_news =
        |post: &Value| post["channel"] == "D0ANN" && post.to_string().contains("bob approved");
    until("the caller hears", async || team.slack.posts().iter().any(is_news)).await;

    let (id, message) = team.ask(json!({ "text": "again" })).await;
    team.slack.click("U0BOB", ts(&message), DENY).await;
    assert_contains(awaited(&team.client, &id).await.tool_error(), "denied by bob");
    assert_eq!(runs(&team.fixture), 1);
}

#[tokio::test]
async fn there_are_buttons_only_with_decide_and_only_if_the_message_shows_everything() {
    let team = Team::start("{ channel = '#agents', decide = true }").await;
    team.linked("bob", "--role finance").await;
    for text in ["x".repeat(3000), "pay\u{202e}ee".into()] {
        let (id, message) = team.ask(json!({ "text": text })).await;
        assert!(!has_buttons(&message));
        let action = json!({ "value": format!("approve {id}"), "action_ts": "1.0" });
        let container = json!({ "message_ts": message["ts"], "channel_id": message["channel"] });
        let forged = json!({ "type": "block_actions", "user": { "id": "U0BOB" }, "container": container, "actions": [action] });
        team.slack.push("interactive", forged).await;
        let note =
            eventually("they are told why", async || team.slack.workspace().ephemeral.pop()).await;
        assert_contains(note.to_string(), "only in the console");
    }

    let team = Team::start("{ channel = 'agents' }").await;
    let (id, message) = team.ask(json!({ "text": "hello", "note": "private" })).await;
    assert_contains(message.to_string(), "Say hello");
    assert!(!has_buttons(&message) && !message.to_string().contains("private"));
    decide(&team.stack.browser("--sub bob --role finance").await, &id, "deny").await.ok();
    assert!(!team.until_message_says(&message, "Denied").await.to_string().contains("today"));
}

#[tokio::test]
async fn without_a_channel_only_linked_approvers_get_a_direct_message_despite_a_rate_limit() {
    let team = Team::start("{ decide = true }").await;
    team.linked("boss", "--role finance --org elsewhere").await;
    team.linked("ann", "").await;
    team.linked("bob", "--role finance").await;
    team.slack.fail("chat.postMessage", Fault::RateLimited(1));
    let (id, message) = team.ask(json!({ "text": "hello" })).await;
    assert!(message["channel"] == "D0BOB" && has_buttons(&message));
    assert_eq!(team.slack.posts().iter().filter(|post| post.to_string().contains(&id)).count(), 1);
}

#[tokio::test]
async fn a_link_works_only_in_the_session_that_asked_and_only_for_that_member() {
    let team = Team::start("{ decide = true }").await;
    let (eve, bob) = (
        team.stack.browser("--sub eve").await,
        team.stack.browser("--sub bob --role finance").await,
    );
    let link = team.invitation(&eve, "u0bob").await;
    bob.get(&link).await.refused(403);
    eve.get(&link.replace("U0BOB", "U0BOSS")).await.refused(403);
    bob.post(PAGE, &[("action", "link"), ("member", "U0ANN"), ("proof", "guess")])
        .await
        .refused(403);
    assert_contains(
        bob.post(PAGE, &[("action", "invite"), ("member", "nobody@example.org")])
            .await
            .refused(400),
        "No active member",
    );
}

#[tokio::test]
async fn a_message_is_posted_once_the_app_is_invited_and_a_second_rule_keeps_the_arguments_out() {
    let second = "[[rules]]\ntools = 'test_echo'\ndecision = 'ask'";
    let team = Team::start(&format!("{{ channel = 'agents', decide = true }}\n{second}")).await;
    team.slack
        .fail("chat.postMessage", Fault::Error(json!({ "ok": false, "error": "not_in_channel" })));
    let (_, message) = team.ask(json!({ "text": "hello", "note": "private" })).await;
    assert!(!has_buttons(&message) && !message.to_string().contains("private"));
}
