//! A database that is lost is never taken for a new one, nor a damaged one for a sound one.

use std::{fs, time::Duration};

use testkit::{Sandbox, Stack, assert_contains};

use super::{backup, released::versions, tables};
use crate::PROGRAM;

const UP: [&str; 3] = ["up", "--listen", "127.0.0.1:0"];

/// An installation that has blocked someone and been backed up, and is stopped.
async fn used(env: &[(&str, &str)]) -> Sandbox {
    let mut stack = Stack::start(PROGRAM, Sandbox::new(env), "").await;
    stack.run(&["person", "block", "--sub", "mallory"]).await.ok();
    stack.run(&["backup", "good"]).await.ok();
    assert!(stack.process.terminate().await.success());
    stack.sandbox
}

/// The SQLite files of a released version, without its lock files.
fn released() -> Sandbox {
    let sandbox = Sandbox::new(&[("DATABASE_URL", "")]);
    let directory = sandbox.storage.data_dir();
    fs::create_dir(&directory).unwrap();
    for file in versions()[0].join("sqlite").read_dir().unwrap().map(Result::unwrap) {
        fs::copy(file.path(), directory.join(file.file_name())).unwrap();
    }
    sandbox
}

/// Drops its schema, or deletes every file with its name.
async fn lose(sandbox: &Sandbox, part: &str) {
    if sandbox.storage.data_dir().exists() {
        for ending in ["db", "db-wal", "db-shm", "lock"] {
            let _ = fs::remove_file(sandbox.storage.data_dir().join(format!("{part}.{ending}")));
        }
    } else {
        sandbox.storage.execute(part, &format!("DROP SCHEMA {part} CASCADE")).await;
    }
}

async fn assert_refused(sandbox: &Sandbox, part: &str) {
    let error = sandbox.run(PROGRAM, &UP).await.error();
    for advice in ["is empty or missing", "countersign restore", &format!("start-afresh {part}")] {
        assert_contains(&error, advice);
    }
}

#[tokio::test]
async fn a_lost_part_is_refused_until_it_is_started_afresh() {
    let sandbox = used(&[]).await;
    for part in ["gateway", "feedback", "intent"] {
        assert_contains(sandbox.run(PROGRAM, &["start-afresh", part]).await.error(), "not lost");
        lose(&sandbox, part).await;
        assert_refused(&sandbox, part).await;
        assert_contains(sandbox.run(PROGRAM, &["backup", "-"]).await.error(), "empty or missing");
        let doctor = sandbox.run(PROGRAM, &["doctor"]).await;
        assert!(!doctor.success && doctor.stdout.contains("empty or missing"));
        assert_refused(&sandbox, part).await;
        sandbox.run(PROGRAM, &["start-afresh", part]).await.ok();
    }
    assert_contains(sandbox.run(PROGRAM, &["start-afresh", "gate"]).await.error(), "gateway, ");
    Stack::start(PROGRAM, sandbox, "").await;
}

#[tokio::test]
async fn an_emptied_file_is_refused_by_every_command_and_left_alone() {
    let sandbox = used(&[("DATABASE_URL", "")]).await;
    let file = sandbox.storage.data_dir().join("gateway.db");
    fs::write(&file, "").unwrap();
    assert_refused(&sandbox, "gateway").await;
    assert_contains(sandbox.run(PROGRAM, &["token", "--sub", "u"]).await.error(), "gateway.db");
    assert_eq!(file.metadata().unwrap().len(), 0);
}

#[tokio::test]
async fn a_restore_fills_only_the_lost_part_and_one_that_fails_leaves_it_lost() {
    let sandbox = used(&[]).await;
    sandbox.storage.execute("intent", "INSERT INTO secrets VALUES ('later', 'kept')").await;
    lose(&sandbox, "gateway").await;

    let good = fs::read_to_string(sandbox.path("good")).unwrap();
    sandbox.write("cut", good.trim_end().rsplit_once('\n').unwrap().0);
    assert_contains(sandbox.run(PROGRAM, &["restore", "cut"]).await.error(), "is cut off");
    assert_refused(&sandbox, "gateway").await;

    let restored = sandbox.run(PROGRAM, &["restore", "good"]).await.stderr;
    assert!(restored.contains("Restored gateway (") && !restored.contains("intent"), "{restored}");
    let now = tables(&backup(&sandbox).await);
    assert_eq!(now["gateway.blocks"][0]["subject"], "mallory");
    assert!(now["intent.secrets"].iter().any(|row| row["value"] == "kept"));
    Stack::start(PROGRAM, sandbox, "").await;
}

#[tokio::test]
async fn a_loss_among_a_released_versions_files_is_refused_too() {
    for (part, is_deleted) in [("gateway", true), ("gateway", false), ("feedback", false)] {
        let sandbox = released();
        if is_deleted {
            lose(&sandbox, part).await;
        } else {
            fs::write(sandbox.storage.data_dir().join(format!("{part}.db")), "").unwrap();
        }
        // The first try upgrades the other parts, which must not hide the loss from the second.
        assert_refused(&sandbox, part).await;
        assert_refused(&sandbox, part).await;
        let file = versions()[0].join("backup.jsonl");
        sandbox.run(PROGRAM, &["restore", file.to_str().unwrap()]).await.ok();
        Stack::start(PROGRAM, sandbox, "").await;
    }
}

#[tokio::test]
async fn a_released_server_that_ran_alone_is_still_backed_up() {
    let sandbox = released();
    lose(&sandbox, "gateway").await;
    assert!(tables(&backup(&sandbox).await).contains_key("feedback.feedback"));
    let remarks = sandbox.run(PROGRAM, &["backup", "out"]).await.stderr;
    assert_contains(remarks, "warning: `gateway` is not included");
}

#[tokio::test]
async fn a_released_gateway_that_ran_alone_is_refused_when_its_file_is_lost() {
    for files in [&["gateway.db", "gateway.lock"][..], &["gateway.lock"]] {
        let sandbox = Sandbox::new(&[("DATABASE_URL", "")]);
        fs::create_dir(sandbox.storage.data_dir()).unwrap();
        for file in files {
            fs::write(sandbox.storage.data_dir().join(file), "").unwrap();
        }
        assert_refused(&sandbox, "gateway").await;
        assert_refused(&sandbox, "gateway").await;
        sandbox.run(PROGRAM, &["start-afresh", "gateway"]).await.ok();
        Stack::start(PROGRAM, sandbox, "").await;
    }
}

#[tokio::test]
async fn a_garbled_first_page_is_reported_once_with_a_way_out() {
    let sandbox = used(&[("DATABASE_URL", "")]).await;
    let file = sandbox.storage.data_dir().join("gateway.db");
    let _ = fs::remove_file(file.with_extension("db-wal"));
    let mut bytes = fs::read(&file).unwrap();
    bytes[..4096].fill(0xa5);
    fs::write(&file, bytes).unwrap();
    for command in [&UP[..], &["restore", "good"], &["start-afresh", "gateway"]] {
        let error = sandbox.run(PROGRAM, command).await.error();
        assert_eq!(error.matches("file is not a database").count(), 1, "{error}");
        for advice in ["gateway.db` is damaged", "move the file", "countersign restore BACKUP"] {
            assert_contains(&error, advice);
        }
    }
    fs::rename(&file, sandbox.path("damaged")).unwrap();
    sandbox.run(PROGRAM, &["restore", "good"]).await.ok();
    assert_eq!(tables(&backup(&sandbox).await)["gateway.blocks"][0]["subject"], "mallory");
}

#[tokio::test]
async fn a_first_start_that_is_killed_starts_again() {
    for milliseconds in [20, 50, 80, 120, 180, 300] {
        let sandbox = Sandbox::new(&[]);
        let mut first = sandbox.start(PROGRAM, &UP);
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        first.kill().await;
        Stack::start(PROGRAM, sandbox, "").await;
    }
}

#[tokio::test]
async fn doctor_and_backup_name_a_file_with_a_garbled_page() {
    const PAGE: usize = 4096;
    // Tables, indexes and the search index, and a part that is off.
    for (name, page) in [("gateway.db", 6), ("gateway.db", 9), ("slack.db", 7)]
        .into_iter()
        .chain((0..20).step_by(3).map(|page| ("feedback.db", page)))
    {
        let sandbox = released();
        let file = sandbox.storage.data_dir().join(name);
        let mut bytes = fs::read(&file).unwrap();
        bytes[page * PAGE..][..PAGE].fill(0xa5);
        fs::write(&file, bytes).unwrap();

        assert_contains(sandbox.run(PROGRAM, &["backup", "out"]).await.error(), name);
        assert!(!sandbox.path("out").exists());
        let doctor = sandbox.run(PROGRAM, &["doctor"]).await;
        let is_named = |line: &str| line.starts_with("FAIL") && line.contains(name);
        assert!(!doctor.success && doctor.stdout.lines().any(is_named), "{}", doctor.stdout);
    }
    assert_contains(released().run(PROGRAM, &["doctor"]).await.ok(), "ok    data of slack: all");
}
