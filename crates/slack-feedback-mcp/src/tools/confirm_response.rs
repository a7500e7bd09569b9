use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};

use super::timestamp;
use crate::{
    clock::retry_seconds,
    desk::{CALL_TIMEOUT, Desk, MAX_WAIT, require_text},
    matching::confidence::Confidence,
    model::question::{Question, Stage},
    responses::corrections::{self, CorrectionEntry},
    responses::later_replies,
    slack::SlackError,
};

pub(super) struct ConfirmResponse;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    question_id: String,
    /// The response's `ts`, from `check_responses`.
    message_ts: String,
    /// What you take it to mean. People see this.
    #[schemars(length(min = 1, max = 1000))]
    interpretation: String,
    /// How sure you are.
    confidence: Option<Confidence>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    status: ConfirmationStatus,
    /// The Slack id of the person whose answer is confirmed.
    decided_by: Option<String>,
    corrections: Vec<CorrectionEntry>,
    retry_after_seconds: Option<u64>,
    message: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ConfirmationStatus {
    Confirmed,
    Corrected,
    Pending,
}

impl Tool for ConfirmResponse {
    const NAME: &str = "confirm_response";
    const TITLE: &str = "Confirm an answer";
    const DESCRIPTION: &str = "Accept a response: it gets a check mark, your interpretation is posted, and people get a \
        short time, usually 30 s, to correct it. Use it before you act on an answer. If it is \
        cut off or `pending`, call it again unchanged.";
    const EFFECT: Effect = Effect::Adds { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Desk;
    type Input = Input;
    type Output = Output;

    async fn run(desk: &Desk, input: Input, call: &Call) -> Result<Output, ToolError> {
        let (deadline, mut news) = (desk.clock.after(MAX_WAIT), desk.news.subscribe());
        let cutoff = desk.clock.after(CALL_TIMEOUT);
        let (ts, interpretation) = (
            timestamp("message_ts", &input.message_ts)?,
            require_text("interpretation", &input.interpretation)?,
        );
        let mut question = desk
            .accept(&call.caller, &input.question_id, ts, interpretation, input.confidence)
            .await?;
        // The outcome stands even if Slack can no longer be read.
        if question.has_ended()
            && let Ok((read, _)) = desk.read_later_replies(question.clone(), cutoff).await
        {
            question = read;
        }
        let mut reported = None;
        loop {
            let read_error;
            (question, read_error) =
                match desk.clock.by(cutoff, desk.advance(question.clone())).await {
                    Some(advanced) => advanced?,
                    None => (desk.reload(&question.id).await?, None),
                };
            let Stage::Confirming(confirmation) = &question.progress.stage else {
                // If this fails or takes long, the job does it.
                desk.clock.by(cutoff, desk.tidy(&question)).await;
                desk.mark_told(&question).await?;
                return Ok(describe(&question, 0));
            };
            let (end, held_up) = (
                confirmation.ends_at().unwrap_or(deadline),
                read_error.as_ref().and_then(SlackError::retry_after),
            );
            let next_chance = desk.clock.after(held_up.unwrap_or_default());
            if next_chance >= deadline {
                return Ok(describe(
                    &question,
                    retry_seconds(desk.clock.until(next_chance.max(end))),
                ));
            }
            let seconds = |millis: i64| f64::from(u16::try_from(millis / 1000).unwrap_or(0));
            let (total, left) =
                (seconds(confirmation.window), seconds(end - desk.clock.now() + 999));
            if reported.replace(left).is_none_or(|before| left < before) {
                call.progress(total - left, total, &format!("{left} s left for corrections")).await;
            }
            desk.pause(&mut news, end.max(next_chance).min(deadline)).await;
        }
    }
}

fn describe(question: &Question, retry_after: u64) -> Output {
    let output = |status, message: &str| Output {
        status,
        decided_by: None,
        corrections: Vec::new(),
        retry_after_seconds: None,
        message: message.into(),
    };
    match &question.progress.stage {
        Stage::Answered(confirmation) => {
            let message = later_replies::warning(question).map_or_else(
                || "Nobody corrected it. Go ahead.".to_owned(),
                |warning| {
                    format!("{warning}, after the window. Call check_responses before you act.")
                },
            );
            Output {
                decided_by: Some(confirmation.answer.author.clone()),
                ..output(ConfirmationStatus::Confirmed, &message)
            }
        }
        Stage::Confirming(_) => Output {
            retry_after_seconds: Some(retry_after),
            ..output(
                ConfirmationStatus::Pending,
                &format!(
                    "Pending: do not act yet. Retry in {retry_after} s, with the same arguments."
                ),
            )
        },
        Stage::Corrected(_, all) => {
            let advice = "Do not act on your interpretation. The question is open again: call check_responses, and confirm anew.";
            let message = corrections::cut_notice("corrections", all.len())
                .map_or_else(|| advice.to_owned(), |cut| format!("{advice} {cut}"));
            Output {
                corrections: corrections::tell(question),
                ..output(ConfirmationStatus::Corrected, &message)
            }
        }
        Stage::Open | Stage::Closed { .. } => output(
            ConfirmationStatus::Corrected,
            "The confirmation no longer stands. Call check_responses.",
        ),
    }
}
