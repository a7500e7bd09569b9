//! Writing messages. Each append holds its conversation's lock, so that at most one reply at a time
//! is being written in a conversation, on any replica.

use std::time::Duration;

use store::{AnyRow, Database, FromRow, Owner, Rows, Sql, Timestamp, Transaction};

use super::{changes::Changes, commands};
use crate::{
    command::Command,
    conversation::{Message, MessageState, Reply, Role},
    error::{Error, Result, refuse},
};

/// How long an unfinished reply lasts without a write. After that it counts as interrupted.
pub(crate) const LEASE: Duration = Duration::from_secs(8);
const MAX_MESSAGES: i64 = 500;
/// The most replies that one person may have in progress.
const MAX_OPEN_REPLIES: i64 = 3;

/// Appends messages to conversations, and updates the replies that are being written.
///
/// A method that returns a [`ReplyId`] has opened an empty reply, which its caller must write.
pub(crate) struct Messages {
    database: Database,
    changes: Changes,
}

/// The key of a message from the model.
#[derive(Clone)]
pub(crate) struct ReplyId {
    pub(crate) conversation_id: String,
    pub(crate) number: i64,
}

/// A person's validated request for a reply.
pub(crate) struct TurnRequest<'a> {
    pub(crate) destination: Destination<'a>,
    /// The person's message. `None` asks the model to answer again.
    pub(crate) text: Option<&'a str>,
    /// The model to use from now on. `None` keeps the conversation's.
    pub(crate) model: Option<&'a str>,
    /// Whether to offer tools from now on. `None` keeps the conversation's setting.
    pub(crate) uses_tools: Option<bool>,
}

/// The conversation that a request goes to.
pub(crate) enum Destination<'a> {
    New { title: String },
    Existing { id: &'a str },
}

#[derive(FromRow)]
struct MessageRow {
    number: i64,
    role: Role,
    text: String,
    state: MessageState,
    deadline: Timestamp,
    /// One notice on each line.
    notices: String,
}

impl Messages {
    pub(crate) fn new(database: Database, changes: Changes) -> Self {
        Self { database, changes }
    }

    /// Stores a person's message and settings, and opens the reply to it.
    pub(crate) async fn add_request(
        &self,
        owner: &Owner,
        request: TurnRequest<'_>,
    ) -> Result<ReplyId> {
        let mut transaction = self.database.begin().await?;
        // The limit on open replies spans all of a person's conversations.
        transaction.lock(&format!("agent {} {}", owner.realm, owner.subject)).await?;
        let id = find_or_create(&mut transaction, owner, request.destination).await?;
        transaction.lock(&id).await?;
        check_limits(&mut transaction, owner, &id).await?;

        let update = Sql::new("UPDATE conversations SET updated_at = ?,")
            .push("model = coalesce(?, model), uses_tools = coalesce(?, uses_tools) WHERE id = ?")
            .bind(Timestamp::now())
            .bind(request.model)
            .bind(request.uses_tools.map(i64::from))
            .bind(&id);
        transaction.run(update).await?;
        if let Some(text) = request.text {
            append(&mut transaction, &id, Role::User, text).await?;
        }
        let reply = open_reply(&mut transaction, &id).await?;
        self.commit(transaction).await?;
        Ok(reply)
    }

    /// Marks the place at which a command ended. Opens a reply to explain the result, unless
    /// another reply is being written.
    pub(crate) async fn add_result(&self, command: &Command) -> store::Result<Option<ReplyId>> {
        let id = &command.conversation_id;
        let mut transaction = self.database.begin().await?;
        transaction.lock(id).await?;
        append(&mut transaction, id, Role::Result, &command.id).await?;
        let reply = open_reply_to_result(&mut transaction, id).await?;
        self.commit(transaction).await?;
        Ok(reply)
    }

    /// Stores a reply's text so far and renews its lease. Returns false if the reply is no longer
    /// open: it was stopped or deleted, or its lease ran out.
    pub(crate) async fn save_draft(&self, id: &ReplyId, prose: &str) -> store::Result<bool> {
        let columns = [("text", prose.into()), ("deadline", (Timestamp::now() + LEASE).into())];
        let updated = self.database.write(if_open(Sql::update("messages", columns), id)).await?;
        self.changes.notify();
        Ok(!updated.is_empty())
    }

    /// Ends a reply and stores its commands, if it is still open. Opens another reply if a result
    /// has arrived in the meantime.
    pub(crate) async fn finish_reply(
        &self,
        id: &ReplyId,
        state: MessageState,
        reply: &Reply,
    ) -> store::Result<Option<ReplyId>> {
        let notices: Vec<_> =
            reply.notices.iter().map(|notice| notice.replace('\n', " ")).collect();
        let columns = [
            ("state", <&str>::from(state).into()),
            ("text", (&reply.prose).into()),
            ("notices", (&notices.join("\n")).into()),
        ];
        let mut transaction = self.database.begin().await?;
        transaction.lock(&id.conversation_id).await?;
        if transaction.run(if_open(Sql::update("messages", columns), id)).await?.is_empty() {
            return Ok(None);
        }
        for proposal in &reply.proposals {
            transaction
                .run(commands::insert(&id.conversation_id, id.number, None, proposal))
                .await?;
        }
        let next = open_reply_to_result(&mut transaction, &id.conversation_id).await?;
        self.commit(transaction).await?;
        Ok(next)
    }

    /// Marks a conversation's unfinished reply as failed.
    pub(crate) async fn stop_reply(&self, conversation_id: &str) -> store::Result<()> {
        let stop =
            Sql::new("UPDATE messages SET state = 'failed', notices = 'You stopped this reply.'")
                .push("WHERE conversation_id = ? AND state = 'writing'");
        self.database.write(stop.bind(conversation_id)).await?;
        self.changes.notify();
        Ok(())
    }

    async fn commit(&self, transaction: Transaction) -> store::Result<()> {
        transaction.commit().await?;
        self.changes.notify();
        Ok(())
    }
}

/// Decodes whole rows of the table. A reply whose lease has run out is read as failed.
pub(super) fn decode(rows: &[AnyRow]) -> store::Result<Vec<Message>> {
    let now = Timestamp::now();
    Ok(rows.all::<MessageRow>()?.into_iter().map(|row| row.into_message(now)).collect())
}

impl MessageRow {
    fn into_message(self, now: Timestamp) -> Message {
        let Self { number, role, text, mut state, deadline, notices } = self;
        let mut notices: Vec<_> = notices.lines().map(str::to_owned).collect();
        if state == MessageState::Writing && deadline <= now {
            state = MessageState::Failed;
            notices.push("The server stopped while the model was writing.".into());
        }
        Message { number, role, text, state, notices }
    }
}

/// Returns the id of `owner`'s conversation, after creating it if it is a new one.
async fn find_or_create(
    transaction: &mut Transaction,
    owner: &Owner,
    destination: Destination<'_>,
) -> Result<String> {
    match destination {
        Destination::Existing { id } => {
            let select = Sql::new("SELECT id FROM conversations WHERE id = ? AND").bind(id);
            let found = transaction.run(select.append(owner.filter())).await?;
            found.optional_scalar()?.ok_or(Error::NotFound("conversation"))
        }
        Destination::New { title } => {
            let id = uuid::Uuid::new_v4().to_string();
            let row = [
                ("id", (&id).into()),
                ("realm", (&owner.realm).into()),
                ("subject", (&owner.subject).into()),
                ("title", (&title).into()),
                ("uses_tools", true.into()),
                ("updated_at", Timestamp::now().into()),
            ];
            transaction.run(Sql::insert("conversations", row)).await?;
            Ok(id)
        }
    }
}

/// Refuses a new request if the conversation is busy or full, or its owner has too many replies open.
async fn check_limits(transaction: &mut Transaction, owner: &Owner, id: &str) -> Result<()> {
    if has_open_reply(transaction, id).await? {
        return refuse(
            "The model is still answering in this conversation, so this was not sent. Wait for it.",
        );
    }
    let open_replies = count_open_replies()
        .push("AND conversation_id IN (SELECT id FROM conversations WHERE")
        .append(owner.filter())
        .push(")");
    if transaction.run(open_replies).await?.scalar::<i64>()? >= MAX_OPEN_REPLIES {
        return refuse(format!(
            "You have reached the limit of {MAX_OPEN_REPLIES} replies at once, so this was not sent. Wait for those."
        ));
    }
    let messages = Sql::new("SELECT count(*) FROM messages WHERE conversation_id = ?").bind(id);
    if transaction.run(messages).await?.scalar::<i64>()? >= MAX_MESSAGES {
        return refuse(format!(
            "This conversation has reached the limit of {MAX_MESSAGES} messages. Start a new one."
        ));
    }
    Ok(())
}

/// Opens a reply if the conversation ends with a result and has no open reply.
async fn open_reply_to_result(
    transaction: &mut Transaction,
    id: &str,
) -> store::Result<Option<ReplyId>> {
    let select = Sql::new("SELECT role FROM messages WHERE conversation_id = ?")
        .push("ORDER BY number DESC LIMIT 1")
        .bind(id);
    let last_role = transaction.run(select).await?.optional_scalar::<Role>()?;
    if last_role != Some(Role::Result) || has_open_reply(transaction, id).await? {
        return Ok(None);
    }
    open_reply(transaction, id).await.map(Some)
}

async fn open_reply(transaction: &mut Transaction, id: &str) -> store::Result<ReplyId> {
    let number = append(transaction, id, Role::Assistant, "").await?;
    Ok(ReplyId { conversation_id: id.to_owned(), number })
}

/// Appends a message to a locked conversation, and returns its number. A reply starts with a
/// lease; any other message is done at once.
async fn append(
    transaction: &mut Transaction,
    id: &str,
    role: Role,
    text: &str,
) -> store::Result<i64> {
    let now = Timestamp::now();
    let (state, deadline) = match role {
        Role::Assistant => (MessageState::Writing, now + LEASE),
        Role::User | Role::Result => (MessageState::Done, Timestamp::UNIX_EPOCH),
    };
    let insert = Sql::new("INSERT INTO messages")
        .push("(conversation_id, number, role, text, state, deadline, created_at)")
        .push("SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ?, ?, ?")
        .push("FROM messages WHERE conversation_id = ? RETURNING number")
        .bind(id)
        .bind(<&str>::from(role))
        .bind(text)
        .bind(<&str>::from(state))
        .bind(deadline)
        .bind(now)
        .bind(id);
    transaction.run(insert).await?.scalar()
}

async fn has_open_reply(transaction: &mut Transaction, id: &str) -> store::Result<bool> {
    let count = count_open_replies().push("AND conversation_id = ?").bind(id);
    Ok(transaction.run(count).await?.scalar::<i64>()? > 0)
}

fn count_open_replies() -> Sql {
    Sql::new("SELECT count(*) FROM messages WHERE state = 'writing' AND deadline > ?")
        .bind(Timestamp::now())
}

/// Limits `update` to one reply, and to while it is open. The statement returns a row if it applied.
fn if_open(update: Sql, id: &ReplyId) -> Sql {
    update
        .push("WHERE conversation_id = ? AND number = ? AND state = 'writing' AND deadline > ?")
        .push("RETURNING number")
        .bind(&id.conversation_id)
        .bind(id.number)
        .bind(Timestamp::now())
}
