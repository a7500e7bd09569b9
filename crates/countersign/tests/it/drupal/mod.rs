//! The Drupal server through the gateway.
//!
//! The scenarios run on a fake, or by `just test-drupal` on a real site. So they assume nothing of
//! what the site holds already, besides its users, tags and groups.

mod scenarios {
    mod access;
    mod announcements;
    mod bodies;
    mod events;
    mod faults;
    mod series;
    mod volume;
}
mod set_up;
mod staff;

use serde_json::{Value, json};
use testkit::{
    Client, Era, Reply, Sandbox, Stack,
    drupal::{self, FakeDrupal, Relay},
};

use crate::PROGRAM;

struct Newsroom {
    stack: Stack,
    relay: Relay,
    /// `None` on a real site.
    fake: Option<FakeDrupal>,
    url: String,
    alice: Author,
}

struct Author(Client);

fn real(setting: &str) -> String {
    std::env::var(setting).unwrap_or_else(|_| panic!("a real site needs `{setting}`"))
}

impl Newsroom {
    async fn open(settings: &[(&str, &str)]) -> Self {
        match std::env::var("TEST_DRUPAL_URL") {
            Ok(url) => Self::at(url, &real("TEST_DRUPAL_KEY"), None, settings).await,
            Err(_) => Self::faked(settings).await,
        }
    }

    async fn faked(settings: &[(&str, &str)]) -> Self {
        let fake = FakeDrupal::start().await;
        Self::at(fake.url(), drupal::KEY, Some(fake), settings).await
    }

    async fn at(
        url: String,
        key: &str,
        fake: Option<FakeDrupal>,
        settings: &[(&str, &str)],
    ) -> Self {
        let relay = Relay::start(url.clone()).await;
        let own = [("DRUPAL_BASE_URL", &*relay.url()), ("DRUPAL_SERVICE_ACCOUNT_KEY", key)];
        let stack = Stack::start(PROGRAM, Sandbox::new(&[&own, settings].concat()), "").await;
        let alice = Author(stack.client(Era::Modern, "--sub alice@example.org").await);
        Self { stack, relay, fake, url, alice }
    }

    async fn author(&self, name: &str) -> Author {
        Author(self.stack.client(Era::Legacy, &format!("--sub {name}@example.org")).await)
    }

    /// Changes an item's state as staff do. `kind` is such as `node/access_news`.
    async fn moderate(&self, kind: &str, uuid: &Value, attributes: Value) {
        let staff =
            self.fake.as_ref().map_or_else(|| real("TEST_DRUPAL_STAFF"), |_| drupal::STAFF.into());
        let (name, password) = staff.split_once(':').unwrap();
        let data = json!({ "type": kind.replace('/', "--"), "id": uuid, "attributes": attributes });
        let request = self.alice.0.http.patch(format!(
            "{}/jsonapi/{kind}/{}",
            self.url,
            uuid.as_str().unwrap()
        ));
        let request = request
            .basic_auth(name, Some(password))
            .header("content-type", "application/vnd.api+json");
        let reply = Reply::of(request.body(json!({ "data": data }).to_string())).await;
        assert_eq!(reply.status, 200, "{reply:?}");
    }

    async fn publish(&self, kind: &str, uuid: &Value) {
        self.moderate(kind, uuid, json!({ "moderation_state": "published" })).await;
    }

    /// What a visitor gets.
    async fn public(&self, uuid: &Value) -> Reply {
        Reply::of(self.alice.0.http.get(format!(
            "{}/jsonapi/{NEWS}/{}",
            self.url,
            uuid.as_str().unwrap()
        )))
        .await
    }

    fn set_maintenance(&self, is_on: bool) {
        if let Some(fake) = &self.fake {
            fake.site().in_maintenance = is_on;
        } else {
            let script = format!("{} {}", real("TEST_DRUPAL_MAINTENANCE"), u8::from(is_on));
            assert!(
                std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success()
            );
        }
    }
}

impl Author {
    async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.0.call(&format!("drupal_{tool}"), arguments).await
    }

    /// Previews, and gives the arguments that would confirm.
    async fn agree(&self, tool: &str, mut arguments: Value) -> Value {
        let preview = self.call(tool, arguments.clone()).await.structured();
        assert_eq!(preview["status"], "preview");
        arguments["confirmation"] = preview["confirmation"].clone();
        arguments
    }

    async fn write(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, self.agree(tool, arguments).await).await.structured()
    }

    /// A new draft of `kind`, `announcement` or `event`, and its uuid.
    async fn draft(&self, kind: &str, title: &str) -> Value {
        self.write(&format!("create_{kind}"), minimal(kind, title)).await["uuid"].clone()
    }

    /// An item's fields, as an object.
    async fn fields(&self, kind: &str, uuid: &Value) -> Value {
        let item = self.call(&format!("get_{kind}"), json!({ "uuid": uuid })).await.structured();
        let fields = item["fields"].as_array().unwrap().iter();
        fields.map(|entry| (entry["field"].as_str().unwrap(), entry["value"].clone())).collect()
    }

    /// Through every page.
    async fn titles(&self, kind: &str, mut arguments: Value) -> Vec<String> {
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

    async fn count(&self, kind: &str, title: &str) -> usize {
        self.titles(kind, json!({})).await.iter().filter(|listed| *listed == title).count()
    }
}

/// Whether a failed call says that its write may have happened.
fn is_unknown(reply: &Reply) -> bool {
    reply.tool_error();
    reply.message["result"]["_meta"]["countersign/outcome"] == "unknown"
}

const NEWS: &str = "node/access_news";
const SERIES: &str = "eventseries/default";
const KINDS: [&str; 2] = ["announcement", "event"];

fn minimal(kind: &str, title: &str) -> Value {
    match kind {
        "announcement" => json!({ "title": title, "tags": ["gpu"] }),
        _ => json!({ "title": title, "event_type": "Training", "location": "Online",
            "timezone": "America/New_York", "start": "2037-03-05 14:00", "end": "3pm" }),
    }
}

fn with(mut arguments: Value, more: &Value) -> Value {
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments
}

/// A title that no earlier run has used.
fn unique(title: &str) -> String {
    format!("{title} {}", std::time::UNIX_EPOCH.elapsed().unwrap().as_micros())
}
