//! What counts as correcting an accepted answer, and how the agent is told of it.

use std::{cmp::Reverse, collections::BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    matching::emoji::{approvals_in, is_approval, is_cross_mark, is_thumbs_down},
    matching::options,
    matching::topic,
    model::question::{Confirmation, Content, Correction, CorrectionKind, Question, Stage},
    model::response::{Response, Source},
    responses::observation::Observation,
    slack::{PostedMessage, Ts},
    workflow::check::truncate,
};

const MAX_TOLD: usize = 10;

#[derive(Serialize, JsonSchema)]
pub(crate) struct CorrectionEntry {
    kind: CorrectionKind,
    /// The new, edited, deleted or crossed message.
    ts: String,
    user: Option<String>,
    pub(crate) text: Option<String>,
}

/// Those that reopened the question, if it stands so.
pub(crate) fn tell(question: &Question) -> Vec<CorrectionEntry> {
    let Stage::Corrected(_, corrections) = &question.progress.stage else { return Vec::new() };
    if corrections.len() > MAX_TOLD {
        tell_by_priority(question, corrections.clone())
    } else {
        tell_of(corrections)
    }
}

/// Changes to what the agent saw go first, then threads, and channel talk last. In each, the newest.
pub(crate) fn tell_by_priority(
    question: &Question,
    mut found: Vec<Correction>,
) -> Vec<CorrectionEntry> {
    found.sort_by_cached_key(|Correction { kind, response }| {
        let is_in_channel =
            response.source == Source::Channel && !question.is_direct(&response.channel);
        let rank = match kind {
            CorrectionKind::Reply if !is_in_channel => 1,
            CorrectionKind::Reply if topic::is_suggested(question, &response.text) => 2,
            CorrectionKind::Reaction => 3,
            CorrectionKind::Reply => 4,
            _ => 0,
        };
        (rank, Reverse(response.ts))
    });
    tell_of(&found)
}

/// What to say of the list `name`, if not all of its `count` entries fit.
pub(crate) fn cut_notice(name: &str, count: usize) -> Option<String> {
    (count > MAX_TOLD).then(|| {
        format!(
            "`{name}` is cut to {MAX_TOLD} of {count}, with thread replies and the newest first."
        )
    })
}

fn tell_of(corrections: &[Correction]) -> Vec<CorrectionEntry> {
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let tell = |Correction { kind, response }: &Correction| CorrectionEntry {
        kind: *kind,
        ts: response.ts.to_string(),
        user: given(response.author.clone()),
        text: given(truncate(&response.text)),
    };
    corrections.iter().take(MAX_TOLD).map(tell).collect()
}

/// Once the question is answered, this also gives what came after the window.
///
/// A reading from before the window may lack a message or have an older text, so it proves nothing.
pub(crate) fn find(
    question: &Question,
    confirmation: &Confirmation,
    observation: &Observation,
) -> Vec<Correction> {
    let Some(notice) = &confirmation.notice else { return Vec::new() };
    let others = observation
        .responses
        .iter()
        .filter(|response| has_a_say(question, confirmation, response))
        .filter_map(|response| {
            let kind = novelty(question, response, confirmation, notice, observation)?;
            Some(Correction { kind, response: response.clone() })
        });
    let marks = marks(question, &confirmation.answer, notice, observation)
        .into_iter()
        .filter(|mark| !question.progress.reported_marks.contains(&mark_key(&mark.response)));
    change_of(&confirmation.answer, notice, observation)
        .into_iter()
        .chain(others)
        .chain(marks)
        .collect()
}

/// The post that `answer` follows has been deleted, by nobody that Slack names.
pub(crate) fn question_deleted(answer: &Response) -> Correction {
    let response = mark(answer, &answer.channel, answer.asked, "");
    Correction { kind: CorrectionKind::QuestionDeleted, response }
}

pub(crate) fn mark_key(mark: &Response) -> String {
    format!("{} {}", mark.key(), mark.author)
}

fn change_of(
    answer: &Response,
    notice: &PostedMessage,
    observation: &Observation,
) -> Option<Correction> {
    let (kind, response) = if observation.is_deleted_since(answer, notice.at) {
        (CorrectionKind::Deletion, Response { text: String::new(), ..answer.clone() })
    } else {
        let now = observation
            .message(&answer.channel, answer.ts, notice.at)
            .filter(|now| now.text != answer.text && answer.message() == answer.ts)?;
        (CorrectionKind::Edit, Response { text: now.text.clone(), edited: true, ..answer.clone() })
    };
    Some(Correction { kind, response })
}

fn has_a_say(question: &Question, confirmation: &Confirmation, response: &Response) -> bool {
    let (options, answer) = (&question.content.options, &confirmation.answer);
    let choice = |response: &Response| options::matched(&response.text, options);
    let is_relevant = match response.source {
        Source::Thread => true,
        Source::Channel => {
            response.author == answer.author
                || question.is_direct(&response.channel)
                || (question.has_ended() && may_concern(question, confirmation, response))
        }
        // To name an option is not to choose it: "anything but REST".
        Source::Button => choice(answer) != Some(&response.text),
        // A cross mark is one of the `marks`.
        Source::Reaction if is_cross_mark(&response.text) => false,
        Source::Reaction => {
            let is_other_vote = response.on == answer.on && response.text != answer.text;
            let is_other_option = choice(response).is_some() && choice(response) != choice(answer);
            let is_objection = is_thumbs_down(&response.text)
                && !(response.on == answer.on && response.text == answer.text);
            is_other_vote || is_other_option || is_objection
        }
    };
    is_relevant
        && response.key() != answer.key()
        && question.may_answer(&response.author)
        && !agrees(question, answer, response)
}

/// Whether `response` is only emoji, which say what the answer says.
fn agrees(question: &Question, answer: &Response, response: &Response) -> bool {
    if is_thumbs_down(&response.text) {
        return response.on.is_some() && response.on == answer.on && is_cross_mark(&answer.text);
    }
    let Content { question: wording, context, options, .. } = &question.content;
    if !is_approval(&response.text) || options::matched(&response.text, options).is_some() {
        return false;
    }
    if !is_approval(&answer.text) {
        // After the option "No", a thumbs-up may be a vote for "Yes".
        return options::matched(&answer.text, options).is_some_and(|it| !topic::objects(it));
    }
    // A question may give two approving emoji different meanings.
    let context = context.as_deref().unwrap_or_default();
    let offered = approvals_in(&format!("{wording} {context} {}", options.join(" ")));
    let chosen = approvals_in(&answer.text);
    offered.is_disjoint(&chosen)
        || approvals_in(&response.text).intersection(&offered).all(|sign| chosen.contains(sign))
}

/// Whether someone else's channel message may be about an answered question.
fn may_concern(question: &Question, confirmation: &Confirmation, response: &Response) -> bool {
    let end = confirmation.notice.as_ref().map(|notice| notice.ts.plus_millis(confirmation.window));
    // Without options no wording can be ruled out, and people reply where the answer was given.
    let any_may =
        question.content.options.is_empty() || confirmation.answer.source == Source::Channel;
    (any_may && end.is_some_and(|end| response.ts > end))
        || topic::is_suggested(question, &response.text)
}

/// How it differs from what the agent had seen.
fn novelty(
    question: &Question,
    response: &Response,
    confirmation: &Confirmation,
    notice: &PostedMessage,
    observation: &Observation,
) -> Option<CorrectionKind> {
    if let Some(wording) = confirmation.seen.get(&response.key()) {
        let is_current = observation.message(&response.channel, response.ts, notice.at).is_some();
        return (is_current && *wording != response.text_digest()).then_some(CorrectionKind::Edit);
    }
    if response.source == Source::Reaction {
        return Some(CorrectionKind::Reaction);
    }
    // What the agent had not seen may have come after a reaction, whose time is not known.
    let start = if confirmation.answer.on.is_some() {
        confirmation.answer.message()
    } else {
        confirmation.answer.ts
    };
    let in_time = question.has_ended() || response.ts <= notice.ts.plus_millis(confirmation.window);
    (response.ts > start && in_time).then_some(CorrectionKind::Reply)
}

/// What stays in Slack once it is there, and so must count only once.
fn marks(
    question: &Question,
    answer: &Response,
    notice: &PostedMessage,
    observation: &Observation,
) -> Vec<Correction> {
    let posts = question.progress.posts.iter().map(|post| &post.message);
    let mut crossable: BTreeSet<_> =
        posts.chain([notice]).map(|posted| (&posted.channel, posted.ts)).collect();
    let answered_on = (&answer.channel, answer.message());
    if answer.on.is_some() && is_cross_mark(&answer.text) {
        // There a cross mark is the answer.
        crossable.remove(&answered_on);
    } else {
        crossable.insert(answered_on);
    }
    let mut found = Vec::new();
    for (channel, ts) in crossable {
        let crosses = observation
            .message(channel, ts, notice.at)
            .into_iter()
            .flat_map(|message| &message.reactions)
            .filter(|reaction| {
                is_cross_mark(&reaction.emoji) && question.may_answer(&reaction.user)
            });
        found.extend(crosses.map(|cross| Correction {
            kind: CorrectionKind::CrossMark,
            response: mark(answer, channel, ts, &cross.user),
        }));
    }
    let post = question.post_before(&answer.channel, answer.asked);
    if post.is_some_and(|post| observation.is_post_deleted(&post.message)) {
        found.push(question_deleted(answer));
    }
    found
}

fn mark(answer: &Response, channel: &str, ts: Ts, author: &str) -> Response {
    let (channel, author) = (channel.to_owned(), author.to_owned());
    Response { channel, ts, author, text: String::new(), on: None, edited: false, ..answer.clone() }
}
