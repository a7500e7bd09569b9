//! Acting on feedback that is already stored.

use identity::{Caller, Reach};
use store::{
    Param, Row, Sql, Transaction,
    jobs::{self, Job},
};

use crate::{
    analysis::{Analyser, AnalysisJob},
    inbox::{Error, Inbox, visible_to},
    item::{Item, Status},
};

pub(crate) const MAX_NOTE: usize = 2000;
/// Keeps the transaction short, since on SQLite it holds up new feedback.
const REQUEUE_BATCH: i64 = 1000;

#[derive(Clone, Copy)]
pub(crate) enum NoteChange<'a> {
    Keep,
    Set(&'a str),
    Clear,
}

/// What to change of an item.
pub(crate) struct Edit<'a> {
    pub(crate) status: Option<Status>,
    pub(crate) note: NoteChange<'a>,
}

impl Edit<'_> {
    /// The note that `item` would have afterwards.
    pub(crate) fn note_of<'a>(&'a self, item: &'a Item) -> Option<&'a str> {
        match self.note {
            NoteChange::Keep => item.note.as_deref(),
            NoteChange::Set(note) => Some(note),
            NoteChange::Clear => None,
        }
    }
}

pub(crate) struct Requeued {
    pub(crate) count: usize,
    pub(crate) more: bool,
}

impl Inbox {
    /// Makes the edit that `decide` gives for the item as it is, which nobody can change meanwhile.
    pub(crate) async fn update<'a, E: From<Error>>(
        &self,
        caller: &Caller,
        id: &str,
        decide: impl FnOnce(&Item) -> Result<Edit<'a>, E>,
    ) -> Result<Item, E> {
        let (transaction, item) = self.lock_item(caller, id.trim()).await?;
        let edit = decide(&item)?;
        Ok(save(transaction, caller, &item, &edit).await?)
    }

    async fn lock_item(&self, caller: &Caller, id: &str) -> Result<(Transaction, Item), Error> {
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("feedback item {id}")).await?;
        let select = Sql::new("SELECT")
            .push(Item::COLUMNS)
            .push("FROM feedback WHERE id = ? AND")
            .bind(id)
            .append(visible_to(caller));
        let row = transaction.run(select).await?.pop().ok_or_else(Error::not_found)?;
        Ok((transaction, Item::from_row(&row)?))
    }

    /// Queues the items whose analysis could turn out better: failed ones, and those that the
    /// configured model has not seen. Others would cost a model call for the same answer.
    pub(crate) async fn reanalyse(
        &self,
        caller: &Caller,
        id: Option<&str>,
    ) -> Result<Requeued, Error> {
        let mut chosen = visible_to(caller);
        if let Some(id) = id {
            chosen = chosen.push("AND id = ?").bind(id.trim());
            let existing = Sql::new("SELECT id FROM feedback WHERE").append(chosen.clone());
            self.database.read(existing).await?.pop().ok_or_else(Error::not_found)?;
        }
        let improvable = match &self.worker.job().analyser {
            // The word list never replaces a model's analysis.
            Analyser::BuiltIn => Sql::new("analysis_status = 'failed' AND analyser IS NULL"),
            Analyser::Model(model) => Sql::new(
                "(analysis_status = 'failed' OR (analysis_status = 'completed' AND analyser <> ?))",
            )
            .bind(model.name()),
        };
        let candidates =
            Sql::new("SELECT id FROM feedback WHERE").append(chosen).push("AND").append(improvable);

        let mark =
            Sql::new("UPDATE feedback SET analysis_status = 'pending', analysis_error = NULL")
                .push("WHERE id IN (")
                .append(candidates.clone())
                .push("ORDER BY created_at DESC LIMIT ?) RETURNING id")
                .bind(REQUEUE_BATCH);
        let mut transaction = self.database.begin().await?;
        let marked = transaction.run(mark).await?;
        for row in &marked {
            jobs::enqueue(&mut transaction, AnalysisJob::KIND, &row.try_get::<String, _>("id")?)
                .await?;
        }
        let more = !transaction.run(candidates.push("LIMIT 1")).await?.is_empty();
        transaction.commit().await?;
        self.worker.wake();
        Ok(Requeued { count: marked.len(), more })
    }
}

/// Whether `caller` may set or remove the item's note: its author may, and an admin over the item.
pub(crate) fn may_write_note(caller: &Caller, item: &Item) -> bool {
    let is_author = item
        .noted_by
        .as_ref()
        .is_some_and(|(realm, subject)| *realm == caller.realm && *subject == caller.subject);
    let is_admin = match caller.reach() {
        Reach::Own => false,
        Reach::Organization => item.realm == caller.realm && item.organization == caller.org,
        Reach::Everyone => true,
    };
    item.note.is_none() || is_author || is_admin
}

async fn save(
    mut transaction: Transaction,
    caller: &Caller,
    item: &Item,
    edit: &Edit<'_>,
) -> Result<Item, Error> {
    let mut changes = vec![("triaged_at", store::now().into())];
    changes.extend(edit.status.map(|status| ("status", status.as_ref().into())));
    let note = edit.note_of(item);
    if note != item.note.as_deref() {
        if !may_write_note(caller, item) {
            return Err(Error::Refused(
                "Only its author or an admin can change this note, so nothing was changed. To answer it, send new feedback.".into(),
            ));
        }
        changes.extend(note_columns(caller, note));
    }
    let update = Sql::update("feedback", changes)
        .push("WHERE id = ? RETURNING")
        .bind(&item.id)
        .push(Item::COLUMNS);
    let row = transaction.run(update).await?.pop().ok_or_else(Error::not_found)?;
    transaction.commit().await?;
    Ok(Item::from_row(&row)?)
}

fn note_columns(author: &Caller, note: Option<&str>) -> [(&'static str, Param); 5] {
    [
        ("note", note.into()),
        ("note_realm", note.map(|_| author.realm.as_str()).into()),
        ("note_subject", note.map(|_| author.subject.as_str()).into()),
        ("note_author", note.map(|_| author.display_name()).into()),
        ("noted_at", note.map(|_| store::now()).into()),
    ]
}
