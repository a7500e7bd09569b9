//! A message, reduced to what we use.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Subtypes that a person's own message can have.
const HUMAN_SUBTYPES: [&str; 3] = ["thread_broadcast", "file_share", "me_message"];

/// A message's id within its channel, which is also its time by Slack's clock, in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Ts(i64);

impl Ts {
    pub(crate) fn plus_millis(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis.saturating_mul(1000)).max(0))
    }

    /// Later than any message when our clock shows `now`, however far Slack's is from it.
    ///
    /// Every reading sends a `latest`, since `oldest` alone may page from the oldest message on.
    pub(super) fn beyond(now: i64) -> Self {
        Self::default().plus_millis(now + 86_400_000)
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) fn seconds_since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0).max(0) / 1_000_000
    }
}

impl FromStr for Ts {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (seconds, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        // A timestamp that has been through a float has lost its last zeros.
        let digits = format!("{seconds}{fraction:0<6}");
        let is_plain = !seconds.is_empty()
            && fraction.len() <= 6
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits
            .parse()
            .ok()
            .filter(|_| is_plain)
            .map(Self)
            .ok_or("a Slack timestamp, such as `1503435956.000247`")
    }
}

impl fmt::Display for Ts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}

impl TryFrom<String> for Ts {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Ts> for String {
    fn from(ts: Ts) -> Self {
        ts.to_string()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    pub(crate) ts: Ts,
    /// The parent, if this is a reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply_to: Option<Ts>,
    /// Missing for bots and notices, whose text is not kept either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) author: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) edited: bool,
    /// Changes when a reply to it is added or removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replies: Option<(u64, Option<Ts>)>,
    /// All but our own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reactions: Vec<Reaction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reaction {
    pub(crate) user: String,
    /// As in a text, and without a skin tone: `:+1:`.
    pub(crate) emoji: String,
}

impl Message {
    /// Only a missing `ts` loses the message, and nothing loses its page. `own_user` is our bot's.
    pub(super) fn read(json: &Value, own_user: &str) -> Option<Self> {
        let text = |name| json.get(name).and_then(Value::as_str);
        let time = |name| text(name)?.parse::<Ts>().ok();
        let ts = time("ts").filter(|_| text("subtype") != Some("tombstone"))?;
        let is_human = text("bot_id").is_none()
            && text("subtype").is_none_or(|subtype| HUMAN_SUBTYPES.contains(&subtype));
        let author =
            text("user").filter(|&user| is_human && user != own_user && user != "USLACKBOT");

        let files = list(json, "files").map(|file| {
            format!("[file: {}]", file.get("name").and_then(Value::as_str).unwrap_or("unnamed"))
        });
        let words =
            text("text").filter(|words| !words.is_empty()).map(unescape).into_iter().chain(files);
        let reactions = list(json, "reactions").flat_map(read_reactions);
        Some(Self {
            ts,
            reply_to: time("thread_ts").filter(|&parent| parent != ts),
            text: author.map(|_| words.collect::<Vec<_>>().join("\n")).unwrap_or_default(),
            author: author.map(str::to_owned),
            edited: json.get("edited").is_some_and(Value::is_object),
            replies: json
                .get("reply_count")
                .and_then(Value::as_u64)
                .filter(|&count| count > 0)
                .map(|count| (count, time("latest_reply"))),
            reactions: reactions.filter(|reaction| reaction.user != own_user).collect(),
        })
    }
}

/// An entry of a message's `reactions`, as one reaction for each person.
fn read_reactions(json: &Value) -> impl Iterator<Item = Reaction> {
    let name = json.get("name").and_then(Value::as_str).and_then(|name| name.split("::").next());
    list(json, "users").filter_map(move |user| {
        Some(Reaction { user: user.as_str()?.to_owned(), emoji: format!(":{}:", name?) })
    })
}

pub(super) fn list<'a>(json: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    json.get(name).and_then(Value::as_array).into_iter().flatten()
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[cfg(test)]
mod tests {
    use super::Ts;

    #[test]
    fn a_timestamp_keeps_every_digit_and_orders_as_a_number() {
        let read = |text: &str| text.parse::<Ts>().ok();
        assert_eq!(read("1503435956.000247").unwrap().to_string(), "1503435956.000247");
        assert_eq!(read(" 1503435956.0002").unwrap().to_string(), "1503435956.000200");
        assert!(read("999999999.999999") < read("1000000000.000000"));
        for bad in ["", ".5", "-1.0", "1.1234567", "1e9", "99999999999999999999.0", "１.0"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
