//! Reading the JSON that Slack sends.

use serde_json::Value;

use super::error::SlackError;

/// Parses `json`, or returns null if it is not JSON.
///
/// Lone surrogates are replaced. Slack sends one when it cuts a text in the middle of an emoji, and
/// that would otherwise fail the whole page.
pub(super) fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(json))))
        .unwrap_or_default()
}

fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::new(), json);
    while let Some((before, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        let (length, keep) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, true),
            (Some(0xd800..0xe000), _) => (6, false),
            _ => (2, true),
        };
        let (sequence, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        repaired.extend([before, if keep { sequence } else { "\u{fffd}" }]);
        rest = after;
    }
    repaired + rest
}

/// Returns the text at the JSON pointer `path`, which must be there and not be empty.
pub(super) fn text_at(reply: &Value, path: &str) -> Result<String, SlackError> {
    let text = reply.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    text.map(str::to_owned)
        .ok_or_else(|| SlackError::ReadFailed(format!("its reply has no `{path}`")))
}

/// Returns the entries of the array `name`, or none if there is no such array.
pub(super) fn list<'a>(json: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    json.get(name).and_then(Value::as_array).into_iter().flatten()
}

/// Returns the cursor of the page after `page`, if there is one.
pub(super) fn next_cursor(page: &Value) -> Option<String> {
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
