//! Corrections and later replies, as results list them.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::text::truncate;
use crate::{
    matching::topic,
    model::{Correction, CorrectionKind, Question, Source, Stage},
};

const MAX_ENTRIES: usize = 10;

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct CorrectionEntry {
    kind: CorrectionKind,
    /// The new, edited, deleted or crossed message.
    ts: String,
    user: Option<String>,
    pub(super) text: Option<String>,
}

/// Lists the corrections that reopened the question, if it is in that stage.
pub(crate) fn list(question: &Question) -> Vec<CorrectionEntry> {
    let Stage::Corrected(_, corrections) = &question.progress.stage else { return Vec::new() };
    if corrections.len() > MAX_ENTRIES {
        list_by_priority(question, corrections.clone())
    } else {
        entries(corrections)
    }
}

/// Lists the most important of `found`: changes to what the agent saw first, then thread replies, and
/// channel messages last. Within each group, the newest is first.
pub(super) fn list_by_priority(
    question: &Question,
    mut found: Vec<Correction>,
) -> Vec<CorrectionEntry> {
    found.sort_by_cached_key(|Correction { kind, response }| {
        let is_in_channel =
            response.source == Source::Channel && !question.is_direct(&response.channel);
        let rank = match kind {
            CorrectionKind::Reply if !is_in_channel => 1,
            CorrectionKind::Reply if topic::may_be_related(question, &response.text) => 2,
            CorrectionKind::Reaction => 3,
            CorrectionKind::Reply => 4,
            _ => 0,
        };
        (rank, Reverse(response.ts))
    });
    entries(&found)
}

/// Returns a notice for the list `name`, if not all of its `count` entries fit.
pub(crate) fn truncation_notice(name: &str, count: usize) -> Option<String> {
    (count > MAX_ENTRIES).then(|| {
        format!(
            "`{name}` is cut to {MAX_ENTRIES} of {count}, with thread replies and the newest first."
        )
    })
}

fn entries(corrections: &[Correction]) -> Vec<CorrectionEntry> {
    let non_empty = |text: String| Some(text).filter(|text| !text.is_empty());
    let entry = |Correction { kind, response }: &Correction| CorrectionEntry {
        kind: *kind,
        ts: response.ts.to_string(),
        user: non_empty(response.author.clone()),
        text: non_empty(truncate(&response.text)),
    };
    corrections.iter().take(MAX_ENTRIES).map(entry).collect()
}
