//! Signed receipts, and `countersign approvals`.

use serde_json::{Value, json};
use testkit::{Client, Era, Sandbox, assert_contains};

use super::{asking_with, awaited, decide, held};
use crate::{PROGRAM, host::is_let_in};

#[tokio::test]
async fn a_receipt_verifies_offline_after_a_rotation_and_not_once_it_is_changed() {
    let (stack, _fixture, client, _) = asking_with("approver_roles = 'finance'").await;
    let eve = stack.browser("--sub eve --role finance").await;
    let id = held(&client, "test_echo", json!({ "text": "private" })).await;
    assert_contains(
        stack.run(&["approvals", "list", "--open"]).await.ok(),
        "pending  ann  test_echo",
    );
    assert_contains(
        stack.run(&["approvals", "receipt", &id]).await.error(),
        "only once it has ended",
    );
    decide(&eve, &id, "approve").await.ok();
    awaited(&client, &id).await.result();
    let receipt = stack.run(&["approvals", "receipt", &id]).await.ok();
    assert!(!is_let_in(&Client::new(&stack.url("/mcp"), Some(receipt.trim()), Era::Modern)).await);
    let download = format!("/console/approvals/{id}/receipt");
    stack.browser("--sub bob").await.get(&download).await.refused(404);

    stack.run(&["keys", "rotate"]).await.ok();
    let retire = "UPDATE signing_keys SET signs_from = number, needed_until = 0";
    stack.sandbox.storage.execute("gateway", retire).await;
    assert_contains(stack.run(&["keys", "list"]).await.ok(), "retired");

    let auditor = Sandbox::new(&[]);
    auditor.write("keys.json", eve.get("/.well-known/receipt-keys.json").await.ok());
    let verify = async |receipt: &str| {
        auditor.write("receipt", format!("\u{feff}{}\r\n", receipt.trim()));
        auditor.run(PROGRAM, &["approvals", "verify", "receipt", "--jwks", "keys.json"]).await
    };
    let newer = eve.get(&download).await.html;
    for receipt in [&receipt, &newer] {
        let text = verify(receipt).await.ok();
        let facts: Value = serde_json::from_str(&text).unwrap();
        let digest = wire::fingerprint(&json!({ "text": "private" }));
        assert_eq!(
            [&facts["tool"], &facts["state"], &facts["arguments_digest"]],
            ["test_echo", "completed", &digest]
        );
        assert_eq!(
            [&facts["rules"], &facts["decisions"][0]["roles"]],
            [&json!(["careful"]), &json!(["finance"])]
        );
        assert_eq!(facts["decisions"][0]["subject"], "eve");
        assert!(facts["decisions"][0]["time"].is_string() && !text.contains("private"));
    }
    assert!(!auditor.storage.data_dir().exists());

    let (mut parts, other): (Vec<_>, Vec<_>) =
        (receipt.split('.').collect(), newer.split('.').collect());
    parts[2] = other[2];
    assert_contains(verify(&parts.join(".")).await.error(), "signature does not fit");
    assert_contains(verify(&stack.token("--sub ann").await).await.error(), "its type is not");

    stack.sandbox.write("receipt", &receipt);
    stack.run(&["approvals", "verify", "receipt"]).await.ok();
    stack.run(&["keys", "revoke", "--all"]).await.ok();
    assert_contains(stack.run(&["approvals", "verify", "receipt"]).await.error(), "may be revoked");
}
