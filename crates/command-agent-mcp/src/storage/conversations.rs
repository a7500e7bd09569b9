//! Reading and deleting conversations.

use store::{Database, FromRow, Owner, Rows, Sql, Timestamp};

use super::{changes::Changes, commands, messages};
use crate::{
    conversation::{Conversation, ConversationSummary, Version},
    error::{Error, Result},
};

/// Reads conversations, waits for them to change, and deletes them. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Conversations {
    database: Database,
    changes: Changes,
}

/// What one message or command adds to its conversation's [`Version`].
#[derive(FromRow)]
struct VersionRow {
    /// Its key and its state, as one text.
    step: String,
    state: String,
    deadline: Timestamp,
    /// The length of a message's text or of a command's progress.
    size: i64,
}

impl Conversations {
    pub(crate) fn new(database: Database, changes: Changes) -> Self {
        Self { database, changes }
    }

    /// Lists `owner`'s conversations, the most recently used first. With `words`, only those in which
    /// the person has written them.
    pub(crate) async fn list(
        &self,
        owner: &Owner,
        words: Option<&str>,
        offset: u32,
        limit: u32,
    ) -> store::Result<Vec<ConversationSummary>> {
        let select = select_owned(owner)
            .append(words.map(has_words).unwrap_or_default())
            .push("ORDER BY updated_at DESC, id LIMIT ? OFFSET ?")
            .bind(i64::from(limit))
            .bind(i64::from(offset));
        self.database.read(select).await?.all()
    }

    /// Reads one of `owner`'s conversations, without its messages and commands.
    pub(crate) async fn summary(&self, owner: &Owner, id: &str) -> Result<ConversationSummary> {
        let select = select_owned(owner).push("AND id = ?").bind(id.trim());
        self.database.read(select).await?.optional()?.ok_or(Error::NotFound("conversation"))
    }

    /// Reads one of `owner`'s conversations in full.
    pub(crate) async fn get(&self, owner: &Owner, id: &str) -> Result<Conversation> {
        let summary = self.summary(owner, id).await?;
        let read = async |select| self.database.read(Sql::new(select).bind(&summary.id)).await;
        // The order matters: the version must not be newer than the rows, and a reply that is
        // done must come with its commands.
        let version = self.version(&summary.id).await?;
        let messages =
            read("SELECT * FROM messages WHERE conversation_id = ? ORDER BY number").await?;
        let commands = read("SELECT * FROM commands WHERE conversation_id = ? ORDER BY id").await?;
        Ok(Conversation {
            summary,
            messages: messages::decode(&messages)?,
            commands: commands::decode(&commands)?,
            version,
        })
    }

    /// Waits until `has_changed` accepts the conversation's version.
    pub(crate) async fn await_change(
        &self,
        id: &str,
        has_changed: impl Fn(&Version) -> bool,
    ) -> store::Result<()> {
        while !has_changed(&self.version(id).await?) {
            self.changes.wait().await;
        }
        Ok(())
    }

    /// Deletes one of `owner`'s conversations. Its turn and its runs notice that, and stop.
    pub(crate) async fn delete(&self, owner: &Owner, id: &str) -> store::Result<()> {
        let delete = Sql::new("DELETE FROM conversations WHERE id = ? AND").bind(id);
        self.database.write(delete.append(owner.filter())).await.map(drop)
    }

    async fn version(&self, id: &str) -> store::Result<Version> {
        let select =
            Sql::new("SELECT number || state AS step, state, deadline, length(text) AS size")
                .push("FROM messages WHERE conversation_id = ? UNION ALL")
                .push("SELECT id || state || coalesce(hold, ''), state, deadline, length(progress)")
                .push("FROM commands WHERE conversation_id = ? ORDER BY 1");
        let rows: Vec<VersionRow> = self.database.read(select.bind(id).bind(id)).await?.all()?;
        let now = Timestamp::now();
        let steps: Vec<_> = rows.iter().map(|row| (&row.step, row.has_lapsed(now))).collect();
        let sizes: Vec<_> = rows.iter().map(|row| row.size).collect();
        Ok(Version {
            steps: format!("{:.12}", wire::fingerprint(&steps)),
            detail: format!("{:.12}", wire::fingerprint(&(steps, sizes))),
        })
    }
}

impl VersionRow {
    fn has_lapsed(&self, now: Timestamp) -> bool {
        matches!(&*self.state, "writing" | "pending" | "approved" | "running")
            && self.deadline <= now
    }
}

fn select_owned(owner: &Owner) -> Sql {
    Sql::new("SELECT * FROM conversations WHERE").append(owner.filter())
}

fn has_words(words: &str) -> Sql {
    Sql::new("AND EXISTS (SELECT 1 FROM messages WHERE conversation_id = conversations.id")
        .push("AND role = 'user' AND replace(lower(text), lower(?), '') <> lower(text))")
        .bind(words)
}
