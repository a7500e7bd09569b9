//! An introduction, as one of its two people sees it.

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) const MAX_NOTE_CHARS: usize = 500;
pub(crate) const MAX_CONTACT_CHARS: usize = 200;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Introduction {
    pub(crate) id: String,
    pub(crate) direction: Direction,
    /// One that was sent stays `waiting` unless it is accepted.
    pub(crate) state: State,
    /// The other person's.
    pub(crate) name: Option<String>,
    pub(crate) subject: String,
    /// Their intent that matched.
    pub(crate) about: String,
    /// From whoever asked.
    pub(crate) note: String,
    /// Theirs, once it is accepted.
    pub(crate) contact: Option<String>,
    pub(crate) created_at: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Sent,
    Received,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema, strum::AsRefStr, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum State {
    Waiting,
    Accepted,
    Declined,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct IntroductionList {
    /// Those that wait for the person's answer, and then the newest.
    pub(crate) introductions: Vec<Introduction>,
    pub(crate) next_page: Option<u16>,
}

/// Someone whom the person has dismissed, or brought back.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dismissal {
    pub(crate) name: Option<String>,
    pub(crate) subject: String,
    pub(crate) is_dismissed: bool,
}
