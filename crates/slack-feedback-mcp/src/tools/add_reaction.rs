use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use store::Owner;

use crate::{
    arguments::{parse_ts, require_text},
    services::Services,
};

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

    type State = Services;
    type Input = Input;
    type Output = Output;

    async fn run(services: &Services, input: Input, call: &Call) -> Result<Output, ToolError> {
        let reaction =
            require_text("reaction", input.reaction.trim().trim_matches(':'))?.to_lowercase();
        let ts = parse_ts("timestamp", &input.timestamp)?;
        let owner = Owner::of(&call.caller);
        let (channel, is_new) =
            services.follow_ups.react(&owner, &input.channel, ts, &reaction).await?;
        Ok(Output { channel, reaction, already_reacted: !is_new })
    }
}
