//! The MCP tools, one to a file. None of them can run a command.

mod cancel_command;
mod chat;
mod get_conversation;
mod list_conversations;

use std::{sync::Arc, time::Duration};

use server_kit::{ToolError, Toolbox};

use crate::agent::{Agent, Error};

const MAX_WAIT_SECONDS: u8 = 40;

pub(crate) fn toolbox(agent: Arc<Agent>) -> anyhow::Result<Toolbox<Arc<Agent>>> {
    Toolbox::new(crate::BLUEPRINT.namespace, Arc::new(agent))
        .with::<chat::Chat>()?
        .with::<get_conversation::GetConversation>()?
        .with::<list_conversations::ListConversations>()?
        .with::<cancel_command::CancelCommand>()
}

fn wait_time(seconds: u8) -> Duration {
    Duration::from_secs(seconds.min(MAX_WAIT_SECONDS).into())
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        match error {
            Error::Database(cause) => cause.into(),
            Error::Task(cause) => Self::Internal(cause.into()),
            other => Self::Refused(other.to_string()),
        }
    }
}
