//! Responses that come after a question has ended. They never reopen it, but they are reported, so that
//! nobody takes the outcome for unopposed.

use std::time::Duration;

use super::{corrections, observation::Observation};
use crate::{
    matching::topic,
    model::{Correction, CorrectionKind, Question, Response, Source, Stage},
};

/// For how long after the end a channel's messages count. Thread replies always do.
pub(super) const LATER_REPLY_PERIOD: Duration = Duration::from_mins(15);

/// Returns what would have corrected the answer in its window, or kept the question from being closed.
pub(crate) fn find(question: &Question, observation: &Observation) -> Vec<Correction> {
    let mut found = match &question.progress.stage {
        Stage::Answered(confirmation) => corrections::find(question, confirmation, observation),
        Stage::Closed { .. } => after_closing(question, observation),
        _ => Vec::new(),
    };
    found.retain(|Correction { kind, response }| match kind {
        CorrectionKind::QuestionDeleted => false,
        CorrectionKind::Reply => !is_unrelated(question, observation, response),
        _ => true,
    });
    found
}

fn after_closing(question: &Question, observation: &Observation) -> Vec<Correction> {
    let closed_at = question.ended_at();
    let is_after_closing = |time| closed_at.is_some_and(|closed_at| time > closed_at);
    let is_later = |response: &&Response| {
        question.may_answer(&response.author)
            && observation.shown_at(response).is_none_or(is_after_closing)
            && !question.progress.warned_of.contains(&response.version())
    };
    let as_correction = |response: &Response| Correction {
        kind: if response.reacted_to.is_some() {
            CorrectionKind::Reaction
        } else {
            CorrectionKind::Reply
        },
        response: response.clone(),
    };
    observation.responses.iter().filter(is_later).map(as_correction).collect()
}

/// Whether `response` is a channel message that belongs to a later question, or came long after the end.
fn is_unrelated(question: &Question, observation: &Observation, response: &Response) -> bool {
    if response.source != Source::Channel || question.is_direct(&response.channel) {
        return false;
    }
    let post = question.post_before(&response.channel, response.ts);
    let limit = post
        .zip(question.ended_at())
        .map(|(post, end)| post.message.slack_time(end + LATER_REPLY_PERIOD));
    (observation.follows_other_question(response) && !topic::names_topic(question, &response.text))
        || limit.is_none_or(|limit| response.ts > limit)
}
