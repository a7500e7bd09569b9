use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use store::Owner;

use crate::{
    arguments::{parse_ts, require_text},
    services::Services,
};

pub(super) struct RequestClarification;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    question_id: String,
    /// The response that is unclear. Its author is mentioned.
    message_ts: Option<String>,
    #[schemars(length(min = 1, max = 2000))]
    clarification_request: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    channel: String,
    /// Of the follow-up.
    ts: String,
}

impl Tool for RequestClarification {
    const NAME: &str = "request_clarification";
    const TITLE: &str = "Ask for clarification";
    const DESCRIPTION: &str = "Ask a follow-up in the question's thread, and put a question mark on the unclear \
        message. Use it when responses are ambiguous or disagree. Then call check_responses \
        again.";
    const EFFECT: Effect = Effect::Adds { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Services;
    type Input = Input;
    type Output = Output;

    async fn run(services: &Services, input: Input, call: &Call) -> Result<Output, ToolError> {
        let about = input.message_ts.map(|ts| parse_ts("message_ts", &ts)).transpose()?;
        let request = require_text("clarification_request", &input.clarification_request)?;
        let owner = Owner::of(&call.caller);
        let posted =
            services.follow_ups.clarify(&owner, &input.question_id, about, request).await?;
        Ok(Output { channel: posted.channel, ts: posted.ts.to_string() })
    }
}
