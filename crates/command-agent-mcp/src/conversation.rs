//! Stored conversations.

use identity::Caller;
use schemars::JsonSchema;
use serde::Serialize;
use store::{AnyRow, Row, Sql, now};

use crate::{
    agent::Agent,
    command::Command,
    error::{Error, Result},
};

pub(crate) struct Conversation {
    pub(crate) summary: ConversationSummary,
    pub(crate) messages: Vec<Message>,
    pub(crate) commands: Vec<Command>,
    pub(crate) version: Version,
}

pub(crate) struct ConversationSummary {
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) model: Option<String>,
    pub(crate) uses_tools: bool,
    pub(crate) updated_at: i64,
}

pub(crate) struct Message {
    pub(crate) number: i64,
    pub(crate) role: Role,
    /// For a result, its command's id.
    pub(crate) text: String,
    pub(crate) state: MessageState,
    pub(crate) notices: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Role {
    User,
    Assistant,
    Result,
}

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

/// Digests that change when the conversation does. A lapsed deadline is a change that nobody writes.
#[derive(Clone, PartialEq)]
pub(crate) struct Version {
    /// Of its messages' and commands' states.
    pub(crate) steps: String,
    /// Of those, and of how far each has got.
    pub(crate) detail: String,
}

impl Conversation {
    pub(crate) fn commands_of(&self, message: &Message) -> impl Iterator<Item = &Command> {
        let number = message.number;
        self.commands.iter().filter(move |command| command.message == number)
    }

    pub(crate) fn is_writing(&self) -> bool {
        self.messages.iter().any(|message| message.state == MessageState::Writing)
    }

    /// Without the marks for results.
    pub(crate) fn visible_messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.iter().filter(|message| message.role != Role::Result)
    }
}

impl ConversationSummary {
    pub(crate) fn select(caller: &Caller) -> Sql {
        Sql::new("SELECT * FROM conversations WHERE realm = ? AND subject = ?")
            .bind(&caller.realm)
            .bind(&caller.subject)
    }

    fn from_row(row: &AnyRow) -> store::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            title: row.try_get("title")?,
            model: row.try_get("model")?,
            uses_tools: row.try_get::<i64, _>("uses_tools")? != 0,
            updated_at: row.try_get("updated_at")?,
        })
    }
}

impl Message {
    /// The statement that adds one at the end, and gives its number. The conversation must be locked.
    pub(crate) fn append(
        conversation_id: &str,
        role: Role,
        text: &str,
        writing_until: Option<i64>,
    ) -> Sql {
        let state =
            if writing_until.is_some() { MessageState::Writing } else { MessageState::Done };
        Sql::new("INSERT INTO messages (conversation_id, number, role, text, state, deadline, created_at)")
            .push("SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ?, ?, ? FROM messages WHERE conversation_id = ? RETURNING number")
            .bind(conversation_id)
            .bind(<&str>::from(role))
            .bind(text)
            .bind(<&str>::from(state))
            .bind(writing_until.unwrap_or_default())
            .bind(now())
            .bind(conversation_id)
    }

    fn from_row(row: &AnyRow) -> store::Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        let unreadable = |error| store::Error::Decode(Box::new(error));
        let (mut state, mut notices): (_, Vec<_>) = (
            text("state")?.parse().map_err(unreadable)?,
            text("notices")?.lines().map(str::to_owned).collect(),
        );
        if state == MessageState::Writing && row.try_get::<i64, _>("deadline")? <= now() {
            state = MessageState::Failed;
            notices.push("The server stopped while the model was writing.".into());
        }
        Ok(Self {
            number: row.try_get("number")?,
            role: text("role")?.parse().map_err(unreadable)?,
            text: text("text")?,
            state,
            notices,
        })
    }
}

impl Agent {
    /// Most recently used first.
    pub(crate) async fn summaries(
        &self,
        caller: &Caller,
        offset: u32,
        limit: u32,
    ) -> store::Result<Vec<ConversationSummary>> {
        let select = ConversationSummary::select(caller)
            .push("ORDER BY updated_at DESC, id LIMIT ? OFFSET ?")
            .bind(i64::from(limit))
            .bind(i64::from(offset));
        self.database.read(select).await?.iter().map(ConversationSummary::from_row).collect()
    }

    pub(crate) async fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation> {
        let rows = self
            .database
            .read(ConversationSummary::select(caller).push("AND id = ?").bind(id.trim()))
            .await?;
        let summary =
            ConversationSummary::from_row(rows.first().ok_or(Error::NotFound("conversation"))?)?;
        // In this order, a version is never newer than what it names, nor a reply done without its commands.
        let version = self.version(&summary.id).await?;
        let messages = self
            .database
            .read(
                Sql::new("SELECT * FROM messages WHERE conversation_id = ? ORDER BY number")
                    .bind(&summary.id),
            )
            .await?;
        let commands = self
            .database
            .read(
                Sql::new("SELECT * FROM commands WHERE conversation_id = ? ORDER BY id")
                    .bind(&summary.id),
            )
            .await?;
        Ok(Conversation {
            messages: messages.iter().map(Message::from_row).collect::<store::Result<_>>()?,
            commands: commands.iter().map(Command::from_row).collect::<store::Result<_>>()?,
            summary,
            version,
        })
    }

    /// Returns once `has_changed` holds for the conversation's version.
    pub(crate) async fn await_change(
        &self,
        id: &str,
        has_changed: impl Fn(&Version) -> bool,
    ) -> store::Result<()> {
        while !has_changed(&self.version(id).await?) {
            self.pause().await;
        }
        Ok(())
    }

    async fn version(&self, id: &str) -> store::Result<Version> {
        let select = Sql::new("SELECT number || state AS step, state, deadline, length(text) AS size FROM messages WHERE conversation_id = ? UNION ALL")
            .push("SELECT id || state || coalesce(hold, ''), state, deadline, length(progress) FROM commands WHERE conversation_id = ? ORDER BY 1");
        let (mut steps, mut sizes) = (Vec::new(), Vec::<i64>::new());
        for row in self.database.read(select.bind(id).bind(id)).await? {
            let is_open = matches!(
                &*row.try_get::<String, _>("state")?,
                "writing" | "pending" | "approved" | "running"
            );
            steps.push((
                row.try_get::<String, _>("step")?,
                is_open && row.try_get::<i64, _>("deadline")? <= now(),
            ));
            sizes.push(row.try_get("size")?);
        }
        let short = |digest: String| format!("{digest:.12}");
        Ok(Version {
            steps: short(wire::fingerprint(&steps)),
            detail: short(wire::fingerprint(&(steps, sizes))),
        })
    }

    /// Whatever is running in it is stopped.
    pub(crate) async fn delete(&self, caller: &Caller, id: &str) -> store::Result<()> {
        let delete =
            Sql::new("DELETE FROM conversations WHERE realm = ? AND subject = ? AND id = ?");
        self.database
            .write(delete.bind(&caller.realm).bind(&caller.subject).bind(id))
            .await
            .map(drop)
    }
}
