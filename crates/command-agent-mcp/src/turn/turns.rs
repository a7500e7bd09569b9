//! Starting and stopping turns, and storing each reply as it streams in.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use serde::Deserialize;
use store::Owner;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::{draft::Draft, generator::Generator};
use crate::{
    command::Command,
    conversation::{MessageState, Reply},
    error::{Error, Result, refuse},
    models::Models,
    requester::Requester,
    storage::{Conversations, Destination, LEASE, Messages, ReplyId, TurnRequest},
};

pub(crate) const MAX_MESSAGE_CHARS: usize = 20_000;
/// How often a draft that has changed is stored.
const SAVE_INTERVAL: Duration = Duration::from_millis(120);
const PANICKED: &str = "An internal error occurred. The operator's log has its cause.";

/// A person's request for a reply, as the page or the `chat` tool sends it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChatRequest {
    /// The conversation to continue. `None` starts a new one.
    pub(crate) conversation_id: Option<String>,
    /// The person's message. `None` asks the model to answer again.
    pub(crate) message: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) uses_tools: Option<bool>,
}

/// Runs the model's turns as background tasks, one at a time in each conversation.
pub(crate) struct Turns {
    pub(crate) conversations: Conversations,
    pub(crate) messages: Messages,
    pub(crate) models: Arc<Models>,
    pub(crate) generator: Generator,
    pub(crate) tasks: TaskTracker,
}

impl Turns {
    /// Stores a person's message and starts the reply, without waiting for it.
    pub(crate) async fn send_message(
        self: &Arc<Self>,
        requester: Requester,
        request: ChatRequest,
    ) -> Result<ReplyId> {
        let text = request.message.as_deref().map(str::trim);
        if text.is_some_and(|text| text.chars().count() > MAX_MESSAGE_CHARS) {
            return refuse(format!(
                "The message is longer than the limit of {MAX_MESSAGE_CHARS} characters. Shorten it."
            ));
        }
        let destination = match (&request.conversation_id, text) {
            (_, Some("")) | (None, None) => {
                return refuse("The message is blank. Write something.");
            }
            (None, Some(text)) => Destination::New { title: title_of(text) },
            (Some(id), _) => Destination::Existing { id: id.trim() },
        };
        let model = match &request.model {
            Some(wanted) => Some(self.models.choose(Some(wanted)).await.map_err(Error::Refused)?),
            None => None,
        };

        let request = TurnRequest {
            destination,
            text,
            model: model.as_deref(),
            uses_tools: request.uses_tools,
        };
        let reply = self.messages.add_request(&requester.owner(), request).await?;
        self.spawn(requester, reply.clone());
        Ok(reply)
    }

    /// Adds a command's result to its conversation, and has the model explain it. If a turn is
    /// running, the explanation follows that turn.
    pub(crate) async fn explain_result(
        self: &Arc<Self>,
        requester: Requester,
        command: &Command,
    ) -> store::Result<()> {
        if let Some(reply) = self.messages.add_result(command).await? {
            self.spawn(requester, reply);
        }
        Ok(())
    }

    /// Stops a conversation's turn. Its reply keeps the text so far, and proposes nothing.
    pub(crate) async fn stop(&self, owner: &Owner, conversation_id: &str) -> Result<()> {
        let conversation = self.conversations.summary(owner, conversation_id).await?;
        Ok(self.messages.stop_reply(&conversation.id).await?)
    }

    /// Starts the task that writes `reply`, and any further reply that its end opens.
    fn spawn(self: &Arc<Self>, requester: Requester, mut reply: ReplyId) {
        let turns = Arc::clone(self);
        self.tasks.spawn(async move {
            loop {
                match Box::pin(turns.take_turn(&requester, &reply)).await {
                    Ok(Some(next)) => reply = next,
                    Ok(None) => break,
                    Err(error) => {
                        tracing::warn!(%error, "cannot store a reply");
                        break;
                    }
                }
            }
        });
    }

    /// Writes one reply. Returns the next one to write, if a result arrived in the meantime.
    async fn take_turn(
        &self,
        requester: &Requester,
        id: &ReplyId,
    ) -> store::Result<Option<ReplyId>> {
        let draft = Draft::default();
        let generated = tokio::select! {
            generated = AssertUnwindSafe(self.generate(requester, id, &draft)).catch_unwind() => {
                generated.unwrap_or_else(|_| Err(PANICKED.into()))
            }
            () = self.save_until_stopped(id, &draft) => return Ok(None),
        };
        let (state, reply) = match generated {
            Ok(reply) => (MessageState::Done, reply),
            Err(why) => (
                MessageState::Failed,
                Reply { prose: draft.prose(), proposals: Vec::new(), notices: vec![why] },
            ),
        };
        self.messages.finish_reply(id, state, &reply).await
    }

    /// Generates the conversation's next reply. The error is a message for the person.
    async fn generate(
        &self,
        requester: &Requester,
        id: &ReplyId,
        draft: &Draft,
    ) -> Result<Reply, String> {
        let conversation = self
            .conversations
            .get(&requester.owner(), &id.conversation_id)
            .await
            .map_err(|_| "The conversation could not be read. Try again.")?;
        self.generator.reply(requester, &conversation, draft).await
    }

    /// Stores the draft as it grows, which also renews the reply's lease. Returns once the reply is
    /// no longer open.
    async fn save_until_stopped(&self, id: &ReplyId, draft: &Draft) {
        let mut saved_at = Instant::now();
        loop {
            tokio::time::sleep(SAVE_INTERVAL).await;
            if draft.take_change() || saved_at.elapsed() > LEASE / 8 {
                // A database error does not end the turn: a later save may succeed.
                if let Ok(false) = self.messages.save_draft(id, &draft.prose()).await {
                    return;
                }
                saved_at = Instant::now();
            }
        }
    }
}

/// Makes a conversation's title from its first message: one line of at most 80 characters.
fn title_of(message: &str) -> String {
    format!("{:.80}", message.split_whitespace().collect::<Vec<_>>().join(" "))
}
