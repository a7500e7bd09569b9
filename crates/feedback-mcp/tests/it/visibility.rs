use serde_json::json;

use crate::{TestServer, search_texts, send};

#[tokio::test]
async fn another_persons_item_is_out_of_reach_of_every_tool() {
    let server = TestServer::start(&[]).await;
    let owner = server.client(json!({ "org": "acme", "email": "same@example.org" }));
    let id = send(&owner, json!({ "feedback": "Private words." })).await;

    let colleague = json!({ "sub": "u2", "org": "acme", "email": "same@example.org" });
    let other_admin = json!({ "sub": "u3", "org": "other", "roles": ["admin"] });
    let pretender = json!({ "sub": "u4", "realm": "local", "roles": ["admin"] });
    for client in [colleague, other_admin, pretender].map(|claims| server.client(claims)) {
        let anything =
            json!([{ "field_name": "note", "operator": "is not", "values": ["' OR 1=1 --"] }]);
        for filter in [
            json!({}),
            json!({ "id": id }),
            json!({ "query": "private" }),
            json!({ "user": "u1" }),
            json!({ "organization": "acme" }),
            json!({ "field_queries": anything }),
        ] {
            assert_eq!(search_texts(&client, filter).await, [""; 0]);
        }
        assert_eq!(client.call("get_feedback_summary", json!({})).await.structured()["total"], 0);
        for (tool, mut arguments) in [
            ("update_feedback", json!({ "status": "dismissed" })),
            ("reanalyse_feedback", json!({})),
        ] {
            arguments["id"] = "no such id".into();
            let missing = client.call(tool, arguments.clone()).await;
            arguments["id"] = id.clone().into();
            assert_eq!(client.call(tool, arguments).await.tool_error(), missing.tool_error());
        }
    }

    let admin = server.client(json!({ "sub": "u5", "org": "acme", "roles": ["admin"] }));
    assert_eq!(search_texts(&admin, json!({ "status": "new" })).await, ["Private words."]);
    admin.call("update_feedback", json!({ "id": id, "status": "resolved" })).await.result();
}
