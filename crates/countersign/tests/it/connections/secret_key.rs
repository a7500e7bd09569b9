//! The key that encrypts the tokens: where it is, rotating it, and losing it.

use serde_json::json;
use testkit::{
    Client, Era, Sandbox, Stack, assert_contains, fixture::Dialect, hosted::HostedServer,
};

use super::{KEY, Person, link_in, up_hosted};
use crate::PROGRAM;

const NEW_KEY: &str = "the-second-secret-key-of-these-tests";

async fn restart_with(stack: &mut Stack, keys: &str) -> Client {
    stack.sandbox.set(KEY.0, keys);
    stack.crash_and_restart().await;
    stack.client(Era::Modern, "--sub ann").await
}

#[tokio::test]
async fn the_variables_key_is_rotated_and_without_it_people_only_connect_again() {
    let (mut stack, hosted) = up_hosted(Dialect::Modern, "").await;
    Person::connected(&stack, &hosted, "ann").await;
    let agent = restart_with(&mut stack, &format!("{NEW_KEY},{}", KEY.1)).await;
    agent.call("notes_echo", json!({})).await.result();
    assert_contains(stack.run(&["doctor"]).await.ok(), "still need an older key");
    assert_contains(stack.run(&["keys", "rotate-secret"]).await.ok(), "no longer needed");
    restart_with(&mut stack, NEW_KEY).await.call("notes_echo", json!({})).await.result();

    let agent = restart_with(&mut stack, KEY.1).await;
    link_in(&agent.call("notes_echo", json!({})).await);
    assert!(agent.tool_names().await.contains(&"notes_echo".into()));
    assert_contains(stack.run(&["doctor"]).await.ok(), "have people connect again");
    Person::connected(&stack, &hosted, "ann").await.call().await.result();
}

#[tokio::test]
async fn sqlite_makes_a_key_file_and_postgresql_needs_the_variable() {
    let (hosted, sandbox) = (HostedServer::start(Dialect::Modern).await, Sandbox::new(&[]));
    if sandbox.storage.database_url.is_some() {
        sandbox.write("countersign.toml", hosted.table(""));
        let error = sandbox.run(PROGRAM, &["up", "--listen", "127.0.0.1:0"]).await.error();
        return assert_contains(error, "`COUNTERSIGN_SECRET_KEY`, which is not set; make one with");
    }
    let stack = Stack::start(PROGRAM, sandbox, &hosted.table("")).await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    let file = stack.sandbox.storage.data_dir().join("secret.key");
    let first = std::fs::read_to_string(&file).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    let backup = stack.run(&["backup", "-"]).await;
    assert!(!backup.stdout.contains(first.trim()));
    assert_contains(&backup.stderr, "the secret key is not included");

    for _ in 0..2 {
        assert_contains(stack.run(&["keys", "rotate-secret"]).await.ok(), "Made a new key");
        ann.call().await.result();
    }
    assert!(!std::fs::read_to_string(&file).unwrap().contains(first.trim()));

    std::fs::remove_file(&file).unwrap();
    link_in(&ann.call().await);
    ann.connect(&hosted).await.ok();
    ann.call().await.result();
}
