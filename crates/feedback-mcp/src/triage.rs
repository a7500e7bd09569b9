//! Acting on feedback that is already stored.

use identity::Caller;
use store::{
    Row, Sql,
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

pub(crate) enum NoteChange<'a> {
    Keep,
    Set(&'a str),
    Clear,
}

pub(crate) struct Requeued {
    pub(crate) count: usize,
    pub(crate) more: bool,
}

impl Inbox {
    pub(crate) async fn update(
        &self,
        caller: &Caller,
        id: &str,
        status: Option<Status>,
        note: NoteChange<'_>,
    ) -> Result<Item, Error> {
        let mut changes = vec![("triaged_at", store::now().into())];
        changes.extend(status.map(|status| ("status", status.as_ref().into())));
        match note {
            NoteChange::Keep => {}
            NoteChange::Set(note) => changes.push(("note", note.into())),
            NoteChange::Clear => changes.push(("note", None::<&str>.into())),
        }
        let update = Sql::update("feedback", changes)
            .push("WHERE id = ? AND")
            .bind(id.trim())
            .append(visible_to(caller))
            .push("RETURNING")
            .push(Item::COLUMNS);
        let row = self.database.write(update).await?.pop().ok_or_else(Error::not_found)?;
        Ok(Item::from_row(&row)?)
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
