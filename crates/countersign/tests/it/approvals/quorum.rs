//! Calls that need several people, and approvers who lose their standing.

use futures::future::join_all;
use serde_json::json;
use testkit::{Browser, Era, FakeProvider, Sandbox, assert_contains, fixture::Dialect, until};

use super::{ASK, asking_with, awaited, decide, facts, held, page_of, peek, runs, until_page_says};
use crate::{PROGRAM, host::Host, up_with};

const TWO: &str = "approver_roles = 'finance'\napprovals = 2\n";

#[tokio::test]
async fn two_different_people_are_needed_and_one_no_ends_it() {
    let second_rule =
        "[[rules]]\ntools = 'test_show'\ndecision = 'ask'\napprover_roles = 'finance'";
    let (stack, fixture, client, _) = asking_with(&format!("{TWO}{second_rule}")).await;
    let [eve, fay] = ["eve", "fay"].map(|name| format!("--sub {name} --role finance"));
    let (eve_again, eve, fay) =
        (stack.browser(&eve).await, stack.browser(&eve).await, stack.browser(&fay).await);
    let (yes, no) =
        (held(&client, "test_show", json!({})).await, held(&client, "test_echo", json!({})).await);
    for (browser, id) in [(&eve, &yes), (&eve_again, &yes), (&eve, &no)] {
        decide(browser, id, "approve").await.ok();
    }
    assert_contains(peek(&client, &yes).await.content(), "1 of 2 have approved");
    let page = page_of(&fay, &yes).await;
    for words in
        ["<p>careful</p>", "Calls to test_show need approval", "2 people with the role finance<"]
    {
        assert_contains(&page, words);
    }
    assert_contains(eve.get("/console").await.ok(), "Waiting for someone else (2)");

    decide(&fay, &no, "deny").await.ok();
    assert_contains(awaited(&client, &no).await.tool_error(), "denied by fay");
    assert_eq!(runs(&fixture), 0);
    decide(&fay, &yes, "approve").await.ok();
    assert_eq!(awaited(&client, &yes).await.content(), "show");
}

#[tokio::test]
async fn fifty_racing_votes_and_collections_over_two_gateways_with_a_crash_run_it_once() {
    let (stack, fixture, client, _) =
        asking_with(&format!("{TWO}[limits]\ncalls_per_minute = 0")).await;
    let mut voters = Vec::new();
    for name in ["eve", "fay", "gus"] {
        let browser = stack.browser(&format!("--sub {name} --role finance")).await;
        voters.push((browser.csrf().await, browser));
    }
    for (round, delay) in [0, 40, 150].into_iter().enumerate() {
        let (mut replica, origin) = stack.replica().await;
        let origins = [&stack.origin, &origin];
        let id = held(&client, "test_echo", json!({ "count": round })).await;
        let racers = join_all((0..50).map(async |turn: usize| {
            let (csrf, browser) = &voters[turn % 3];
            let url = format!("{}/console/approvals/{id}", origins[turn % 2]);
            let vote = browser.http.post(url).header("cookie", browser.cookies());
            let _ = vote.form(&[("decision", "approve"), ("csrf", csrf)]).send().await;
            let collector = client.at(&format!("{}/mcp", origins[turn / 2 % 2]));
            let wait =
                json!({ "name": "gateway_await_approval", "arguments": { "approval_id": id } });
            let _ = collector.post(collector.message("tools/call", wait)).send().await;
        }));
        let crash = async {
            tokio::time::sleep(std::time::Duration::from_millis(delay)).await;
            replica.kill().await;
        };
        tokio::join!(racers, crash);

        let end = awaited(&client, &id).await;
        let count = format!(r#""count":{round}"#);
        let sent = fixture.state().calls.iter().filter(|(_, body)| body.contains(&count)).count();
        // Only a crash between the start and the sending can leave it unsent.
        assert!(sent == 1 || (sent == 0 && end.is_outcome_unknown()), "{sent} {end:?}");
        assert!(facts(&end)["state"] == "completed" || end.is_outcome_unknown(), "{end:?}");
        let votes = stack.audit(&["--request-id", &id, "--outcome", "ok"], 2).await;
        assert_eq!(votes.iter().filter(|row| row["method"] == "approval/approve").count(), 2);
    }
}

#[tokio::test]
async fn the_vote_of_someone_who_is_blocked_stops_counting() {
    let (stack, fixture, client, _) = asking_with(TWO).await;
    let mut voters = Vec::new();
    for name in ["eve", "fay", "gus"] {
        voters.push(stack.browser(&format!("--sub {name} --role finance")).await);
    }
    let id = held(&client, "test_show", json!({})).await;
    decide(&voters[0], &id, "approve").await.ok();
    stack.run(&["person", "block", "--sub", "eve"]).await.ok();
    assert_contains(decide(&voters[1], &id, "approve").await.ok(), "no longer counts");
    assert_eq!(
        (&facts(&peek(&client, &id).await)["state"], runs(&fixture)),
        (&json!("pending"), 0)
    );
    decide(&voters[2], &id, "approve").await.ok();
    assert_eq!(awaited(&client, &id).await.content(), "show");
}

#[tokio::test]
async fn a_role_or_a_scope_that_the_provider_has_taken_away_stops_the_run() {
    let account = |name: &str, role: &str| json!({ "sub": name, "roles": [role] });
    let provider = FakeProvider::start(account("ann", "writer")).await;
    let table = provider.table("allow.subjects = ['ann', 'eve', 'fay', 'gus']\nscopes = ['feedback']\nscopes_by_role.writer = ['test']");
    let (stack, fixture) = up_with(Dialect::Modern, &format!("{ASK}{TWO}{table}")).await;
    let sign_in = async |name, role| {
        provider.directory().account = account(name, role);
        let browser = Browser::new(&stack.origin);
        browser.get("/console").await.ok();
        browser
    };
    let host = Host::register(&stack).await;
    let client = host.client(&host.connect(&sign_in("ann", "writer").await, &[]).await);
    let (first, second) =
        (held(&client, "test_show", json!({})).await, held(&client, "test_echo", json!({})).await);
    let (eve, fay, gus) = (
        sign_in("eve", "finance").await,
        sign_in("fay", "finance").await,
        sign_in("gus", "finance").await,
    );

    decide(&eve, &first, "approve").await.ok();
    sign_in("eve", "sales").await;
    decide(&fay, &first, "approve").await.ok();
    assert_contains(awaited(&client, &first).await.tool_error(), "has since lost the right");

    decide(&fay, &second, "approve").await.ok();
    sign_in("ann", "reader").await;
    decide(&gus, &second, "approve").await.ok();
    until_page_says(&gus, &second, "needs the scope").await;
    assert_eq!(runs(&fixture), 0);
}

#[tokio::test]
async fn revoking_the_key_of_the_callers_token_stops_the_run() {
    let (stack, fixture, client, browser) = asking_with("").await;
    let id = held(&client, "test_show", json!({})).await;
    stack.run(&["keys", "revoke", "--all"]).await.ok();
    decide(&browser, &id, "approve").await.ok();
    until_page_says(&browser, &id, "access has ended").await;
    let again = stack.client(Era::Modern, "--sub ann").await;
    until("the new key is known", async || crate::host::is_let_in(&again).await).await;
    assert_contains(again.call("test_show", json!({})).await.tool_error(), "access has ended");
    assert_eq!(runs(&fixture), 0);
}

#[tokio::test]
async fn a_rule_that_cannot_work_says_why() {
    let sandbox = Sandbox::new(&[]);
    for (rest, advice) in [
        ("approvals = 2", "only the caller could approve"),
        ("approvals = 0", "nonzero"),
        ("approvals = 2\napprover = 'others'\nstanding_seconds = 60", "remove `standing_seconds`"),
        ("expiry_seconds = 2592001", "30 days"),
        ("preview = {}", "needs a read-only `tool`"),
        ("preview = { arguments = { dry = true }, compare = 'x' }", "needs a `tool`"),
        ("slack.channel = 'finance'", "`[approvals.slack]`"),
        ("[approvals.slack]\nbot_token = 'xapp-1'\napp_token = 'xoxb-1'", "must start with"),
        ("[[webhooks]]\nurl = 'https://a.example'\nsecret = 'short'", "openssl rand"),
        (
            &format!(
                "[[webhooks]]\nurl = 'https://a.example'\nsecret = '{}'\nevents = 'aproval.*'",
                "A".repeat(32)
            ),
            "matches none",
        ),
    ] {
        sandbox.write("countersign.toml", format!("{ASK}{rest}"));
        assert_contains(sandbox.run(PROGRAM, &["up"]).await.error(), advice);
    }
}

#[tokio::test]
async fn blocking_the_first_of_two_approvers_cancels_a_call_that_has_not_started() {
    let (stack, _fixture, client, _) = asking_with(&format!("{TWO}run_on_approval = false")).await;
    let id = held(&client, "test_show", json!({})).await;
    for name in ["eve", "fay"] {
        decide(&stack.browser(&format!("--sub {name} --role finance")).await, &id, "approve")
            .await
            .ok();
    }
    assert_contains(
        stack.run(&["person", "block", "--sub", "eve"]).await.ok(),
        "1 open approval(s)",
    );
    assert_contains(awaited(&client, &id).await.tool_error(), "has since lost the right");
}
