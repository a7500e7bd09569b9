use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use store::Owner;

use crate::{agent::Agent, conversation::ConversationSummary};

const PAGE: u8 = 50;

pub(super) struct ListConversations;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    conversations: Vec<Entry>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    conversation_id: String,
    title: String,
    updated_at: String,
}

impl Tool for ListConversations {
    const NAME: &str = "list_conversations";
    const TITLE: &str = "List conversations";
    const DESCRIPTION: &str = "List the person's conversations with the command agent, latest first. Use it to find an id.";
    const EFFECT: Effect = Effect::Reads;

    type State = Arc<Agent>;
    type Input = Input;
    type Output = Output;

    async fn run(agent: &Arc<Agent>, input: Input, call: &Call) -> Result<Output, ToolError> {
        let offset: u32 =
            input.cursor.map_or(Ok(0), |cursor| cursor.trim().parse()).map_err(|_| {
                ToolError::Refused(
                    "`cursor` is not a `next_cursor` of this tool. Start without one.".into(),
                )
            })?;
        let owner = Owner::of(&call.caller);
        let summaries = agent.conversations.list(&owner, None, offset, u32::from(PAGE) + 1).await?;
        let entry = |summary: ConversationSummary| Entry {
            conversation_id: summary.id,
            title: summary.title,
            updated_at: format!("{:.0}", summary.updated_at),
        };
        Ok(Output {
            next_cursor: (summaries.len() > PAGE.into())
                .then(|| offset.saturating_add(PAGE.into()).to_string()),
            conversations: summaries.into_iter().take(PAGE.into()).map(entry).collect(),
        })
    }
}
