//! Accepting an answer, and the window in which people can correct that.
//!
//! The window is stored, and [`Desk::advance`] takes it one step from wherever it is. So the tool
//! call, a repeat of it, and the job that follows a restart all do the same.

use identity::Caller;

use crate::{
    desk::{Desk, Error},
    matching::confidence::Level,
    model::question::{Correction, CorrectionKind, Question, Stage, Window},
    model::response::{Response, Source},
    posts::render,
    responses::corrections,
    responses::fetch::Look,
    slack::{Posted, SlackError, Ts},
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
        confidence: Option<Level>,
    ) -> Result<Question, Error> {
        let is_repeat = |question: &Question| match &question.progress.stage {
            Stage::Confirming(window) | Stage::Corrected(window, _) | Stage::Answered(window) => {
                window.answer.ts == ts && window.interpretation == interpretation
            }
            Stage::Open | Stage::Closed { .. } => false,
        };
        let question = self.question(caller, id).await?;
        self.require_allowed(&question).await?;
        let stays = |question: &Question| is_repeat(question) || question.untold().is_some();
        if stays(&question) {
            return Ok(question);
        }
        question.require_open()?;
        let recorded = self.recorded(&question.id).await?;
        let shown = recorded
            .iter()
            .filter(|recorded| recorded.shown_at.is_some())
            .map(|recorded| &recorded.response);
        let answer = self.response(&question, ts).await?;
        let by_author = shown
            .clone()
            .filter(|other| other.source == Source::Channel && other.author == answer.author);
        let window = Window {
            id: uuid::Uuid::new_v4().to_string(),
            reach: by_author.map(|other| other.ts).fold(answer.ts, Ts::min),
            answer,
            interpretation: interpretation.to_owned(),
            confidence,
            seen: shown.map(|response| (response.key(), response.wording())).collect(),
            length: store::millis(self.config.correction_window),
            notice: None,
            told: false,
        };
        self.change(&question.id, |question| {
            if !stays(question) {
                question.require_open()?;
                question.follow(&window.answer);
                question.progress.stage = Stage::Confirming(window.clone().into());
            }
            Ok(())
        })
        .await
    }

    /// One of the question's responses, as the agent last saw it.
    pub(crate) async fn response(&self, question: &Question, ts: Ts) -> Result<Response, Error> {
        let mut found = self
            .recorded(&question.id)
            .await?
            .into_iter()
            .map(|recorded| recorded.response)
            .find(|response| response.ts == ts);
        if found.is_none() {
            let look =
                Look { with_channel: true, fresh_since: Some(self.clock.now()), cutoff: None };
            let heard = self.listen(question, look).await?;
            found = heard.responses.into_iter().find(|response| response.ts == ts);
            if let (None, Some(fault)) = (&found, heard.hindrance) {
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
        if let Stage::Confirming(window) = &question.progress.stage
            && window.notice.is_none()
        {
            let notice = match self.announce(&question, window).await {
                Err(fault) if fault.is_lost_thread() => {
                    let deleted = corrections::question_deleted(&window.answer);
                    return Ok((self.reopen(&question, window, vec![deleted]).await?, None));
                }
                notice => notice?,
            };
            question = self
                .change_window(
                    &question,
                    window,
                    |mut window| {
                        window.notice.get_or_insert(notice.clone());
                        Stage::Confirming(window)
                    },
                    &[],
                )
                .await?;
        }
        let Stage::Confirming(window) = &question.progress.stage else {
            return Ok((question, None));
        };

        // Any reading from the window's end on will do, so the last look can be made in parts.
        let ended_at = window.ends_at().filter(|&end| self.clock.now() >= end);
        let heard =
            self.listen(&question, Look { fresh_since: ended_at, ..Look::default() }).await?;
        let corrections = corrections::find(&question, window, &heard);
        let question = if !corrections.is_empty() {
            self.reopen(&question, window, corrections).await?
        } else if ended_at.is_some() && heard.hindrance.is_none() {
            self.record(&question.id, &[&window.answer], true).await?;
            let answered = self.change_window(&question, window, Stage::Answered, &[]).await?;
            self.note_later_replies(answered, &heard).await?
        } else {
            self.reload(&question.id).await?
        };
        Ok((question, heard.hindrance))
    }

    /// Notes that the agent is being told why its confirmation was corrected.
    pub(crate) async fn mark_told(&self, question: &Question) -> Result<(), Error> {
        let Some(untold) = question.untold() else { return Ok(()) };
        let mark = |question: &mut Question| {
            if let Stage::Corrected(window, _) = &mut question.progress.stage {
                window.told |= window.id == untold.id;
            }
            Ok(())
        };
        self.change(&question.id, mark).await.map(drop)
    }

    async fn announce(&self, question: &Question, window: &Window) -> Result<Posted, SlackError> {
        let answer = &window.answer;
        match self.slack.react(&answer.channel, answer.message(), "white_check_mark").await {
            // The next look reports a deletion, and a full row of reactions is no reason to stop.
            Err(fault)
                if ["message_not_found", "too_many_reactions", "too_many_emoji"]
                    .iter()
                    .any(|code| fault.is(code)) => {}
            outcome => drop(outcome?),
        }
        let purpose = format!("confirm {}", window.id);
        self.slack
            .post_once(
                (&question.id, &purpose),
                &answer.channel,
                Some(answer.thread()),
                &render::confirmation(window),
            )
            .await
    }

    async fn reopen(
        &self,
        question: &Question,
        window: &Window,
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
                window,
                |window| Stage::Corrected(window, corrections.clone()),
                &crosses,
            )
            .await?;
        if let (Some(notice), Stage::Corrected(..)) = (&window.notice, &question.progress.stage) {
            // Only a courtesy, which must not keep the correction from the agent.
            let withdrawn = render::note(
                ":leftwards_arrow_with_hook: Withdrawn after a correction: ",
                &window.interpretation,
            );
            let _ = self.slack.update(notice, &withdrawn).await;
        }
        Ok(question)
    }

    /// Does nothing if `window` is no longer the one that is open.
    async fn change_window(
        &self,
        question: &Question,
        window: &Window,
        next: impl Fn(Box<Window>) -> Stage,
        crosses: &[String],
    ) -> Result<Question, Error> {
        self.change(&question.id, |question| {
            if let Stage::Confirming(current) = &question.progress.stage
                && current.id == window.id
            {
                question.progress.stage = next(current.clone());
                question.progress.crosses_told.extend(crosses.iter().cloned());
            }
            Ok(())
        })
        .await
    }
}
