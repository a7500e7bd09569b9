//! A conversation and its messages.

use schemars::JsonSchema;
use serde::Serialize;
use store::{Flag, FromRow, Timestamp};

use crate::{command::Command, proposal::Proposal};

/// A conversation with all its messages and commands, oldest first.
pub(crate) struct Conversation {
    pub(crate) summary: ConversationSummary,
    pub(crate) messages: Vec<Message>,
    pub(crate) commands: Vec<Command>,
    pub(crate) version: Version,
}

/// A conversation's title and settings, without its content.
#[derive(FromRow)]
pub(crate) struct ConversationSummary {
    pub(crate) id: String,
    pub(crate) title: String,
    /// The model that the person chose. `None` means the default.
    pub(crate) model: Option<String>,
    #[sqlx(try_from = "Flag")]
    pub(crate) uses_tools: bool,
    pub(crate) updated_at: Timestamp,
}

/// One entry in a conversation. Entries are numbered from 1.
pub(crate) struct Message {
    pub(crate) number: i64,
    pub(crate) role: Role,
    /// The message's text. For a [`Role::Result`], this is the command's id.
    pub(crate) text: String,
    pub(crate) state: MessageState,
    /// Notes for the person on what was cut, left out or went wrong.
    pub(crate) notices: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    User,
    Assistant,
    /// A marker for the place at which a command ended.
    Result,
}

// How far a message has got. A doc comment here would become part of the tools' schemas.
#[derive(
    Clone, Copy, PartialEq, Serialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum MessageState {
    Writing,
    Done,
    Failed,
}

store::text_column!(Role);
store::text_column!(MessageState);

/// What a turn of the model's produced.
#[derive(Default)]
pub(crate) struct Reply {
    /// The model's text, without its commands.
    pub(crate) prose: String,
    pub(crate) proposals: Vec<Proposal>,
    pub(crate) notices: Vec<String>,
}

/// Digests that change whenever the conversation does. They are computed on each read, because a
/// deadline that passes is a change that nobody writes.
#[derive(Clone, PartialEq)]
pub(crate) struct Version {
    /// The digest of the messages' and commands' states.
    pub(crate) steps: String,
    /// The digest of those states, and of the length of each text and progress report.
    pub(crate) detail: String,
}

impl Conversation {
    /// Returns the commands that `message` shows.
    pub(crate) fn commands_of(&self, message: &Message) -> impl Iterator<Item = &Command> {
        let number = message.number;
        self.commands.iter().filter(move |command| command.message == number)
    }

    /// Checks whether the model is writing a reply.
    pub(crate) fn is_writing(&self) -> bool {
        self.messages.iter().any(|message| message.state == MessageState::Writing)
    }

    /// Counts the replies that have proposed commands since the person last wrote.
    pub(crate) fn rounds_since_user_message(&self) -> usize {
        let recent = self.messages.iter().rev().take_while(|message| message.role != Role::User);
        recent.filter(|message| self.commands_of(message).next().is_some()).count()
    }

    /// Checks whether the model is answering a command's result rather than the person.
    pub(crate) fn last_input_is_result(&self) -> bool {
        let last_input = self.messages.iter().rfind(|message| message.role != Role::Assistant);
        last_input.is_some_and(|message| message.role == Role::Result)
    }

    /// Returns the person's and the model's messages, without the result markers.
    pub(crate) fn visible_messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.iter().filter(|message| message.role != Role::Result)
    }
}
