//! Names and arguments for the items that the tests write.

use serde_json::{Value, json};

pub(super) const NEWS: &str = "node/access_news";
pub(super) const SERIES: &str = "eventseries/default";
pub(super) const KINDS: [&str; 2] = ["announcement", "event"];

/// Returns the fewest arguments that create an item of `kind`.
pub(super) fn minimal(kind: &str, title: &str) -> Value {
    match kind {
        "announcement" => json!({ "title": title, "tags": ["gpu"] }),
        _ => json!({ "title": title, "event_type": "Training", "location": "Online",
            "timezone": "America/New_York", "start": "2037-03-05 14:00", "end": "3pm" }),
    }
}

pub(super) fn with(mut arguments: Value, more: &Value) -> Value {
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments
}

/// Returns a title that no earlier run has used.
pub(super) fn unique(title: &str) -> String {
    format!("{title} {}", std::time::UNIX_EPOCH.elapsed().unwrap().as_micros())
}
