use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{agent::Agent, report::CommandReport, requester::Requester};

pub(super) struct CancelCommand;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    command_id: String,
}

impl Tool for CancelCommand {
    const NAME: &str = "cancel_command";
    const TITLE: &str = "Cancel a command";
    const DESCRIPTION: &str = "Cancel a pending command, or stop a running one. Use it when the person no longer wants \
        it.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };

    type State = Arc<Agent>;
    type Input = Input;
    type Output = CommandReport;

    async fn run(
        agent: &Arc<Agent>,
        input: Input,
        call: &Call,
    ) -> Result<CommandReport, ToolError> {
        let command = agent
            .runner
            .cancel(&Requester::new(&call.caller, &call.headers), &input.command_id)
            .await?;
        Ok(CommandReport::of(&command))
    }
}
