//! When the model gets a turn. It has one at a time in a conversation.

mod turn;

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use store::{Row, Sql, Transaction, millis, now};
use turn::Turn;

use crate::{
    agent::Agent,
    command::{Command, Status},
    conversation::{ConversationSummary, Message, Role},
    error::{Error, Result, refuse},
    requester::Requester,
};

pub(crate) const MAX_MESSAGE: usize = 20_000;
const MAX_MESSAGES: i64 = 500;
const MAX_AT_ONCE: i64 = 3;
/// How long after its process dies that a reply counts as interrupted.
const LEASE: Duration = Duration::from_secs(8);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChatRequest {
    /// Without it, a new conversation.
    pub(crate) conversation_id: Option<String>,
    /// Without it, the model answers again.
    pub(crate) message: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) uses_tools: Option<bool>,
}

impl Agent {
    /// Stores the message and starts the reply. Gives the conversation's id and the reply's number.
    pub(crate) async fn send_message(
        self: &Arc<Self>,
        requester: Requester,
        request: ChatRequest,
    ) -> Result<(String, i64)> {
        let text = request.message.as_deref().map(str::trim);
        if text.is_some_and(|text| text.chars().count() > MAX_MESSAGE) {
            return refuse(format!(
                "The message is longer than the limit of {MAX_MESSAGE} characters. Shorten it."
            ));
        }
        if text.map_or(request.conversation_id.is_none(), str::is_empty) {
            return refuse("The message is blank. Write something.");
        }
        let model = match &request.model {
            Some(wanted) => Some(self.models.choose(Some(wanted)).await.map_err(Error::Refused)?),
            None => None,
        };

        let (caller, mut transaction) = (&requester.caller, self.database.begin().await?);
        transaction.lock(&format!("agent {} {}", caller.realm, caller.subject)).await?;
        let id = request
            .conversation_id
            .as_deref()
            .map_or_else(|| uuid::Uuid::new_v4().to_string(), |id| id.trim().to_owned());
        if request.conversation_id.is_none() {
            let title = text.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
            let row = [
                ("id", (&id).into()),
                ("realm", (&caller.realm).into()),
                ("subject", (&caller.subject).into()),
                ("title", (&format!("{title:.80}")).into()),
                ("uses_tools", 1.into()),
                ("updated_at", now().into()),
            ];
            transaction.run(Sql::insert("conversations", row)).await?;
        } else if transaction
            .run(ConversationSummary::select(caller).push("AND id = ?").bind(&id))
            .await?
            .is_empty()
        {
            return Err(Error::NotFound("conversation"));
        }
        transaction.lock(&id).await?;
        check_room(&mut transaction, &requester, &id).await?;

        let settings = Sql::new(
            "UPDATE conversations SET updated_at = ?, model = coalesce(?, model), uses_tools = coalesce(?, uses_tools) WHERE id = ?",
        );
        transaction
            .run(
                settings
                    .bind(now())
                    .bind(model.as_deref())
                    .bind(request.uses_tools.map(i64::from))
                    .bind(&id),
            )
            .await?;
        if let Some(text) = text {
            transaction.run(Message::append(&id, Role::User, text, None)).await?;
        }
        let number = self.start_turn(transaction, requester, &id).await?;
        Ok((id, number))
    }

    /// Keeps what has been written so far, and proposes nothing.
    pub(crate) async fn stop_reply(&self, requester: &Requester, id: &str) -> Result<()> {
        let id = self.conversation(&requester.caller, id).await?.summary.id;
        let stop = Sql::new(
            "UPDATE messages SET state = 'failed', notices = 'You stopped this reply.' WHERE conversation_id = ? AND state = 'writing'",
        );
        self.database.write(stop.bind(&id)).await?;
        self.announce();
        Ok(())
    }

    /// Marks the command's end in its conversation, and unless it was stopped has the model explain it.
    pub(crate) async fn explain_result(
        self: &Arc<Self>,
        requester: Requester,
        command: &Command,
    ) -> Result<()> {
        let was_stopped =
            self.command(&requester.caller, &command.id).await?.status == Status::Cancelled;
        if was_stopped {
            return Ok(());
        }
        let mut transaction = self.database.begin().await?;
        transaction.lock(&command.conversation_id).await?;
        transaction
            .run(Message::append(&command.conversation_id, Role::Result, &command.id, None))
            .await?;
        Ok(self.go_on(transaction, requester, &command.conversation_id).await?)
    }

    /// Commits, with a new turn if a result awaits one and nothing else is under way.
    async fn go_on(
        self: &Arc<Self>,
        mut transaction: Transaction,
        requester: Requester,
        id: &str,
    ) -> store::Result<()> {
        let last = transaction.run(Sql::new("SELECT role FROM messages WHERE conversation_id = ? ORDER BY number DESC LIMIT 1").bind(id)).await?;
        let awaits = last
            .first()
            .map(|row| row.try_get::<String, _>("role"))
            .transpose()?
            .is_some_and(|role| role == "result");
        if awaits
            && count(&mut transaction, writing().push("AND conversation_id = ?").bind(id)).await?
                == 0
        {
            self.start_turn(transaction, requester, id).await.map(drop)
        } else {
            transaction.commit().await
        }
    }

    async fn start_turn(
        self: &Arc<Self>,
        mut transaction: Transaction,
        requester: Requester,
        id: &str,
    ) -> store::Result<i64> {
        let added = transaction
            .run(Message::append(id, Role::Assistant, "", Some(now() + millis(LEASE))))
            .await?;
        let number = added.first().ok_or(store::Error::RowNotFound)?.try_get("number")?;
        transaction.commit().await?;
        self.announce();
        self.tasks.spawn(
            Turn { agent: Arc::clone(self), requester, conversation_id: id.to_owned(), number }
                .take(),
        );
        Ok(number)
    }
}

async fn check_room(transaction: &mut Transaction, requester: &Requester, id: &str) -> Result<()> {
    let own = writing().push(
        "AND conversation_id IN (SELECT id FROM conversations WHERE realm = ? AND subject = ?)",
    );
    if count(transaction, writing().push("AND conversation_id = ?").bind(id)).await? > 0 {
        refuse(
            "The model is still answering in this conversation, so this was not sent. Wait for it.",
        )
    } else if count(transaction, own.bind(&requester.caller.realm).bind(&requester.caller.subject))
        .await?
        >= MAX_AT_ONCE
    {
        refuse(format!(
            "You have reached the limit of {MAX_AT_ONCE} replies at once, so this was not sent. Wait for those."
        ))
    } else if count(
        transaction,
        Sql::new("SELECT count(*) AS count FROM messages WHERE conversation_id = ?").bind(id),
    )
    .await?
        >= MAX_MESSAGES
    {
        refuse(format!(
            "This conversation has reached the limit of {MAX_MESSAGES} messages. Start a new one."
        ))
    } else {
        Ok(())
    }
}

fn writing() -> Sql {
    Sql::new("SELECT count(*) AS count FROM messages WHERE state = 'writing' AND deadline > ?")
        .bind(now())
}

async fn count(transaction: &mut Transaction, select: Sql) -> store::Result<i64> {
    transaction.run(select).await?.first().ok_or(store::Error::RowNotFound)?.try_get("count")
}
