use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    desk::{Desk, require_text},
    model::question::Status,
    workflow::follow_up::latest,
};

pub(super) struct MarkNoResponse;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Continue,
    AskAgain,
    Escalate,
    Assume,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    question_id: String,
    action: Action,
    /// People see this.
    #[schemars(length(min = 1, max = 1000))]
    reason: String,
    /// For `assume`: what you will assume.
    #[schemars(length(max = 1000))]
    assumption: Option<String>,
    /// For `ask_again` and `escalate`: a new wording.
    #[schemars(length(max = 4000))]
    question: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    question_id: String,
    status: Status,
    /// Where it was last posted.
    permalink: String,
    channel: String,
    ts: String,
    message: &'static str,
}

impl Tool for MarkNoResponse {
    const NAME: &str = "mark_no_response";
    const TITLE: &str = "Act on silence";
    const DESCRIPTION: &str = "Act on a question that nobody has answered. Use it after a few minutes. `ask_again` and \
        `escalate` post it again and keep its id; `continue` and `assume` close it and tell the \
        thread.";
    const EFFECT: Effect = Effect::Adds { idempotent: false };
    const OPEN_WORLD: bool = true;

    type State = Desk;
    type Input = Input;
    type Output = Output;

    async fn run(desk: &Desk, input: Input, call: &Call) -> Result<Output, ToolError> {
        let (caller, id, reason) =
            (&call.caller, &input.question_id, require_text("reason", &input.reason)?);
        let question = match input.action {
            Action::AskAgain => desk.ask_again(caller, id, reason, input.question).await?,
            Action::Escalate => desk.escalate(caller, id, reason, input.question).await?,
            Action::Continue => desk.close(caller, id, reason, None).await?,
            Action::Assume => {
                let assumption =
                    require_text("assumption", input.assumption.as_deref().unwrap_or_default())?;
                desk.close(caller, id, reason, Some(assumption)).await?
            }
        };
        let (status, post) = (question.status(), latest(&question)?.clone());
        let is_restricted = !question.content.responders.is_empty() && post.kind.person().is_none();
        let message = match input.action {
            Action::Continue | Action::Assume => "It is closed. Go on.",
            Action::Escalate if is_restricted => {
                "It is posted, but in that channel too only `allowed_responders` count. To hear from others, send a new question."
            }
            Action::AskAgain | Action::Escalate => {
                "It is posted. check_responses covers every post of it."
            }
        };
        let (channel, ts) = (post.message.channel, post.message.ts.to_string());
        Ok(Output {
            question_id: question.id,
            status,
            permalink: post.permalink,
            channel,
            ts,
            message,
        })
    }
}
