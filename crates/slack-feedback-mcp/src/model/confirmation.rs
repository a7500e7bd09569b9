//! An accepted answer, and the corrections that can undo it.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::Timestamp;

use super::response::Response;
use crate::{
    json,
    slack::{PostedMessage, Ts},
};

/// An answer that the agent has accepted, and the window in which people can correct it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Confirmation {
    pub(crate) id: String,
    /// The answer, as the agent saw it.
    pub(crate) answer: Response,
    pub(crate) interpretation: String,
    pub(crate) confidence: Option<Confidence>,
    /// The [`Response::text_digest`] of each response that the agent had seen, by [`Response::key`].
    #[serde(default)]
    pub(crate) seen: BTreeMap<String, String>,
    /// Where reads of the channel start: at the answer, or at an earlier message that its author may edit.
    #[serde(default, rename = "reach")]
    pub(crate) read_from: Ts,
    /// The length of the correction window.
    #[serde(rename = "length", with = "json::millis")]
    pub(crate) window: Duration,
    /// Our note in the thread. The window opens when it is posted.
    pub(crate) notice: Option<PostedMessage>,
    /// Whether a result has told the agent that it was corrected.
    #[serde(default, rename = "told")]
    pub(crate) is_reported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Confidence {
    High,
    Medium,
    Low,
}

/// Something that undoes a confirmation or, once the question has ended, is a later reply.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Correction {
    pub(crate) kind: CorrectionKind,
    pub(crate) response: Response,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CorrectionKind {
    Reply,
    Edit,
    Deletion,
    CrossMark,
    Reaction,
    QuestionDeleted,
}

impl Confirmation {
    /// Returns when the correction window ends, or `None` if it has not opened.
    pub(crate) fn ends_at(&self) -> Option<Timestamp> {
        Some(self.notice.as_ref()?.at + self.window)
    }
}
