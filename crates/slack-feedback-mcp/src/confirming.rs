//! Accepting an answer, and the window in which people can correct that.
//!
//! The window is stored, and [`Desk::advance`] takes it one step from wherever it is. So the tool
//! call, a repeat of it, and the job that follows a restart all do the same.

use identity::Caller;

use crate::{
    cards,
    confidence::Level,
    desk::{Desk, Error},
    listening::{Care, Heard},
    question::{Correction, CorrectionKind, Question, Stage, Window},
    response::{Response, Source},
    slack::{Posted, SlackError, Ts},
};

impl Desk {
    /// Stores the window, unless this very confirmation has one already.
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
        if is_repeat(&question) {
            return Ok(question);
        }
        question.require_open()?;
        let recorded = self.recorded(&question.id).await?;
        let window = Window {
            id: uuid::Uuid::new_v4().to_string(),
            answer: self.response(&question, ts).await?,
            interpretation: interpretation.to_owned(),
            confidence,
            known: recorded
                .iter()
                .filter(|recorded| recorded.shown)
                .map(|recorded| recorded.response.key())
                .collect(),
            length: store::millis(self.config.correction_window),
            notice: None,
        };
        self.change(&question.id, |question| {
            if !is_repeat(question) {
                question.require_open()?;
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
            let heard = self.listen(question, true, Care::Thorough).await?;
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
            let notice = self.announce(&question, window).await?;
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

        let (is_over, in_channel) = (
            window.ends_at().is_some_and(|end| self.clock.now() >= end),
            window.answer.source == Source::Channel,
        );
        let mut heard = self
            .listen(&question, in_channel, if is_over { Care::Thorough } else { Care::Routine })
            .await?;
        if in_channel && is_over {
            self.look_at(&mut heard, &window.answer).await?;
        }
        let corrections = corrections(&question, window, &heard);
        let question = if !corrections.is_empty() {
            self.reopen(&question, window, corrections).await?
        } else if is_over && heard.hindrance.is_none() {
            self.record(&question.id, &[&window.answer], true).await?;
            self.change_window(&question, window, Stage::Answered, &[]).await?
        } else {
            self.reload(&question.id).await?
        };
        Ok((question, heard.hindrance))
    }

    async fn announce(&self, question: &Question, window: &Window) -> Result<Posted, Error> {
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
        Ok(self
            .slack
            .post_once(
                (&question.id, &purpose),
                &answer.channel,
                Some(answer.asked),
                &cards::confirmation(window),
            )
            .await?)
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
                CorrectionKind::Reply | CorrectionKind::Edit => {
                    self.record(&question.id, &[response], true).await?;
                }
                CorrectionKind::Deletion => self.forget(&question.id, response).await?,
                CorrectionKind::CrossMark => crosses.push(cross_key(response)),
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
            let withdrawn = cards::note(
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

fn corrections(question: &Question, window: &Window, heard: &Heard) -> Vec<Correction> {
    let (answer, Some(notice)) = (&window.answer, &window.notice) else { return Vec::new() };
    let correction = |kind, response| Correction { kind, response };
    // A reading from before the window may lack the answer, or have an older text of it.
    let current = || {
        heard.readings.iter().filter(|(channel, _, reading)| {
            *channel == answer.channel && reading.started_at >= notice.at
        })
    };
    let mut found = Vec::new();

    match current().find_map(|(.., reading)| reading.message(answer.ts)) {
        Some(now) if now.text != answer.text && answer.source != Source::Button => {
            found.push(correction(
                CorrectionKind::Edit,
                Response { text: now.text.clone(), edited: true, ..answer.clone() },
            ));
        }
        None if heard.is_deleted_since(answer, notice.at) => {
            found.push(correction(
                CorrectionKind::Deletion,
                Response { text: String::new(), ..answer.clone() },
            ));
        }
        _ => {}
    }

    // People also reply under the channel message that was accepted.
    let under_answer = current()
        .filter(|(_, thread, _)| *thread == Some(answer.ts))
        .flat_map(|(.., reading)| &reading.messages);
    let asked = Posted { ts: answer.ts, ..notice.clone() };
    let under_answer: Vec<_> =
        under_answer.filter_map(|message| Response::of(message, Source::Thread, &asked)).collect();
    let replies = heard.responses.iter().chain(&under_answer).filter(|response| {
        let counts = match response.source {
            Source::Thread => true,
            Source::Channel => answer.source == Source::Channel && response.author == answer.author,
            Source::Button => response.text != answer.text,
        };
        let in_time =
            response.ts > answer.ts && response.ts <= notice.ts.plus_millis(window.length);
        counts
            && in_time
            && question.may_answer(&response.author)
            && !window.known.contains(&response.key())
    });
    found.extend(replies.map(|response| correction(CorrectionKind::Reply, response.clone())));

    for ts in [answer.ts, answer.asked, notice.ts] {
        let crossed_by = current()
            .find_map(|(.., reading)| reading.message(ts))
            .into_iter()
            .flat_map(|message| &message.crossed_by);
        let crosses = crossed_by.map(|user| Response {
            ts,
            author: user.clone(),
            text: String::new(),
            edited: false,
            ..answer.clone()
        });
        let new = crosses.filter(|cross| {
            question.may_answer(&cross.author)
                && !question.progress.crosses_told.contains(&cross_key(cross))
        });
        found.extend(new.map(|cross| correction(CorrectionKind::CrossMark, cross)));
    }
    found
}

fn cross_key(cross: &Response) -> String {
    format!("{} {}", cross.key(), cross.author)
}
