use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use tokio::time::{Instant, timeout_at};

use super::{LONGEST_WAIT, patience};
use crate::{
    agent::{Agent, Error, Person},
    answering::{MAX_MESSAGE, Said},
    conversation::Writing,
    report::{CommandReport, MessageReport, Whereabouts},
};

pub(super) struct Chat;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    #[schemars(length(min = 1, max = MAX_MESSAGE))]
    message: String,
    /// To go on with a conversation.
    conversation_id: Option<String>,
    /// Another than the usual one.
    model: Option<String>,
    /// 40 by default.
    #[schemars(range(max = 45))]
    wait_seconds: Option<u8>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    status: Writing,
    /// So far.
    reply: String,
    commands: Vec<CommandReport>,
    /// What was cut or left out.
    notices: Vec<String>,
    #[serde(flatten)]
    whereabouts: Whereabouts,
}

impl Tool for Chat {
    const NAME: &str = "chat";
    const TITLE: &str = "Chat with the command agent";
    const DESCRIPTION: &str = "Send a message to a model that proposes commands for the person to approve. Use it when \
        they want a task done step by step under their control. It runs nothing.";
    const EFFECT: Effect = Effect::Adds { idempotent: false };

    type State = Arc<Agent>;
    type Input = Input;
    type Output = Output;

    async fn run(agent: &Arc<Agent>, input: Input, call: &Call) -> Result<Output, ToolError> {
        let until = Instant::now() + patience(input.wait_seconds.unwrap_or(LONGEST_WAIT));
        let said = Said {
            conversation_id: input.conversation_id,
            message: Some(input.message),
            model: input.model,
            uses_tools: None,
        };
        let (id, number) = agent.say(Person::new(&call.caller, &call.headers), said).await?;
        loop {
            let conversation = agent.conversation(&call.caller, &id).await?;
            let message = conversation
                .messages
                .iter()
                .find(|message| message.number == number)
                .ok_or(Error::NotFound("message"))?;
            let MessageReport { status, text: reply, commands, notices, .. } =
                MessageReport::of(&conversation, message);
            if status == Writing::Failed {
                return Err(ToolError::Refused(format!(
                    "{} The message is kept in the conversation {id}.",
                    notices.join(" ")
                )));
            }
            if status == Writing::Done || Instant::now() >= until {
                let whereabouts = Whereabouts::of(&conversation, call.pages_url.as_deref());
                return Ok(Output { status, reply, commands, notices, whereabouts });
            }
            let change =
                agent.await_change(&id, |version| version.steps != conversation.version.steps);
            timeout_at(until, change).await.unwrap_or(Ok(()))?;
        }
    }
}
