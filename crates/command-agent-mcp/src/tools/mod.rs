//! The MCP tools, one to a file. None of them can run a command.

mod cancel_command;
mod chat;
mod get_conversation;
mod list_conversations;

use std::sync::Arc;

use server_kit::{ToolError, Toolbox};

use crate::{agent::Agent, error::Error};

pub(crate) fn toolbox(
    namespace: &'static str,
    agent: Arc<Agent>,
) -> anyhow::Result<Toolbox<Arc<Agent>>> {
    Toolbox::new(namespace, Arc::new(agent))
        .with::<chat::Chat>()?
        .with::<get_conversation::GetConversation>()?
        .with::<list_conversations::ListConversations>()?
        .with::<cancel_command::CancelCommand>()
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
