//! Accepting an answer, and waiting for its correction window.

use std::time::Duration;

use store::Owner;

use super::{correction_window::CorrectionWindow, later_replies::LaterReplyTracker};
use crate::{
    allowlist::Allowlist,
    clock::Clock,
    db::{QuestionStore, ResponseStore},
    error::Error,
    model::{Confidence, Confirmation, Question, Source, Stage},
    posts::Publisher,
    responses::Fetcher,
    slack::{SlackError, Ts},
    waiting::{CALL_TIMEOUT, MAX_WAIT, Notifier},
};

/// Confirms answers.
pub(crate) struct Confirmer {
    pub(crate) questions: QuestionStore,
    pub(crate) responses: ResponseStore,
    pub(crate) allowlist: Allowlist,
    pub(crate) fetcher: Fetcher,
    pub(crate) publisher: Publisher,
    pub(crate) later_replies: LaterReplyTracker,
    pub(crate) window: CorrectionWindow,
    pub(crate) window_length: Duration,
    pub(crate) notifier: Notifier,
    pub(crate) clock: Clock,
}

/// What the agent takes one response to mean.
#[derive(Clone, Copy)]
pub(crate) struct Interpretation<'a> {
    pub(crate) response_ts: Ts,
    pub(crate) text: &'a str,
    pub(crate) confidence: Option<Confidence>,
}

impl Confirmer {
    /// Accepts an answer, and waits for the outcome for as long as a call may. Returns the question and,
    /// if the outcome is still pending, how long until it can be known.
    ///
    /// `on_wait` is given the time left in the window and the window's length, before each wait.
    pub(crate) async fn confirm<F: Future<Output = ()>>(
        &self,
        owner: &Owner,
        id: &str,
        interpretation: Interpretation<'_>,
        mut on_wait: impl FnMut(Duration, Duration) -> F,
    ) -> Result<(Question, Duration), Error> {
        let started_at = self.clock.now();
        let (wait_until, deadline) = (started_at + MAX_WAIT, started_at + CALL_TIMEOUT);
        let mut events = self.notifier.subscribe();
        let mut question = self.accept(owner, id, interpretation).await?;
        // The outcome stands even if Slack can no longer be read.
        if question.has_ended()
            && let Ok(refreshed) = self.later_replies.refresh(question.clone(), deadline).await
        {
            question = refreshed.question;
        }
        loop {
            let advancing = self.window.advance(question.clone());
            let read_error;
            (question, read_error) = match self.clock.timeout_at(deadline, advancing).await {
                Some(advanced) => advanced?,
                None => (self.questions.reload(&question.id).await?, None),
            };
            let Stage::Confirming(confirmation) = &question.progress.stage else {
                self.publisher.try_show_outcome(&question, deadline).await;
                self.mark_correction_reported(&question).await?;
                return Ok((question, Duration::ZERO));
            };
            // The window has no end yet if the call ran out of time before it was opened.
            let end = confirmation.ends_at().unwrap_or(wait_until);
            let retry_after = read_error.as_ref().and_then(SlackError::retry_after);
            let next_read = self.clock.now() + retry_after.unwrap_or(Duration::ZERO);
            if next_read >= wait_until {
                return Ok((question, self.clock.until(next_read.max(end))));
            }
            on_wait(self.clock.until(end), confirmation.window).await;
            events.wait(end.max(next_read).min(wait_until)).await;
        }
    }

    /// Stores a confirmation. Changes nothing if the same one is already stored, or if the agent has yet
    /// to be told that its last one was corrected.
    pub(crate) async fn accept(
        &self,
        owner: &Owner,
        id: &str,
        interpretation: Interpretation<'_>,
    ) -> Result<Question, Error> {
        let is_repeat = |question: &Question| match &question.progress.stage {
            Stage::Confirming(stored) | Stage::Corrected(stored, _) | Stage::Answered(stored) => {
                stored.answer.ts == interpretation.response_ts
                    && stored.interpretation == interpretation.text
            }
            Stage::Open | Stage::Closed { .. } => false,
        };
        let stays =
            |question: &Question| is_repeat(question) || question.unreported_correction().is_some();
        let question = self.questions.get(owner, id).await?;
        self.allowlist.check(&question).await?;
        if stays(&question) {
            return Ok(question);
        }
        question.require_open()?;
        let confirmation = self.new_confirmation(&question, interpretation).await?;
        let start_confirming = |question: &mut Question| {
            if !stays(question) {
                question.require_open()?;
                question.follow(&confirmation.answer);
                question.progress.stage = Stage::Confirming(confirmation.clone().into());
            }
            Ok(())
        };
        self.questions.try_update(&question.id, start_confirming).await
    }

    async fn new_confirmation(
        &self,
        question: &Question,
        interpretation: Interpretation<'_>,
    ) -> Result<Confirmation, Error> {
        let stored = self.responses.list(&question.id).await?;
        let shown: Vec<_> = stored
            .into_iter()
            .filter(|stored| stored.shown_at.is_some())
            .map(|stored| stored.response)
            .collect();
        let answer = self.fetcher.response(question, interpretation.response_ts).await?;
        let by_author = shown
            .iter()
            .filter(|other| other.source == Source::Channel && other.author == answer.author);
        Ok(Confirmation {
            id: uuid::Uuid::new_v4().to_string(),
            read_from: by_author.map(|other| other.ts).fold(answer.ts, Ts::min),
            answer,
            interpretation: interpretation.text.to_owned(),
            confidence: interpretation.confidence,
            seen: shown.iter().map(|response| (response.key(), response.text_digest())).collect(),
            window: self.window_length,
            notice: None,
            is_reported: false,
        })
    }

    /// Stores that the agent is being told of the corrections, if there are any.
    async fn mark_correction_reported(&self, question: &Question) -> Result<(), Error> {
        let Some(reported) = question.unreported_correction() else { return Ok(()) };
        let mark = |question: &mut Question| {
            if let Stage::Corrected(current, _) = &mut question.progress.stage {
                current.is_reported |= current.id == reported.id;
            }
        };
        self.questions.update(&question.id, mark).await.map(drop)
    }
}
