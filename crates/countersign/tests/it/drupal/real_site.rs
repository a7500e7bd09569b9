//! Access to a real site, for `just test-drupal`.

use serde_json::{Value, json};

/// Reads an environment variable that a real site needs.
pub(super) fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("a real site needs `{name}`"))
}

/// Runs `staff.php` on the site, for what staff and visitors do in forms and JSON:API does not offer.
pub(super) fn staff_task(action: &str, uuid: &Value, argument: &Value) -> Value {
    let script = crate::workspace_file("crates/countersign/tests/it/drupal/staff.php");
    let output = std::process::Command::new("sh")
        .args(["-c", &format!("{} \"$0\"", setting("TEST_DRUPAL_SCRIPT"))])
        .arg(script)
        .env("STAFF_TASK", json!([action, uuid, argument]).to_string())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}
