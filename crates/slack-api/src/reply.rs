//! Reading the JSON that Slack sends.

use serde_json::Value;

use crate::SlackError;

/// Parses `json`, or returns null if it is not JSON.
///
/// Lone surrogates are replaced. Slack sends one when it cuts a text in the middle of an emoji, and
/// that would otherwise fail the whole page.
pub(crate) fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json)
        .or_else(|_| {
            serde_json::from_str(&wire::replace_lone_surrogates(&String::from_utf8_lossy(json)))
        })
        .unwrap_or_default()
}

/// Returns the text at the JSON pointer `path`, which must be there and not be empty.
pub fn text_at(reply: &Value, path: &str) -> Result<String, SlackError> {
    let text = reply.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    text.map(str::to_owned)
        .ok_or_else(|| SlackError::ReadFailed(format!("its reply has no `{path}`")))
}

/// Returns the entries of the array `name`, or none if there is no such array.
pub fn list<'a>(json: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    json.get(name).and_then(Value::as_array).into_iter().flatten()
}

/// Returns the cursor of the page after `page`, if there is one.
pub fn next_cursor(page: &Value) -> Option<String> {
    page.pointer("/response_metadata/next_cursor")?
        .as_str()
        .filter(|cursor| !cursor.is_empty())
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_an_emoji_costs_only_itself() {
        let parsed = super::parse(br#"["\ud83d", "\ud83d\ude00", "\\ud83d", "\ude00\n"]"#);
        assert_eq!(parsed, serde_json::json!(["\u{fffd}", "😀", "\\ud83d", "\u{fffd}\n"]));
    }
}
