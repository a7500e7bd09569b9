//! What each released version stored must open whole. The files in `tests/released` are never edited.

use std::path::{Path, PathBuf};

use testkit::{Client, Era, Outside, Sandbox, Stack};

use super::{assert_usable, backup, tables};
use crate::{PROGRAM, workspace_file};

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

async fn assert_whole(version: &Path, mut sandbox: Sandbox) {
    let read = |name| std::fs::read_to_string(version.join(name)).unwrap();
    let _outside = Outside::start(&mut sandbox).await;
    // It opens every part, and unlike `up` it clears away nothing that has expired.
    sandbox.run(PROGRAM, &["person", "erase", "--dry-run", "--sub", "annabel"]).await.ok();
    let now = tables(&backup(&sandbox).await);
    for (table, rows) in tables(&read("backup.jsonl")) {
        assert_eq!(now[&table].len(), rows.len(), "{table}");
        for row in rows {
            let is_kept = now[&table]
                .iter()
                .any(|kept| row.iter().all(|(column, value)| kept[column] == *value));
            assert!(is_kept, "{table} has lost {row:?}");
        }
    }

    let stack = Stack::start(PROGRAM, sandbox, "[audit]\nretention_days = 0").await;
    let client = Client::new(&stack.url("/mcp"), Some(read("token").trim()), Era::Modern);
    assert_usable(&client, "annabel").await;
    assert_eq!(
        stack.audit(&["--sub", "boris", "--tool", "feedback_send_feedback"], 1).await.len(),
        1
    );
}

#[tokio::test]
async fn every_released_backup_restores_whole() {
    for version in versions() {
        let sandbox = Sandbox::new(&[]);
        sandbox
            .run(PROGRAM, &["restore", version.join("backup.jsonl").to_str().unwrap()])
            .await
            .ok();
        assert_whole(&version, sandbox).await;
    }
}

#[tokio::test]
async fn every_released_sqlite_directory_opens_whole() {
    for version in versions() {
        let sandbox = Sandbox::new(&[("DATABASE_URL", "")]);
        std::fs::create_dir(sandbox.storage.data_dir()).unwrap();
        for file in entries(&version.join("sqlite")) {
            std::fs::copy(&file, sandbox.storage.data_dir().join(file.file_name().unwrap()))
                .unwrap();
        }
        assert_whole(&version, sandbox).await;
    }
}
