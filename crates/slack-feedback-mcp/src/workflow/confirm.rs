//! Accepting an answer, and the window in which people can correct that.
//!
//! The window is stored, and [`Desk::advance`] takes it one step from wherever it is. So the tool
//! call, a repeat of it, and the job that follows a restart all do the same.

use identity::Caller;

use crate::{
    desk::{Desk, Error},
    matching::confidence::Confidence,
    model::question::{Confirmation, Correction, CorrectionKind, Question, Stage},
    model::response::{Response, Source},
    posts::render,
    responses::corrections,
    responses::fetch::FetchOptions,
    slack::{PostedMessage, SlackError, Ts},
};

impl Desk {
    /// Stores the window, unless this very confirmation has one already, or the agent must first
    /// hear that its last one was corrected.
    pub(crate) async fn accept(
        &self,
        caller: &Caller,
        id: &str,
        ts: Ts,
        interpretation: &str,
        confidence: Option<Confidence>,
    ) -> Result<Question, Error> {
        let is_repeat = |question: &Question| match &question.progress.stage {
            Stage::Confirming(confirmation)
            | Stage::Corrected(confirmation, _)
            | Stage::Answered(confirmation) => {
                confirmation.answer.ts == ts && confirmation.interpretation == interpretation
            }
            Stage::Open | Stage::Closed { .. } => false,
        };
        let question = self.question(caller, id).await?;
        self.require_allowed(&question).await?;
        let stays =
            |question: &Question| is_repeat(question) || question.unreported_correction().is_some();
        if stays(&question) {
            return Ok(question);
        }
        question.require_open()?;
        let stored = self.stored(&question.id).await?;
        let shown =
            stored.iter().filter(|stored| stored.shown_at.is_some()).map(|stored| &stored.response);
        let answer = self.response(&question, ts).await?;
        let by_author = shown
            .clone()
            .filter(|other| other.source == Source::Channel && other.author == answer.author);
        let confirmation = Confirmation {
            id: uuid::Uuid::new_v4().to_string(),
            read_from: by_author.map(|other| other.ts).fold(answer.ts, Ts::min),
            answer,
            interpretation: interpretation.to_owned(),
            confidence,
            seen: shown.map(|response| (response.key(), response.text_digest())).collect(),
            window: store::millis(self.config.correction_window),
            notice: None,
            is_reported: false,
        };
        self.change(&question.id, |question| {
            if !stays(question) {
                question.require_open()?;
                question.follow(&confirmation.answer);
                question.progress.stage = Stage::Confirming(confirmation.clone().into());
            }
            Ok(())
        })
        .await
    }

    /// One of the question's responses, as the agent last saw it.
    pub(crate) async fn response(&self, question: &Question, ts: Ts) -> Result<Response, Error> {
        let mut found = self
            .stored(&question.id)
            .await?
            .into_iter()
            .map(|stored| stored.response)
            .find(|response| response.ts == ts);
        if found.is_none() {
            let look = FetchOptions {
                with_channel: true,
                fresh_since: Some(self.clock.now()),
                cutoff: None,
            };
            let observation = self.listen(question, look).await?;
            found = observation.responses.into_iter().find(|response| response.ts == ts);
            if let (None, Some(fault)) = (&found, observation.read_error) {
                return Err(fault.into());
            }
        }
        match found {
            Some(response) if question.may_answer(&response.author) => Ok(response),
            Some(_) => Err(Error::Refused(
                "That message's author is not among the allowed responders. Wait for one who is."
                    .into(),
            )),
            None => Err(Error::Refused(format!(
                "{ts} is not a person's response to this question. Use a `ts` from check_responses."
            ))),
        }
    }

    /// Opens the window if that is still to do, looks for a correction, and closes it when it is over.
    /// Also gives what kept it from looking.
    pub(crate) async fn advance(
        &self,
        mut question: Question,
    ) -> Result<(Question, Option<SlackError>), Error> {
        if let Stage::Confirming(confirmation) = &question.progress.stage
            && confirmation.notice.is_none()
        {
            let notice = match self.announce(&question, confirmation).await {
                Err(fault) if fault.is_thread_deleted() => {
                    let deleted = corrections::question_deleted(&confirmation.answer);
                    return Ok((self.reopen(&question, confirmation, vec![deleted]).await?, None));
                }
                notice => notice?,
            };
            question = self
                .change_window(
                    &question,
                    confirmation,
                    |mut confirmation| {
                        confirmation.notice.get_or_insert(notice.clone());
                        Stage::Confirming(confirmation)
                    },
                    &[],
                )
                .await?;
        }
        let Stage::Confirming(confirmation) = &question.progress.stage else {
            return Ok((question, None));
        };

        // Any reading from the window's end on will do, so the last look can be made in parts.
        let ended_at = confirmation.ends_at().filter(|&end| self.clock.now() >= end);
        let observation = self
            .listen(&question, FetchOptions { fresh_since: ended_at, ..FetchOptions::default() })
            .await?;
        let corrections = corrections::find(&question, confirmation, &observation);
        let question = if !corrections.is_empty() {
            self.reopen(&question, confirmation, corrections).await?
        } else if ended_at.is_some() && observation.read_error.is_none() {
            self.record(&question.id, &[&confirmation.answer], true).await?;
            let answered =
                self.change_window(&question, confirmation, Stage::Answered, &[]).await?;
            self.note_later_replies(answered, &observation).await?
        } else {
            self.reload(&question.id).await?
        };
        Ok((question, observation.read_error))
    }

    /// Notes that the agent is being told why its confirmation was corrected.
    pub(crate) async fn mark_told(&self, question: &Question) -> Result<(), Error> {
        let Some(unreported_correction) = question.unreported_correction() else { return Ok(()) };
        let mark = |question: &mut Question| {
            if let Stage::Corrected(confirmation, _) = &mut question.progress.stage {
                confirmation.is_reported |= confirmation.id == unreported_correction.id;
            }
            Ok(())
        };
        self.change(&question.id, mark).await.map(drop)
    }

    async fn announce(
        &self,
        question: &Question,
        confirmation: &Confirmation,
    ) -> Result<PostedMessage, SlackError> {
        let answer = &confirmation.answer;
        match self.slack.react(&answer.channel, answer.message(), "white_check_mark").await {
            // The next look reports a deletion, and a full row of reactions is no reason to stop.
            Err(fault)
                if ["message_not_found", "too_many_reactions", "too_many_emoji"]
                    .iter()
                    .any(|code| fault.is(code)) => {}
            outcome => drop(outcome?),
        }
        let purpose = format!("confirm {}", confirmation.id);
        self.slack
            .post_once(
                (&question.id, &purpose),
                &answer.channel,
                Some(answer.thread()),
                &render::confirmation(confirmation),
            )
            .await
    }

    async fn reopen(
        &self,
        question: &Question,
        confirmation: &Confirmation,
        corrections: Vec<Correction>,
    ) -> Result<Question, Error> {
        let mut crosses = Vec::new();
        for Correction { kind, response } in &corrections {
            match kind {
                CorrectionKind::Reply | CorrectionKind::Edit | CorrectionKind::Reaction => {
                    self.record(&question.id, &[response], true).await?;
                }
                CorrectionKind::Deletion => self.forget(&question.id, response).await?,
                CorrectionKind::CrossMark | CorrectionKind::QuestionDeleted => {
                    crosses.push(corrections::mark_key(response));
                }
            }
        }
        let question = self
            .change_window(
                question,
                confirmation,
                |confirmation| Stage::Corrected(confirmation, corrections.clone()),
                &crosses,
            )
            .await?;
        if let (Some(notice), Stage::Corrected(..)) =
            (&confirmation.notice, &question.progress.stage)
        {
            // Only a courtesy, which must not keep the correction from the agent.
            let withdrawn = render::note(
                ":leftwards_arrow_with_hook: Withdrawn after a correction: ",
                &confirmation.interpretation,
            );
            let _ = self.slack.update(notice, &withdrawn).await;
        }
        Ok(question)
    }

    /// Does nothing if `confirmation` is no longer the one that is open.
    async fn change_window(
        &self,
        question: &Question,
        confirmation: &Confirmation,
        next: impl Fn(Box<Confirmation>) -> Stage,
        crosses: &[String],
    ) -> Result<Question, Error> {
        self.change(&question.id, |question| {
            if let Stage::Confirming(current) = &question.progress.stage
                && current.id == confirmation.id
            {
                question.progress.stage = next(current.clone());
                question.progress.reported_marks.extend(crosses.iter().cloned());
            }
            Ok(())
        })
        .await
    }
}
