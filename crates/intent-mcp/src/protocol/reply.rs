//! Reading Index Network's JSON replies.

use serde_json::Value;

use super::client::Effect;
use crate::{
    error::Result,
    intent::{Intent, ONLY_YOU},
};

/// Iterates over the array `name` in `json`. A missing one is empty.
pub(super) fn list<'a>(json: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    json.get(name).and_then(Value::as_array).into_iter().flatten()
}

/// Reads a reply's `intent`, which must be there.
pub(super) fn intent_in(reply: &Value, effect: Effect, archived: Option<bool>) -> Result<Intent> {
    let intent = reply.get("intent").and_then(|json| read_intent(json, archived));
    intent.ok_or_else(|| effect.failure("Index Network's answer holds no intent."))
}

/// Reads an intent. `archived`, if given, overrides what `json` says.
pub(super) fn read_intent(json: &Value, archived: Option<bool>) -> Option<Intent> {
    let text = |name| json.get(name).and_then(Value::as_str).map(str::to_owned);
    let (payload, is_incognito) = (text("payload")?, json.get("isIncognito") == Some(&true.into()));
    let is_archived = archived.unwrap_or(text("archivedAt").is_some());
    Some(Intent {
        id: text("id")?,
        summary: text("summary").filter(|summary| *summary != payload),
        payload,
        stance: None,
        is_stance_given: false,
        counterpart: None,
        confidence: None,
        is_incognito,
        is_archived,
        visible_to: if is_incognito || is_archived {
            ONLY_YOU
        } else {
            "people in your Index Network communities"
        }
        .into(),
        created_at: text("createdAt"),
    })
}
