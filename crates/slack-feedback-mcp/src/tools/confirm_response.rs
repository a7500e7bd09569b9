use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use slack_api::retry_seconds;
use store::Owner;

use crate::{
    arguments::{parse_ts, require_text},
    model::{Confidence, Question, Stage},
    report::{
        advice,
        corrections::{self, CorrectionEntry},
    },
    services::Services,
    workflow::Interpretation,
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

    type State = Services;
    type Input = Input;
    type Output = Output;

    async fn run(services: &Services, input: Input, call: &Call) -> Result<Output, ToolError> {
        let interpretation = Interpretation {
            response_ts: parse_ts("message_ts", &input.message_ts)?,
            text: require_text("interpretation", &input.interpretation)?,
            confidence: input.confidence,
        };
        let mut last_left = None;
        let report_progress = |left: Duration, window: Duration| {
            let (left, total) = (left.as_secs_f64().ceil(), window.as_secs_f64().floor());
            // MCP requires progress to increase.
            let has_advanced = last_left.replace(left).is_none_or(|before| left < before);
            async move {
                if has_advanced {
                    call.progress(total - left, total, &format!("{left} s left for corrections"))
                        .await;
                }
            }
        };
        let owner = Owner::of(&call.caller);
        let (question, retry_after) = services
            .confirmer
            .confirm(&owner, &input.question_id, interpretation, report_progress)
            .await?;
        Ok(describe(&question, retry_seconds(retry_after)))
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
            let message = advice::later_reply_warning(question).map_or_else(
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
            let message = corrections::truncation_notice("corrections", all.len())
                .map_or_else(|| advice.to_owned(), |cut| format!("{advice} {cut}"));
            Output {
                corrections: corrections::list(question),
                ..output(ConfirmationStatus::Corrected, &message)
            }
        }
        Stage::Open | Stage::Closed { .. } => output(
            ConfirmationStatus::Corrected,
            "The confirmation no longer stands. Call check_responses.",
        ),
    }
}
