use serde_json::json;

use crate::{Desk, item, send};

#[tokio::test]
async fn a_note_is_stored_as_typed() {
    let desk = Desk::start(&[]).await;
    let client = desk.client(json!({}));
    let id = send(&client, json!({ "feedback": "Text." })).await;
    for note in ["expired token PROJ-1234", "reset password: users get a link"] {
        client.call("update_feedback", json!({ "id": id, "note": note })).await.result();
        assert_eq!(item(&client, &id).await["note"], note);
    }
}
