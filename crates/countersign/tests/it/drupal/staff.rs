//! What staff and visitors do in Drupal's own forms, which JSON:API does not offer.

use serde_json::{Value, json};
use testkit::drupal::Act;

use super::{Newsroom, real};

impl Newsroom {
    pub(super) fn publish_latest(&self, uuid: &Value) {
        match &self.fake {
            Some(fake) => fake.site().publish_latest(uuid.as_str().unwrap()),
            None => drop(on_site("publish", uuid, &Value::Null)),
        }
    }

    pub(super) fn act_on(&self, uuid: &Value, place: usize, act: Act) {
        match &self.fake {
            Some(fake) => fake.site().act_on(uuid.as_str().unwrap(), place, act),
            None => drop(on_site(&format!("{act:?}").to_lowercase(), uuid, &place.into())),
        }
    }

    /// Each as `[start in UTC, registrations, edited, published]`.
    pub(super) fn instances(&self, uuid: &Value) -> Value {
        match &self.fake {
            Some(fake) => fake.site().instances(uuid.as_str().unwrap()),
            None => on_site("instances", uuid, &Value::Null),
        }
    }

    pub(super) fn set_body(&self, uuid: &Value, body: Value) {
        match &self.fake {
            Some(fake) => fake.site().set_body(uuid.as_str().unwrap(), body),
            None => drop(on_site("set_body", uuid, &body)),
        }
    }

    /// The text and the format of the latest revision's body.
    pub(super) fn body(&self, uuid: &Value) -> Value {
        let body = match &self.fake {
            Some(fake) => fake.site().body(uuid.as_str().unwrap()),
            None => on_site("body", uuid, &Value::Null),
        };
        json!({ "value": body["value"], "format": body["format"] })
    }
}

fn on_site(action: &str, uuid: &Value, argument: &Value) -> Value {
    let script = crate::workspace_file("crates/countersign/tests/it/drupal/staff.php");
    let output = std::process::Command::new("sh")
        .args(["-c", &format!("{} \"$0\"", real("TEST_DRUPAL_SCRIPT"))])
        .arg(script)
        .env("STAFF_TASK", json!([action, uuid, argument]).to_string())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}
