//! What each released version stored must open whole. The files in `tests/released` are never edited.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use testkit::{Client, Era, Outside, Sandbox, Stack};

use super::{assert_usable, backup, tables};
use crate::{
    PROGRAM,
    approvals::{awaited, decide},
    host::{Host, is_let_in},
    workspace_file,
};

fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

pub(super) fn versions() -> Vec<PathBuf> {
    let mut paths = entries(&workspace_file("crates/countersign/tests/released"));
    paths.retain(|path| path.is_dir());
    paths
}

/// Copies a version's SQLite files into a new sandbox, which uses them whatever the other tests run
/// on.
pub(super) fn sqlite_copy(version: &Path) -> Sandbox {
    let sandbox = Sandbox::new(&[("DATABASE_URL", "")]);
    std::fs::create_dir(sandbox.storage.data_dir()).unwrap();
    for file in entries(&version.join("sqlite")) {
        std::fs::copy(&file, sandbox.storage.data_dir().join(file.file_name().unwrap())).unwrap();
    }
    sandbox
}

/// Whether `row` is a call that may have run after the backup, so that a restore must close it.
fn is_open(table: &str, row: &Map<String, Value>) -> bool {
    let now = store::Timestamp::now().as_millis();
    row.get("state").is_some_and(|state| state == "pending")
        && (table == "gateway.approvals" || row.get("deadline").and_then(Value::as_i64) > Some(now))
}

/// The host that was connected stays connected, and the call that it left open can be approved.
async fn assert_host_goes_on(stack: &Stack, saved: &Value, is_restored: bool) {
    let host = Host::named(stack, saved["client_id"].as_str().unwrap());
    let refreshed = host.refresh(saved).await;
    assert_eq!(refreshed.status, 200, "{refreshed:?}");
    let client = host.client(&refreshed.message);
    assert!(is_let_in(&client).await);
    if !is_restored {
        let id = saved["approval_id"].as_str().unwrap();
        let approved = decide(&stack.browser("--sub annabel").await, id, "approve").await;
        testkit::assert_contains(approved.ok(), "It waits for the agent");
        assert_eq!(awaited(&client, id).await.structured(), json!({ "text": "still open" }));
    }
}

async fn assert_whole(version: &Path, mut sandbox: Sandbox, is_restored: bool) {
    let read = |name| std::fs::read_to_string(version.join(name)).unwrap();
    let outside = Outside::start(&mut sandbox).await;
    // It opens every part, and unlike `up` it clears away nothing that has expired.
    sandbox.run(PROGRAM, &["person", "erase", "--dry-run", "--sub", "annabel"]).await.ok();
    let now = tables(&backup(&sandbox).await);
    for (table, rows) in tables(&read("backup.jsonl")) {
        assert_eq!(now[&table].len(), rows.len(), "{table}");
        for row in rows.into_iter().filter(|row| !(is_restored && is_open(&table, row))) {
            let is_kept = now[&table]
                .iter()
                .any(|kept| row.iter().all(|(column, value)| kept[column] == *value));
            assert!(is_kept, "{table} has lost {row:?}");
        }
    }

    // However long ago the files were made, nothing in them has expired.
    let soon = store::Timestamp::now().as_millis() + 600_000;
    let renewal = format!(
        "UPDATE grants SET expires_at = {soon}; UPDATE clients SET expires_at = {soon};
         UPDATE approvals SET deadline = {soon} WHERE state = 'pending'"
    );
    if is_restored {
        sandbox.storage.execute("gateway", &renewal).await;
    } else {
        // These are SQLite files even when the other tests run on PostgreSQL.
        let file = sandbox.storage.data_dir().join("gateway.db");
        testkit::execute_at(&format!("sqlite://{}", file.display()), &renewal).await;
    }
    let config =
        format!("{}[audit]\nretention_days = 0\n[approvals]\nretention_days = 0", outside.config());
    let stack = Stack::start(PROGRAM, sandbox, &config).await;
    let client = Client::new(&stack.url("/mcp"), Some(read("token").trim()), Era::Modern);
    assert_usable(&client, "annabel").await;
    assert_eq!(
        stack.audit(&["--sub", "boris", "--tool", "feedback_send_feedback"], 1).await.len(),
        1
    );
    let recent = stack.browser("--sub boris").await.get("/console").await;
    testkit::assert_contains(recent.ok(), r#"data-label="Decided by"><bdi>boris"#);
    // The first release's files have no host.
    if !version.ends_with("0.1.0") {
        let saved = serde_json::from_str(&read("host.json")).unwrap();
        assert_host_goes_on(&stack, &saved, is_restored).await;
    }
}

#[tokio::test]
async fn every_released_backup_restores_whole() {
    for version in versions() {
        let sandbox = Sandbox::new(&[]);
        sandbox
            .run(PROGRAM, &["restore", version.join("backup.jsonl").to_str().unwrap()])
            .await
            .ok();
        assert_whole(&version, sandbox, true).await;
    }
}

#[tokio::test]
async fn every_released_sqlite_directory_opens_whole() {
    for version in versions() {
        assert_whole(&version, sqlite_copy(&version), false).await;
    }
}
