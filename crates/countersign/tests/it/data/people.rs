use serde_json::{Value, json};
use testkit::{
    Client, Era, Reply, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};

use super::{Lived, backup, holding, tables, text_of};
use crate::{
    PROGRAM,
    approvals::{awaited, decide, held},
    built, up,
};

async fn export(stack: &Stack, name: &str) -> Value {
    serde_json::from_str(&stack.run(&["person", "export", "--sub", name]).await.ok()).unwrap()
}

#[tokio::test]
async fn an_export_has_every_table_that_mentions_a_person_and_nothing_of_anyone_elses() {
    let lived = Lived::start().await;
    let (export, stored) =
        (export(&lived.stack, "annabel").await, tables(&backup(&lived.stack.sandbox).await));
    for name in holding(&stored, "annabel").into_iter().filter(|name| *name != "slack.readings") {
        let (part, table) = name.split_once('.').unwrap();
        assert_contains(export["data"][part][table].to_string(), "annabel");
    }
    let item = &export["data"]["feedback"]["feedback"][0];
    assert_eq!(item["feedback"], text_of("annabel"));
    item["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(export["not_covered"], json!(["test"]));
    assert!(!export.to_string().contains("boris"), "{export:#}");
}

#[tokio::test]
async fn an_erasure_leaves_no_trace_of_one_person_and_all_of_another() {
    let lived = Lived::start().await;
    let (stack, boris) = (&lived.stack, lived.client("boris", "bob").await);
    let matches = async || {
        boris.call("intent_discover_matches", json!({})).await.structured()["matches"].take()
    };
    assert_eq!(matches().await.as_array().unwrap().len(), 1);
    // An admin's action about her, her service's call, and work that is still waiting.
    let admin = stack.browser("--sub root --role admin").await;
    let form = [("name", "job"), ("owner", "annabel"), ("days", "1"), ("scopes", "test")];
    let service = stack
        .run(&["credential", "create", "night", "--owner", "annabel", "--scope", "test"])
        .await
        .ok();
    admin.post("/console/credentials", &form).await.ok();
    let service = Client::new(&stack.url("/mcp"), Some(service.trim()), Era::Modern);
    let (id, browser) =
        (held(&service, "test_echo", json!({})).await, stack.browser("--sub annabel").await);
    decide(&browser, &id, "approve").await.ok();
    awaited(&service, &id).await.result();
    lived.outside.model.answer("feedback_analysis", |_| testkit::ModelReply::Hangs);
    let annabel = lived.client("annabel", "alice").await;
    annabel.call("feedback_send_feedback", json!({ "feedback": "Never analysed." })).await.result();
    stack.audit(&["--sub", "annabel", "--tool", "feedback_send_feedback"], 2).await;

    let (before, others) = (tables(&backup(&stack.sandbox).await), export(stack, "boris").await);
    let plan = stack.run(&["person", "erase", "--sub", "annabel", "--dry-run"]).await.ok();
    assert_contains(&plan, "feedback: 2 in feedback deleted, 1 in jobs deleted");
    assert_eq!(
        holding(&tables(&backup(&stack.sandbox).await), "annabel"),
        holding(&before, "annabel")
    );

    let report = stack.run(&["person", "erase", "--sub", "annabel"]).await.ok();
    assert_eq!(report.split_once('\n').unwrap().1, plan.split_once('\n').unwrap().1);
    for remainder in [
        "stay in Slack",
        "stay on the site",
        "test: Whatever",
        "`service:night` loses",
        "can still sign in",
    ] {
        assert_contains(&report, remainder);
    }
    let after = tables(&backup(&stack.sandbox).await);
    for trace in ["annabel", "alice@", "Never analysed"] {
        assert_eq!(holding(&after, trace), [""; 0], "{trace}");
        for file in stack.sandbox.storage.data_dir().read_dir().into_iter().flatten() {
            let path = file.unwrap().path();
            assert!(
                !String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(trace),
                "{}",
                path.display()
            );
        }
    }
    assert!(!after.contains_key("feedback.jobs"));
    assert_eq!(after["drupal.audit"].len(), before["drupal.audit"].len());
    assert_eq!(
        holding(&after, "erased-"),
        ["drupal.audit", "gateway.approvals", "gateway.audit", "gateway.votes"]
    );
    let kept = export(stack, "boris").await;
    for part in ["feedback", "slack", "drupal", "intent", "agent"] {
        assert_eq!(kept["data"][part], others["data"][part]);
    }
    assert_eq!(matches().await, json!([]));
    until("her service is out", async || {
        service.request("tools/list", json!({})).await.status == 401
    })
    .await;
    assert!(!browser.get("/console/audit").await.url.path().ends_with("audit"));
}

#[tokio::test]
async fn a_server_with_its_own_storage_is_reached_and_takes_no_other_token() {
    let (stack, apart) = (up("").await, Sandbox::new(&[]));
    let flags = ["--listen", "0", "--gateway-url", &stack.origin, "--audience", "notes"];
    let mut server = apart.start(built("feedback-mcp"), &flags);
    let url = server.wait_for("is at").await;
    stack.reconfigure(&format!("[upstreams.notes]\nurl = '{url}'\ntrusted = true")).await;
    let client = stack.client(Era::Modern, "--sub annabel").await;
    client.call("notes_send_feedback", json!({ "feedback": "Kept apart." })).await.result();
    assert_eq!(
        export(&stack, "annabel").await["data"]["notes"]["feedback"][0]["feedback"],
        "Kept apart."
    );

    let by_token = client.at(&url.replace("/mcp", "/personal-data")).post(json!("export"));
    assert_eq!(Reply::of(by_token).await.status, 401);
    let admin = stack.browser("--sub annabel --role admin").await;
    assert_contains(admin.get("/console/notes/inbox").await.ok(), "Kept apart.");
    admin.post("/console/notes/personal-data", &[]).await.refused(401);

    stack.run(&["person", "erase", "--sub", "annabel"]).await.ok();
    assert_eq!(holding(&tables(&backup(&apart).await), "annabel"), [""; 0]);
    let mistyped = stack.run(&["person", "erase", "--sub", "Annabel"]).await.ok();
    assert_contains(mistyped, "Nothing is stored about `Annabel`");
    server.kill().await;
    assert_contains(
        stack.run(&["person", "erase", "--sub", "annabel"]).await.error(),
        "`notes` is not done: it does not answer",
    );
}

#[tokio::test]
async fn withdrawing_what_another_approved_leaves_no_trace_either() {
    let fixture = Fixture::start(Dialect::Modern).await;
    let rule = "[[rules]]\ntools = 'test_echo'\ndecision = 'ask'\napprover_roles = ['admin']\nrun_on_approval = false";
    let stack = up(&format!("[upstreams.test]\nurl = '{}'\n{rule}", fixture.url())).await;
    let client = stack.client(Era::Modern, "--sub boris").await;
    let id = held(&client, "test_echo", json!({})).await;
    decide(&stack.browser("--sub carl --role admin").await, &id, "approve").await.ok();
    decide(&stack.browser("--sub annabel --role admin").await, &id, "deny").await.ok();
    assert_contains(awaited(&client, &id).await.tool_error(), "withdrew it");
    stack.audit(&["--sub", "boris", "--outcome", "cancelled"], 1).await;

    stack.run(&["person", "erase", "--sub", "annabel"]).await.ok();
    assert_eq!(holding(&tables(&backup(&stack.sandbox).await), "annabel"), [""; 0]);
}

#[tokio::test]
async fn erasing_in_the_wrong_place_is_an_error() {
    let output = Sandbox::new(&[]).run(PROGRAM, &["person", "erase", "--sub", "annabel"]).await;
    assert_contains(output.error(), "there is no installation in");
}

#[tokio::test]
async fn each_server_removes_what_is_older_than_its_retention() {
    let mut lived = Lived::start().await;
    for (part, table, time) in [
        ("feedback", "feedback", "created_at"),
        ("slack", "questions", "created_at"),
        ("slack", "sessions", "updated_at"),
        ("drupal", "audit", "time"),
        ("intent", "intents", "created_at"),
        ("agent", "conversations", "updated_at"),
    ] {
        let days = "CASE subject WHEN 'annabel' THEN 3 ELSE 1 END";
        let age = format!("UPDATE {table} SET {time} = {time} - {days} * 86400000");
        lived.stack.sandbox.storage.execute(part, &age).await;
        lived.stack.sandbox.set(&format!("{}_RETENTION_DAYS", part.to_uppercase()), "2");
    }
    let before = tables(&backup(&lived.stack.sandbox).await);
    lived.stack.crash_and_restart().await;
    let has_own_limit = |name: &str| {
        name.starts_with("gateway") || ["drupal.confirmations", "slack.readings"].contains(&name)
    };
    until("hers are gone", async || {
        holding(&tables(&backup(&lived.stack.sandbox).await), "annabel")
            .into_iter()
            .all(has_own_limit)
    })
    .await;
    assert_eq!(
        holding(&tables(&backup(&lived.stack.sandbox).await), "boris"),
        holding(&before, "boris")
    );
}

#[tokio::test]
async fn working_rows_go_after_a_day_with_no_retention_set() {
    let mut lived = Lived::start().await;
    let storage = &lived.stack.sandbox.storage;
    let age = "UPDATE confirmations SET deadline = deadline - 90000000 WHERE subject = 'annabel'";
    storage.execute("drupal", age).await;
    let (old, recent) = (
        store::Timestamp::now().as_millis() - 90_000_000,
        store::Timestamp::now().as_millis() - 80_000_000,
    );
    let results = format!(
        "INSERT INTO extractions (id, realm, subject, created_at, outcome)
         VALUES ('a', 'local', 'annabel', {old}, '{{}}'), ('b', 'local', 'boris', {recent}, '{{}}')"
    );
    storage.execute("intent", &results).await;
    lived.stack.crash_and_restart().await;

    let working_tables_of = async |name| {
        let tables = tables(&backup(&lived.stack.sandbox).await);
        let holding = holding(&tables, name);
        ["drupal.confirmations", "intent.extractions"].map(|table| holding.contains(&table))
    };
    until("hers are gone", async || working_tables_of("annabel").await == [false; 2]).await;
    assert_eq!(working_tables_of("boris").await, [true; 2]);
}

#[tokio::test]
async fn a_note_on_anothers_feedback_is_exported_and_loses_its_author_on_erasure() {
    let stack = Stack::start(PROGRAM, Sandbox::new(&[]), "").await;
    let sender = stack.client(Era::Modern, "--sub boris").await;
    let sent = sender.call("feedback_send_feedback", json!({ "feedback": "Slow." })).await;
    let note = json!({ "id": sent.structured()["id"], "note": "Known." });
    let admin = stack.client(Era::Modern, "--sub annabel --role admin").await;
    admin.call("feedback_update_feedback", note).await.structured();

    let row = export(&stack, "annabel").await["data"]["feedback"]["feedback"][0].take();
    assert_eq!((&row["note"], row.get("feedback")), (&json!("Known."), None));
    stack.run(&["person", "erase", "--sub", "annabel"]).await.ok();
    let after = tables(&backup(&stack.sandbox).await);
    assert_eq!(after["feedback.feedback"][0]["note"], "Known.");
    assert!(!holding(&after, "annabel").contains(&"feedback.feedback"));
}
