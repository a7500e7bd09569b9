//! An admin's audit row that names another person is part of that person's export and erasure.

use serde_json::Value;
use testkit::Sandbox;

use super::{backup, holding, released, tables};
use crate::{PROGRAM, up};

const PROVIDER: &str = "https://id.example";
const REVOKE: &str = "console/revoke_client";
const CREATE: &str = "console/create_credential";
/// A subject that holds every separator of the two forms of `detail`.
const AWKWARD: &str = "zoë, for dora, owned by dora: x:read";

/// Returns the statement that stores an audit row with only the columns of the first release.
fn old_row(realm: &str, subject: &str, org: &str, method: &str, detail: &str) -> String {
    let (id, now) = (fastrand::u64(..), store::Timestamp::now().as_millis());
    format!(
        "INSERT INTO audit (request_id, time, written_at, realm, subject, org, method, outcome, detail, duration_ms)
         VALUES ('{id}', {now}, {now}, '{realm}', '{subject}', nullif('{org}', ''), '{method}', 'ok', '{detail}', 0);"
    )
}

/// Returns the sorted details of the admins' actions in a person's export.
async fn exported(sandbox: &Sandbox, realm: &str, subject: &str) -> Vec<String> {
    let output =
        sandbox.run(PROGRAM, &["person", "export", "--realm", realm, "--sub", subject]).await;
    let export: Value = serde_json::from_str(&output.ok()).unwrap();
    let rows = export["data"]["gateway"]["audit"].as_array().into_iter().flatten();
    let mut details: Vec<_> = rows
        .filter(|row| row["method"] == REVOKE || row["method"] == CREATE)
        .map(|row| row["detail"].as_str().unwrap().to_owned())
        .collect();
    details.sort();
    details
}

async fn erase(sandbox: &Sandbox, realm: &str, subject: &str) {
    sandbox.run(PROGRAM, &["person", "erase", "--realm", realm, "--sub", subject]).await.ok();
}

async fn assert_no_trace(sandbox: &Sandbox, text: &str) {
    assert_eq!(holding(&tables(&backup(sandbox).await), text), [""; 0], "{text}");
}

#[tokio::test]
async fn a_new_row_belongs_to_one_subject_in_one_realm() {
    let stack = up("").await;
    let sandbox = &stack.sandbox;
    let grant = format!(
        "INSERT INTO grants (id, login, realm, subject, org, person_name, client_id, client_name,
            redirect_uri, scopes, code_challenge, created_at, used_at, expires_at)
         VALUES ('g', 'l', '{PROVIDER}', 'dora', '', 'D', 'app', 'App', 'https://app.example/back',
            'feedback', 'c', 1, 1, 9000000000000);"
    );
    let sign_in = old_row(PROVIDER, "dora", "", "console/sign_in", "");
    sandbox.storage.execute("gateway", &(grant + &sign_in)).await;
    let operator = stack.browser("--sub root --role admin").await;
    operator.post("/console/clients", &[("id", "g")]).await.ok();
    let admin = stack.browser("--sub root --org a --role admin").await;
    for (name, owner) in [("a", "dora"), ("b", AWKWARD), ("own", "root")] {
        let form = [
            ("name", name),
            ("owner", owner),
            ("days", "1"),
            ("scopes", "feedback"),
            ("confirmed_owner", owner),
        ];
        admin.post("/console/credentials", &form).await.ok();
    }
    stack.audit(&["--sub", "root"], 6).await;

    let awkward = [format!("b, owned by {AWKWARD}: feedback")];
    assert_eq!(exported(sandbox, "local", "dora").await, ["a, owned by dora: feedback"]);
    erase(sandbox, "local", "dora").await;
    assert_eq!(exported(sandbox, PROVIDER, "dora").await, ["app, for dora"]);
    erase(sandbox, PROVIDER, "dora").await;
    assert_eq!(exported(sandbox, "local", AWKWARD).await, awkward);
    erase(sandbox, "local", AWKWARD).await;
    assert_no_trace(sandbox, "dora").await;
    erase(sandbox, "local", "root").await;
    assert_no_trace(sandbox, "root").await;
}

#[tokio::test]
async fn the_rows_of_released_versions_are_exported_and_erased() {
    let awkward = [format!("e, for {AWKWARD}"), format!("f, owned by {AWKWARD}: wiki:read test")];
    let rows = [
        old_row(PROVIDER, "dora", "", "console/sign_in", ""),
        old_row(PROVIDER, AWKWARD, "", "console/sign_in", ""),
        // The operator's realm says nothing about whose client this was.
        old_row("local", "root", "", REVOKE, "a, for dora"),
        old_row("local", "root", "", CREATE, "b, owned by dora: wiki:read test:read"),
        old_row("local", "root", "", REVOKE, "printed token 1, for dora"),
        old_row("local", "chief", "acme", REVOKE, "q, for dora"),
        old_row(PROVIDER, "chief", "", REVOKE, "https://c.example/a,b:c, for dora"),
        old_row(PROVIDER, "chief", "", CREATE, "i, owned by dora: test"),
        old_row(PROVIDER, "chief", "", REVOKE, &awkward[0]),
        old_row(PROVIDER, "chief", "", CREATE, &awkward[1]),
        // Its person was erased before the upgrade.
        old_row("local", "root", "", REVOKE, "about erased-1"),
    ];
    let local = [
        "a, for dora",
        "b, owned by dora: wiki:read test:read",
        "printed token 1, for dora",
        "q, for dora",
    ];
    let at_provider =
        ["a, for dora", "https://c.example/a,b:c, for dora", "i, owned by dora: test"];

    for version in released::versions() {
        let in_place = released::sqlite_copy(&version);
        let file = in_place.storage.data_dir().join("gateway.db");
        testkit::execute_at(&format!("sqlite://{}", file.display()), &rows.concat()).await;
        // A backup runs no migration, so this is one as that version made them.
        let (restored, old_backup) = (Sandbox::new(&[]), backup(&in_place).await);
        assert!(!old_backup.contains("about_subject"));
        restored.write("old.jsonl", old_backup);
        restored.run(PROGRAM, &["restore", "old.jsonl"]).await.ok();

        for sandbox in [&in_place, &restored] {
            assert_eq!(exported(sandbox, "local", "dora").await, local);
            assert_eq!(exported(sandbox, PROVIDER, "dora").await, at_provider);
            erase(sandbox, "local", "dora").await;
            assert_eq!(exported(sandbox, PROVIDER, "dora").await, at_provider[1..]);
            erase(sandbox, PROVIDER, "dora").await;
            assert_eq!(exported(sandbox, PROVIDER, AWKWARD).await, awkward);
            erase(sandbox, PROVIDER, AWKWARD).await;
            assert_no_trace(sandbox, "dora").await;
        }
    }
}
