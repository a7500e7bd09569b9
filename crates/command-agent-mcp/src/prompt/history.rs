//! Rendering a conversation as messages for the model.

use llm::{Message, ToolCall};

use super::tokens;
use crate::{
    command::{Command, Status},
    conversation::{Conversation, Role},
};

/// The most bytes of one result that a model reads.
const MAX_RESULT: usize = 24_000;
/// The fewest bytes that a result is cut to, to fit the context.
const MIN_RESULT: usize = 200;

/// Renders the newest segments that fit `budget` tokens. A segment is a message from the person and
/// all that followed it. Returns `None` if the last segment does not fit, even with its results
/// cut.
pub(super) fn render(
    conversation: &Conversation,
    is_native: bool,
    budget: usize,
    notices: &mut Vec<String>,
) -> Option<Vec<Message>> {
    let segments: Vec<_> =
        conversation.messages.chunk_by(|_, next| next.role != Role::User).collect();
    let (latest, earlier) = segments.split_last()?;
    let total = |messages: &[Message]| messages.iter().map(tokens::in_message).sum::<usize>();

    let limits = std::iter::successors(Some(MAX_RESULT), |limit| {
        Some(limit * 3 / 4).filter(|&less| less >= MIN_RESULT)
    });
    let fitted = limits
        .map(|limit| Renderer { conversation, is_native, limit })
        .find(|renderer| total(&renderer.segment(latest)) <= budget)?;
    let (mut messages, mut kept) = (fitted.segment(latest), 0);
    for segment in earlier.iter().rev() {
        let older = fitted.segment(segment);
        if total(&older) + total(&messages) > budget {
            break;
        }
        messages.splice(..0, older);
        kept += 1;
    }

    if kept < earlier.len() {
        notices.push(format!("To fit the model's context, it was not shown your first {} of {} messages, or what came of them.", earlier.len() - kept, segments.len()));
    }
    let shown = segments.iter().skip(earlier.len() - kept).copied().flatten();
    let results = shown
        .filter(|message| message.role == Role::Result)
        .filter_map(|message| fitted.command(&message.text)?.outcome.as_ref());
    if results.into_iter().any(|outcome| outcome.text.len() > fitted.limit) {
        notices.push(format!(
            "The model was shown only the first {} bytes of a long result.",
            fitted.limit
        ));
    }
    Some(messages)
}

struct Renderer<'a> {
    conversation: &'a Conversation,
    is_native: bool,
    /// The most bytes to show of each result.
    limit: usize,
}

impl Renderer<'_> {
    /// Renders one segment. A command is placed where its result arrived, which may be long after
    /// it was proposed.
    fn segment(&self, stored: &[crate::conversation::Message]) -> Vec<Message> {
        let has_result_marker = |command: &Command| {
            self.conversation
                .messages
                .iter()
                .any(|marker| marker.role == Role::Result && marker.text == command.id)
        };
        let mut messages = Vec::new();
        for message in stored {
            match message.role {
                Role::User => messages.push(Message::User(message.text.clone())),
                Role::Result => self
                    .command(&message.text)
                    .into_iter()
                    .for_each(|command| self.call(command, &mut messages)),
                Role::Assistant => {
                    messages.extend((!message.text.is_empty()).then(|| Message::Assistant {
                        text: message.text.clone(),
                        calls: Vec::new(),
                    }));
                    self.conversation
                        .commands_of(message)
                        .filter(|command| !has_result_marker(command))
                        .for_each(|command| self.call(command, &mut messages));
                }
            }
        }
        messages
    }

    fn command(&self, id: &str) -> Option<&Command> {
        self.conversation.commands.iter().find(|command| command.id == id)
    }

    /// Appends a command and its result, as a native tool call or as text.
    fn call(&self, command: &Command, messages: &mut Vec<Message>) {
        let (name, arguments) = (
            command.proposal.tool.name.clone(),
            wire::raw(&command.proposal.arguments).to_string(),
        );
        let prose = match messages.pop_if(|last| matches!(last, Message::Assistant { .. })) {
            Some(Message::Assistant { text, .. }) => text,
            _ => String::new(),
        };
        let result = self.result(command);
        if self.is_native {
            let id = command.id.chars().rev().take(9).collect();
            let attachments = command.proposal.attachments.clone().unwrap_or_default();
            let call = ToolCall { id, name, arguments, attachments };
            messages.extend([
                Message::Assistant { text: prose, calls: vec![call.clone()] },
                Message::Result { call, text: result },
            ]);
        } else {
            let text =
                format!("{prose}\n<command>\ntool: {name}\nparameters: {arguments}\n</command>")
                    .trim()
                    .to_owned();
            // A result must not be able to close its own tag and then pose as the person.
            let result = format!(
                "<result of=\"{name}\">\n{}\n</result>",
                result.replace("</result", "< /result")
            );
            messages
                .extend([Message::Assistant { text, calls: Vec::new() }, Message::User(result)]);
        }
    }

    /// Describes a command's result for the model, or why it has none.
    fn result(&self, command: &Command) -> String {
        let Some(outcome) = &command.outcome else {
            return match command.status {
                Status::Pending => "Not run: the person has not decided yet.",
                Status::Running => "It is still running.",
                _ => "Not run: the person did not approve it.",
            }
            .into();
        };
        let (shown, rest) = outcome.text.split_at(outcome.text.floor_char_boundary(self.limit));
        let lead = if outcome.status == Status::Completed { "" } else { "It failed: " };
        let cut = if rest.is_empty() { "" } else { "\n[The rest is cut.]" };
        let confirm = if command.confirmation().is_some() {
            "\nThis is a preview. The person has a Confirm button for it, so propose nothing."
        } else {
            ""
        };
        format!("{lead}{shown}{cut}{confirm}")
    }
}
