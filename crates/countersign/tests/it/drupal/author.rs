//! A signed-in person who uses the Drupal tools.

use serde_json::{Value, json};
use testkit::{Client, Reply};

use super::content::minimal;

pub(super) struct Author(pub(super) Client);

impl Author {
    pub(super) async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.0.call(&format!("drupal_{tool}"), arguments).await
    }

    /// Previews a write, and returns the arguments that would confirm it.
    pub(super) async fn preview(&self, tool: &str, mut arguments: Value) -> Value {
        let preview = self.call(tool, arguments.clone()).await.structured();
        assert_eq!(preview["status"], "preview");
        arguments["confirmation"] = preview["confirmation"].clone();
        arguments
    }

    /// Previews and confirms a write, and returns its outcome.
    pub(super) async fn write(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, self.preview(tool, arguments).await).await.structured()
    }

    /// Creates a draft `announcement` or `event`, and returns its uuid.
    pub(super) async fn draft(&self, kind: &str, title: &str) -> Value {
        self.write(&format!("create_{kind}"), minimal(kind, title)).await["uuid"].clone()
    }

    /// Returns an item's fields, as an object.
    pub(super) async fn fields(&self, kind: &str, uuid: &Value) -> Value {
        let item = self.call(&format!("get_{kind}"), json!({ "uuid": uuid })).await.structured();
        let fields = item["fields"].as_array().unwrap().iter();
        fields.map(|entry| (entry["field"].as_str().unwrap(), entry["value"].clone())).collect()
    }

    /// Returns the titles on every page of the author's list.
    pub(super) async fn titles(&self, kind: &str, mut arguments: Value) -> Vec<String> {
        let mut titles = Vec::new();
        loop {
            let page = self.call(&format!("get_my_{kind}s"), arguments.clone()).await.structured();
            titles.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|item| item["title"].as_str().unwrap().to_owned()),
            );
            match page.get("next_cursor") {
                Some(cursor) => arguments["cursor"] = cursor.clone(),
                None => return titles,
            }
        }
    }

    pub(super) async fn count(&self, kind: &str, title: &str) -> usize {
        self.titles(kind, json!({})).await.iter().filter(|listed| *listed == title).count()
    }
}

/// Returns true if a failed call says that its write may have happened.
pub(super) fn is_outcome_unknown(reply: &Reply) -> bool {
    reply.tool_error();
    reply.message["result"]["_meta"]["countersign/outcome"] == "unknown"
}
