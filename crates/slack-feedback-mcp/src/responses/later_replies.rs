//! What people say after a question has ended. It stays ended, but nobody may take it for unopposed.

use std::time::Duration;

use identity::Caller;
use store::Sql;

use crate::{
    desk::{Desk, Error},
    matching::topic,
    model::question::{Correction, CorrectionKind, Question, Stage},
    model::response::{Response, Source},
    responses::corrections,
    responses::fetch::FetchOptions,
    responses::observation::Observation,
};

/// For how long after the end a channel's messages count, in milliseconds. Threads always do.
pub(crate) const LATER_REPLY_PERIOD: i64 = 900_000;
/// How many ended questions a list reads from Slack, and how long it waits for them.
const READ_FOR_LIST: i64 = 3;
const LIST_PATIENCE: Duration = Duration::from_secs(5);

/// What would have corrected the answer in its window, or kept the question from being closed.
pub(crate) fn find(question: &Question, observation: &Observation) -> Vec<Correction> {
    let mut found = match &question.progress.stage {
        Stage::Answered(confirmation) => corrections::find(question, confirmation, observation),
        Stage::Closed { .. } => after_closing(question, observation),
        _ => Vec::new(),
    };
    found.retain(|Correction { kind, response }| match kind {
        CorrectionKind::QuestionDeleted => false,
        CorrectionKind::Reply => !is_other_talk(question, observation, response),
        _ => true,
    });
    found
}

/// The warning for the agent, if there is cause for one.
pub(crate) fn warning(question: &Question) -> Option<String> {
    match question.progress.later_replies {
        0 => None,
        1 => Some("There is a later reply".to_owned()),
        count => Some(format!("There are {count} later replies")),
    }
}

fn after_closing(question: &Question, observation: &Observation) -> Vec<Correction> {
    let closed_at = question.ended_at().unwrap_or(i64::MAX);
    let is_later = |response: &&Response| {
        question.may_answer(&response.author)
            && observation.shown_at(response).is_none_or(|time| time > closed_at)
            && !question.progress.warned_of.contains(&response.version())
    };
    let as_correction = |response: &Response| Correction {
        kind: if response.on.is_some() { CorrectionKind::Reaction } else { CorrectionKind::Reply },
        response: response.clone(),
    };
    observation.responses.iter().filter(is_later).map(as_correction).collect()
}

/// Whether it is a channel message that belongs to a later question, or came long after the end.
fn is_other_talk(question: &Question, observation: &Observation, response: &Response) -> bool {
    if response.source != Source::Channel || question.is_direct(&response.channel) {
        return false;
    }
    let post = question.post_before(&response.channel, response.ts);
    let limit = post
        .zip(question.ended_at())
        .map(|(post, end)| post.message.slack_time(end + LATER_REPLY_PERIOD));
    (observation.follows_other_question(response) && !topic::is_named(question, &response.text))
        || limit.is_none_or(|limit| response.ts > limit)
}

impl Desk {
    /// Stores how many later replies `observation` has, for lists and for the question's messages.
    pub(crate) async fn note_later_replies(
        &self,
        question: Question,
        observation: &Observation,
    ) -> Result<Question, Error> {
        let (count, known) = (find(&question, observation).len(), question.progress.later_replies);
        if count == known || (count < known && observation.read_error.is_some()) {
            return Ok(question);
        }
        self.change(&question.id, |Question { progress, .. }| {
            progress.shows_outcome &= (progress.later_replies == 0) == (count == 0);
            progress.later_replies = count;
            Ok(())
        })
        .await
    }

    /// Reads an ended question's later replies, and says whether all of Slack could be read.
    pub(crate) async fn read_later_replies(
        &self,
        question: Question,
        cutoff: i64,
    ) -> Result<(Question, bool), Error> {
        let now = Some(self.clock.now());
        let look =
            FetchOptions { fresh_since: now, cutoff: Some(cutoff), ..FetchOptions::default() };
        let observation = self.listen(&question, look).await?;
        let question = self.note_later_replies(question, &observation).await?;
        // If this fails or takes long, the job does it.
        self.clock.by(cutoff, self.tidy(&question)).await;
        Ok((question, observation.read_error.is_none()))
    }

    /// Reads the later replies to the caller's newest ended questions, and gives what there is to say.
    /// `filter` is empty, or starts with `AND`.
    pub(crate) async fn survey_later_replies(
        &self,
        caller: &Caller,
        filter: Sql,
    ) -> store::Result<Option<String>> {
        let ended = filter.push("AND status NOT IN ('open', 'confirming')");
        let cutoff = self.clock.after(LIST_PATIENCE);
        let read = async |question: Question| {
            self.clock.by(cutoff, self.require_allowed(&question)).await?.ok()?;
            self.read_later_replies(question, cutoff).await.ok()
        };
        let survey = async |question: Question| {
            let (question, is_read) = read(question.clone()).await.unwrap_or((question, false));
            let id = &question.id;
            match warning(&question) {
                Some(warning) => Some(format!("{warning} to {id}: call check_responses.")),
                None if is_read => None,
                None => Some(format!("Slack could not be read for {id} just now.")),
            }
        };
        let questions = self.newest(caller, ended, READ_FOR_LIST).await?;
        let notes = futures::future::join_all(questions.into_iter().map(survey)).await;
        Ok(notes.into_iter().flatten().reduce(|all, note| format!("{all} {note}")))
    }
}
