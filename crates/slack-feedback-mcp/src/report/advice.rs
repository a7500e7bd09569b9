//! The prose in results: what was omitted and why, and what to do next.

use super::{corrections::truncation_notice, selection::Selection};
use crate::{
    model::{Question, Stage},
    responses::Observation,
};

/// Returns the start of a warning about the question's later replies, if it has any.
pub(crate) fn later_reply_warning(question: &Question) -> Option<String> {
    match question.progress.later_replies {
        0 => None,
        1 => Some("There is a later reply".to_owned()),
        count => Some(format!("There are {count} later replies")),
    }
}

/// Composes the `message` of a check's report.
pub(super) fn message(
    question: &Question,
    observation: &Observation,
    selection: &Selection,
) -> String {
    let mut sentences = Vec::new();
    sentences.extend(observation.read_error.as_ref().map(ToString::to_string));
    sentences.extend(later_reply_warning(question).map(|warning| {
        format!("{warning}, which may overturn the outcome: see `later_replies` before you act.")
    }));
    sentences.push(next_step(question, selection));
    sentences.extend(match &question.progress.stage {
        Stage::Corrected(_, all) => truncation_notice("corrections", all.len()),
        _ => truncation_notice("later_replies", question.progress.later_replies),
    });
    if observation.is_truncated {
        let notice = "The reading of the channel was cut: some older messages since the question were not read.";
        sentences.push(notice.to_owned());
    }
    let omitted = &selection.omitted;
    for (count, why) in [
        (omitted.not_allowed, "from people who may not answer"),
        (omitted.before_window, "that you have seen, in the channel before `channel_window`"),
        (omitted.no_room_seen, "that you have seen, and that did not fit"),
        (omitted.no_room_unseen, "that did not fit, so the lists are cut. Check again for them"),
    ] {
        if count > 0 {
            sentences.push(format!("Left out: {count} {why}."));
        }
    }
    sentences.join(" ")
}

fn next_step(question: &Question, selection: &Selection) -> String {
    match &question.progress.stage {
        Stage::Open if selection.question_deleted => {
            "Someone deleted the question. Use mark_no_response, to ask again or close it."
                .to_owned()
        }
        Stage::Confirming(confirmation) => {
            format!("Call confirm_response with {} again, for the outcome.", confirmation.answer.ts)
        }
        Stage::Corrected(confirmation, _) => format!(
            "Your confirmation of {} was corrected: see `corrections`. Judge the responses anew.",
            confirmation.answer.ts
        ),
        Stage::Answered(confirmation) => format!("It is answered: {}", confirmation.interpretation),
        Stage::Closed { .. } => "It was closed without an answer.".to_owned(),
        Stage::Open if selection.listed.is_empty() && selection.omitted.before_window > 0 => {
            "Nothing new since your last check. Keep working, and check again.".to_owned()
        }
        Stage::Open if selection.listed.is_empty() => {
            "No response so far. Keep working, and check again.".to_owned()
        }
        Stage::Open => {
            "Judge these, and pass an answer to confirm_response before you act on it.".to_owned()
        }
    }
}
