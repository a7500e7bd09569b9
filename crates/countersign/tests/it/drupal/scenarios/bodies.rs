//! Bodies, on a site whose `basic_html` is the stock one.

use serde_json::json;
use testkit::assert_contains;

use crate::drupal::{KINDS, TestApp, minimal, with};

const RICH: &str = r#"<p class="lead">Hi</p><table><tr><td>a</td></tr></table><iframe src="https://video.example/1"></iframe>"#;

#[tokio::test]
async fn a_body_that_staff_wrote_changes_only_when_it_is_given() {
    let app = TestApp::start(&[]).await;
    let rich = json!({ "value": RICH, "format": "full_html" });
    for kind in KINDS {
        let (uuid, update) = (&app.alice.draft(kind, "Rich").await, format!("update_{kind}"));
        app.set_body(uuid, rich.clone());
        let summary = json!({ "uuid": uuid, "summary": "Short" });
        if kind == "announcement" {
            assert_contains(app.alice.call(&update, summary).await.tool_error(), "`full_html`");
        } else {
            app.alice.write(&update, summary).await;
        }
        app.alice.write(&update, json!({ "uuid": uuid, "title": "Titled" })).await;
        app.alice.write(&update, json!({ "uuid": uuid, "title": "Echoed", "body": RICH })).await;
        assert_eq!(app.body(uuid), rich);

        let preview = app.alice.call(&update, json!({ "uuid": uuid, "body": "New" })).await;
        for named in ["`full_html` to `basic_html`", "`<iframe>`", "`class` of `<p>`", "`<table>`"]
        {
            assert_contains(preview.structured()["warnings"].to_string(), named);
        }
    }
}

#[tokio::test]
async fn a_summary_gives_no_format_to_a_body_without_one() {
    let app = TestApp::start(&[]).await;
    let uuid = &app.alice.draft("announcement", "Plain").await;
    let plain = json!({ "value": "a <b> c", "format": null });
    app.set_body(uuid, plain.clone());
    app.alice.write("update_announcement", json!({ "uuid": uuid, "summary": "Short" })).await;
    assert_eq!(app.body(uuid), plain);
}

#[tokio::test]
async fn a_shortened_body_cannot_be_sent_back() {
    let app = TestApp::start(&[]).await;
    let long = with(minimal("announcement", "Long"), &json!({ "body": "word ".repeat(3000) }));
    let uuid = &app.alice.write("create_announcement", long).await["uuid"];
    let edit =
        json!({ "uuid": uuid, "body": app.alice.fields("announcement", uuid).await["body"] });
    assert_contains(app.alice.call("update_announcement", edit).await.tool_error(), "shortened");
}

#[tokio::test]
async fn the_preview_has_no_table_where_the_site_shows_none() {
    let app = TestApp::start(&[]).await;
    for kind in KINDS {
        let table = json!({ "body": "|Queue|Limit|\n|-|-|\n|gpu|48h|" });
        let (create, arguments) = (format!("create_{kind}"), with(minimal(kind, "Limits"), &table));
        let preview = app.alice.call(&create, arguments.clone()).await.structured();
        assert_eq!(preview["changes"][1]["to"], "<p>Queue | Limit</p>\n<p>gpu | 48h</p>");
        assert_contains(preview["warnings"].to_string(), "`basic_html` or for safety: `<table>`");
        let saved = app.alice.write(&create, arguments).await;
        assert_eq!(app.body(&saved["uuid"])["value"], preview["changes"][1]["to"]);
    }
}

#[tokio::test]
async fn a_body_that_is_only_a_remote_image_is_refused_for_that_image() {
    let app = TestApp::start(&[]).await;
    let image = json!({ "body": "![Floor plan](https://cdn.example/plan.png)" });
    let reply =
        app.alice.call("create_announcement", with(minimal("announcement", "Plan"), &image));
    assert_contains(reply.await.tool_error(), "after taking out `<img>`");
}
