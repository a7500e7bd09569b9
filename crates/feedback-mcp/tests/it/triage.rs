use serde_json::{Value, json};
use testkit::{Browser, Page, assert_contains};

use crate::{TestServer, item, send};

#[tokio::test]
async fn a_note_is_stored_as_typed() {
    let server = TestServer::start(&[]).await;
    let client = server.client(json!({}));
    let id = send(&client, json!({ "feedback": "Text." })).await;
    for note in ["expired token PROJ-1234", "reset password: users get a link"] {
        client.call("update_feedback", json!({ "id": id, "note": note })).await.result();
        assert_eq!(item(&client, &id).await["note"], note);
    }
}

/// One person's browser, with the page that it last loaded.
struct Tab {
    browser: Browser,
    token: String,
    page: Page,
}

impl Tab {
    async fn open(server: &TestServer, claims: Value) -> Self {
        let (browser, token) =
            (Browser::new(&server.url), server.key.sign(&server.issuer.claims(claims)));
        let request = browser.http.get(server.url.replace("/mcp", "/inbox")).bearer_auth(&token);
        Self { page: browser.send(request).await, browser, token }
    }

    /// Submits the page's form with these values, and gives the status. A conflict's page is kept.
    async fn save(&mut self, status: &str, note: &str) -> u16 {
        let hidden = |name| self.page.between(&format!(r#"name="{name}" value=""#), "\"");
        let (seen_status, seen_note) = (hidden("seen_status"), hidden("seen_note"));
        let form = [
            ("status", status),
            ("note", note),
            ("seen_status", &seen_status),
            ("seen_note", &seen_note),
        ];
        let url =
            self.page.url.join(&self.page.between(r#"method="post" action=""#, "\"")).unwrap();
        let request = self.browser.http.post(url).bearer_auth(&self.token).form(&form);
        let response = request.send().await.unwrap();
        let status = response.status().as_u16();
        if status == 409 {
            self.page.html = response.text().await.unwrap();
        }
        status
    }
}

fn admin(name: &str) -> Value {
    json!({ "sub": name.to_lowercase(), "name": name, "roles": ["admin"] })
}

#[tokio::test]
async fn a_save_changes_only_its_own_fields_or_reports_the_conflict() {
    let server = TestServer::start(&[]).await;
    let sender = server.client(json!({}));
    let id = send(&sender, json!({ "feedback": "Text." })).await;
    let stored = async || {
        let item = item(&sender, &id).await;
        json!([item["status"], item["note"], item["note_author"]])
    };
    let mut ann = Tab::open(&server, admin("Ann")).await;
    let mut ben = Tab::open(&server, admin("Ben")).await;
    assert_eq!(ann.save("new", "Seen twice.\r\nAsk <ops>.").await, 303);
    assert_eq!(ben.save("resolved", "").await, 303);
    let both = json!(["resolved", "Seen twice.\nAsk <ops>.", "Ann"]);
    assert_eq!(stored().await, both);

    assert_eq!(ann.save("dismissed", "").await, 409);
    assert_eq!(ben.save("new", "Mine.").await, 409);
    assert_eq!(stored().await, both);
    for shown in ["Ask &lt;ops&gt;.", "Noted by <bdi>Ann", "Mine.</textarea>"] {
        assert_contains(&ben.page.html, shown);
    }
    assert_eq!(ben.save("resolved", "Mine.").await, 303);
    assert_eq!(stored().await, json!(["resolved", "Mine.", "Ben"]));

    let mut ann = Tab::open(&server, admin("Ann")).await;
    assert_eq!(ann.save("in_progress", "Mine.").await, 303);
    assert_eq!(stored().await, json!(["in_progress", "Mine.", "Ben"]));
    assert_eq!(ann.save("resolved", "").await, 303);
    assert_eq!(stored().await, json!(["in_progress", null, null]));
}

#[tokio::test]
async fn the_sender_cannot_change_another_persons_note() {
    let server = TestServer::start(&[]).await;
    let (sender, ann) = (server.client(json!({})), server.client(admin("Ann")));
    let id = send(&sender, json!({ "feedback": "Text." })).await;
    let noted = ann.call("update_feedback", json!({ "id": id, "note": "No." })).await.structured();
    assert_eq!(noted["note_author"], "Ann");
    let second = |field: &str| format!("{:.19}", noted[field].as_str().unwrap());
    assert!(second("noted_at") >= second("created_at"));

    // Then as a note from before authors were kept.
    for change in ["SELECT 1", "UPDATE feedback SET note_realm = NULL, note_subject = NULL"] {
        server.sandbox.storage.execute("feedback", change).await;
        for arguments in
            [json!({ "id": id, "note": "Yes." }), json!({ "id": id, "clear_note": true })]
        {
            let reply = sender.call("update_feedback", arguments).await;
            assert_contains(reply.tool_error(), "Only its author or an admin");
        }
    }
    let tab = Tab::open(&server, json!({})).await;
    assert!(!tab.page.ok().contains("<textarea"));
    let url = server.url.replace("/mcp", &format!("/inbox/{id}"));
    for (note, status) in [("Yes.", 409), ("", 303)] {
        let request = tab.browser.http.post(&url).bearer_auth(&tab.token);
        let response = request.form(&[("status", "resolved"), ("note", note)]).send().await;
        assert_eq!(response.unwrap().status(), status);
    }
    let item = item(&sender, &id).await;
    assert_eq!([&item["status"], &item["note"]], ["resolved", "No."]);
}
