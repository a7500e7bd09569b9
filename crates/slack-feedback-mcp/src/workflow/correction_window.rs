//! The window in which people can correct an accepted answer.
//!
//! Its state is stored, and [`CorrectionWindow::advance`] takes it one step from wherever it is. So the
//! tool call, a repeat of it, and the job that follows a restart all do the same.

use super::later_replies;
use crate::{
    clock::Clock,
    db::{QuestionStore, ResponseStore},
    error::Error,
    model::{Confirmation, Correction, CorrectionKind, Progress, Question, Stage},
    posts::render,
    responses::{FetchOptions, Fetcher, corrections},
    slack::{PostKey, PostedMessage, SlackError, Writer},
};

/// The refusals of the check mark that do not stop a confirmation. The next fetch reports a deletion.
const IGNORED_REACTION_ERRORS: [&str; 3] =
    ["message_not_found", "too_many_reactions", "too_many_emoji"];

/// Opens, watches and closes correction windows.
#[derive(Clone)]
pub(crate) struct CorrectionWindow {
    pub(crate) questions: QuestionStore,
    pub(crate) responses: ResponseStore,
    pub(crate) fetcher: Fetcher,
    pub(crate) writer: Writer,
    pub(crate) clock: Clock,
}

impl CorrectionWindow {
    /// Opens the window if that is still to do, looks for corrections, and closes it if it is over.
    /// Returns the question, and the transient error that kept Slack from being read, if any.
    pub(crate) async fn advance(
        &self,
        question: Question,
    ) -> Result<(Question, Option<SlackError>), Error> {
        let question = self.open(question).await?;
        let Stage::Confirming(confirmation) = &question.progress.stage else {
            return Ok((question, None));
        };

        // Any transcript from the window's end on will do, so the last read can be made in parts.
        let ended_at = confirmation.ends_at().filter(|&end| self.clock.now() >= end);
        let options = FetchOptions { fresh_since: ended_at, ..FetchOptions::default() };
        let observation = self.fetcher.fetch(&question, options).await?;
        let corrections = corrections::find(&question, confirmation, &observation);
        let question = if !corrections.is_empty() {
            self.withdraw(&question, confirmation, corrections).await?
        } else if ended_at.is_some() && observation.read_error.is_none() {
            self.responses.mark_shown(&question.id, &[&confirmation.answer]).await?;
            let answer =
                |progress: &mut Progress, current| progress.stage = Stage::Answered(current);
            let answered = self.update(&question, confirmation, answer).await?;
            later_replies::store_count(&self.questions, answered, &observation).await?
        } else {
            self.questions.reload(&question.id).await?
        };
        Ok((question, observation.read_error))
    }

    /// Opens the window of a confirmation that has not been announced yet.
    async fn open(&self, question: Question) -> Result<Question, Error> {
        let confirmation = match &question.progress.stage {
            Stage::Confirming(confirmation) if confirmation.notice.is_none() => confirmation,
            _ => return Ok(question),
        };
        let notice = match self.announce(&question, confirmation).await {
            Err(error) if error.is_thread_deleted() => {
                let deleted = corrections::question_deleted(&confirmation.answer);
                return self.withdraw(&question, confirmation, vec![deleted]).await;
            }
            notice => notice?,
        };
        self.update(&question, confirmation, |progress, mut current| {
            current.notice.get_or_insert_with(|| notice.clone());
            progress.stage = Stage::Confirming(current);
        })
        .await
    }

    /// Puts a check mark on the answer, and posts the notice in its thread.
    async fn announce(
        &self,
        question: &Question,
        confirmation: &Confirmation,
    ) -> Result<PostedMessage, SlackError> {
        let answer = &confirmation.answer;
        if let Err(error) =
            self.writer.react(&answer.channel, answer.message_ts(), "white_check_mark").await
            && !IGNORED_REACTION_ERRORS.iter().any(|code| error.is(code))
        {
            return Err(error);
        }
        let key = PostKey::new(&question.id, &format!("confirm {}", confirmation.id));
        let notice = render::confirmation(confirmation);
        self.writer.post_once(&key, &answer.channel, Some(answer.thread()), &notice).await
    }

    /// Withdraws a confirmation because of `corrections`, which reopens the question.
    async fn withdraw(
        &self,
        question: &Question,
        confirmation: &Confirmation,
        corrections: Vec<Correction>,
    ) -> Result<Question, Error> {
        let mut marks = Vec::new();
        for Correction { kind, response } in &corrections {
            match kind {
                CorrectionKind::Reply | CorrectionKind::Edit | CorrectionKind::Reaction => {
                    self.responses.mark_shown(&question.id, &[response]).await?;
                }
                CorrectionKind::Deletion => self.responses.delete(&question.id, response).await?,
                CorrectionKind::CrossMark | CorrectionKind::QuestionDeleted => {
                    marks.push(corrections::mark_key(response));
                }
            }
        }
        let reopen = |progress: &mut Progress, current| {
            progress.stage = Stage::Corrected(current, corrections.clone());
            progress.reported_marks.extend(marks.iter().cloned());
        };
        let question = self.update(question, confirmation, reopen).await?;
        if let (Some(notice), Stage::Corrected(..)) =
            (&confirmation.notice, &question.progress.stage)
        {
            let lead = ":leftwards_arrow_with_hook: Withdrawn after a correction: ";
            // Best effort: a failure must not keep the correction from the agent.
            let _ =
                self.writer.update(notice, &render::note(lead, &confirmation.interpretation)).await;
        }
        Ok(question)
    }

    /// Applies `change` to the stored progress and confirmation, unless `confirmation` is no longer the
    /// pending one.
    async fn update(
        &self,
        question: &Question,
        confirmation: &Confirmation,
        change: impl Fn(&mut Progress, Box<Confirmation>),
    ) -> Result<Question, Error> {
        let change_if_pending = |Question { progress, .. }: &mut Question| {
            if let Stage::Confirming(current) = &progress.stage
                && current.id == confirmation.id
            {
                let current = current.clone();
                change(progress, current);
            }
        };
        self.questions.update(&question.id, change_if_pending).await
    }
}
