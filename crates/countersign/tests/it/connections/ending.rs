//! Whatever ends a connection revokes its tokens upstream too.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{assert_contains, fixture::Dialect, until};

use super::{Person, assert_no_secret, link_in, up_hosted};

#[tokio::test]
async fn disconnecting_a_block_and_an_erasure_each_revoke_only_that_person() {
    let (mut stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let mut people = Vec::new();
    for name in ["ann", "bob", "cy", "dee"] {
        people.push(Person::connected(&stack, &hosted, name).await);
    }
    let export = stack.run(&["person", "export", "--sub", "cy"]).await.ok();
    let rows = &serde_json::from_str::<Value>(&export).unwrap()["data"]["gateway"]["connections"];
    assert_eq!([&rows[0]["namespace"], &rows[0]["scopes"]], ["notes", "read"]);
    assert!(!export.contains("sealed"));
    for text in
        [export, stack.run(&["backup", "-"]).await.ok(), stack.run(&["audit", "--json"]).await.ok()]
    {
        assert_no_secret(&hosted, &text);
    }

    assert_contains(people[0].disconnect().await.ok(), "Not connected");
    assert_eq!(hosted.live_accounts(), ["bob", "cy", "dee"]);
    link_in(&people[0].call().await);

    // The commands need no running gateway.
    stack.process.kill().await;
    assert_contains(stack.run(&["person", "block", "--sub", "bob"]).await.ok(), "1 connection(s)");
    assert_contains(
        stack.run(&["person", "erase", "--sub", "cy"]).await.ok(),
        "1 in connections deleted",
    );
    assert_eq!(hosted.live_accounts(), ["dee"]);
    assert_no_secret(&hosted, &stack.process.log());
}

#[tokio::test]
async fn a_revocation_outlasts_an_outage_a_crash_and_the_servers_table() {
    let (mut stack, hosted) = up_hosted(Dialect::Modern, "").await;
    Person::connected(&stack, &hosted, "ann").await;
    hosted.state().outage = Some((503, json!({})));
    let blocked = stack.run(&["person", "block", "--sub", "ann"]).await;
    assert_contains(&blocked.stderr, "has not revoked a token yet");

    stack.process.kill().await;
    hosted.state().outage = None;
    stack.sandbox.write("countersign.toml", "# none");
    let _replica = stack.replica().await;
    until("it is revoked", async || hosted.live_accounts().is_empty()).await;
}

#[tokio::test]
async fn tokens_that_arrive_after_a_disconnection_are_revoked_too() {
    let (stack, hosted) = up_hosted(Dialect::Stateless, "").await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    hosted.end_access_tokens();
    hosted.state().delay = Duration::from_secs(3);
    let disconnecting = async {
        until("it refreshes", async || hosted.state().refreshes == 1).await;
        ann.disconnect().await
    };
    link_in(&tokio::join!(ann.call(), disconnecting).0);
    until("the new tokens are revoked", async || hosted.live_accounts().is_empty()).await;
}
