use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};

use super::timestamp;
use crate::desk::{Desk, require_text};

pub(super) struct AddReaction;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// Its id or name.
    channel: String,
    /// The message's `ts`.
    timestamp: String,
    /// The emoji's name.
    #[schemars(length(max = 100))]
    reaction: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    channel: String,
    reaction: String,
    /// True when it was there already, which is no failure.
    already_reacted: bool,
}

impl Tool for AddReaction {
    const NAME: &str = "add_reaction";
    const TITLE: &str = "React to a message";
    const DESCRIPTION: &str = "Add an emoji reaction to your question or a response to it. Use it to signal without \
        noise: `eyes` for seen, `thinking_face`, `timer_clock` for later, `thumbsup`.";
    const EFFECT: Effect = Effect::Adds { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Desk;
    type Input = Input;
    type Output = Output;

    async fn run(desk: &Desk, input: Input, call: &Call) -> Result<Output, ToolError> {
        let reaction =
            require_text("reaction", input.reaction.trim().trim_matches(':'))?.to_lowercase();
        let (channel, is_new) = desk
            .react(
                &call.caller,
                &input.channel,
                timestamp("timestamp", &input.timestamp)?,
                &reaction,
            )
            .await?;
        Ok(Output { channel, reaction, already_reacted: !is_new })
    }
}
