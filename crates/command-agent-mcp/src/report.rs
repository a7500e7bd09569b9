//! The parts of a conversation that the tools return. Doc comments on these types and their fields
//! become the tools' output schemas.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    command::{Command, Status},
    conversation::{Conversation, Message, MessageState},
};

/// The most characters of a command's arguments or result that a report shows.
const MAX_SHOWN: usize = 4000;
/// The most bytes of messages in one result. Hosts refuse a result of more than about 25,000
/// tokens, and ours holds everything twice: as text and as structured content.
pub(crate) const MAX_REPORT: usize = 30_000;

#[derive(Serialize, JsonSchema)]
pub(crate) struct CommandReport {
    id: String,
    tool: String,
    /// As JSON.
    arguments: String,
    /// In the model's words.
    description: Option<String>,
    status: Status,
    result: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct MessageReport {
    pub(crate) number: i64,
    /// `user` or `assistant`.
    role: &'static str,
    pub(crate) text: String,
    pub(crate) status: MessageState,
    /// What was cut, left out or went wrong.
    pub(crate) notices: Vec<String>,
    pub(crate) commands: Vec<CommandReport>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ConversationStatus {
    conversation_id: String,
    /// Where the person can read it, and run or cancel its commands.
    link: Option<String>,
    /// For `get_conversation`, to wait for the next change.
    version: String,
    next_step: &'static str,
}

impl CommandReport {
    pub(crate) fn of(command: &Command) -> Self {
        Self {
            id: command.id.clone(),
            tool: command.proposal.tool.name.clone(),
            arguments: shorten(wire::raw(&command.proposal.arguments).get(), MAX_SHOWN),
            description: command.proposal.description.clone(),
            status: command.status,
            result: command.outcome.as_ref().map(|outcome| shorten(&outcome.text, MAX_SHOWN)),
        }
    }
}

impl MessageReport {
    pub(crate) fn of(conversation: &Conversation, message: &Message) -> Self {
        Self {
            number: message.number,
            role: message.role.into(),
            text: shorten(&message.text, 4 * MAX_SHOWN),
            status: message.state,
            notices: message.notices.clone(),
            commands: conversation.commands_of(message).map(CommandReport::of).collect(),
        }
    }
}

impl ConversationStatus {
    /// Describes where a conversation stands. `pages` is the address of this server's pages, if it
    /// serves any.
    pub(crate) fn of(conversation: &Conversation, pages: Option<&str>) -> Self {
        let has = |status| conversation.commands.iter().any(|command| command.status == status);
        let id = &conversation.summary.id;
        Self {
            conversation_id: id.clone(),
            link: pages.map(|pages| format!("{pages}/c/{id}")),
            version: conversation.version.steps.clone(),
            next_step: match pages {
                _ if conversation.is_writing() || has(Status::Running) => {
                    "It is not finished. Call get_conversation with `version` and `wait_seconds`."
                }
                Some(_) if has(Status::Pending) => {
                    "A command is pending. It runs only if the person presses Run at `link`, so give them that."
                }
                None if has(Status::Pending) => {
                    "A command is pending. It can be run only on this server's page, which needs it to listen on HTTP."
                }
                _ => "Nothing is pending.",
            },
        }
    }
}

fn shorten(text: &str, limit: usize) -> String {
    match text.chars().count().checked_sub(limit) {
        Some(more @ 1..) => format!("{text:.limit$} [and {more} more characters, at `link`]"),
        _ => text.to_owned(),
    }
}
