//! Tracking extractions in the database, so that any replica can report how one ended.

use std::time::Duration;

use service::Settings;
use store::{Database, FromRow, Json, Owner, Rows, Sql, Timestamp, Transaction};
use tokio::time::Instant;

use crate::{
    error::{Error, Result, refuse},
    intent::{Extraction, Status},
};

/// The most extractions that one person may have under way. It is less than a process runs at once,
/// so that one person cannot hold up the rest.
const MAX_OPEN: i64 = 3;

/// The `extractions` table.
#[derive(Clone)]
pub(crate) struct Extractions {
    database: Database,
    /// How long a call waits before it returns a job id instead.
    max_wait: Duration,
}

/// How an extraction is carried out.
pub(crate) enum Work {
    /// By a job, which reads its request from this JSON and survives a crash.
    Durable(String),
    /// By a task that dies with this process, and that ends within this time.
    InProcess(Duration),
}

/// How far an extraction has come.
#[derive(FromRow)]
struct Progress {
    /// For work in one process: the time by which it must have ended.
    deadline: Option<Timestamp>,
    outcome: Option<Json<Result<Extraction>>>,
}

impl Extractions {
    pub(crate) fn new(database: Database, settings: &Settings) -> anyhow::Result<Self> {
        let seconds = settings.number("INTENT_WAIT_SECONDS", 1..=40)?.unwrap_or(40);
        Ok(Self { database, max_wait: Duration::from_secs(seconds.into()) })
    }

    /// Returns the time until which a call that starts now may wait.
    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.max_wait
    }

    /// Records a new extraction. Returns its id, and the transaction that the caller must commit.
    pub(crate) async fn begin(&self, owner: &Owner, work: Work) -> Result<(String, Transaction)> {
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("extractions {} {}", owner.realm, owner.subject)).await?;
        let now = Timestamp::now();
        let count = Sql::new("SELECT count(*) FROM extractions WHERE")
            .append(owner.filter())
            .push("AND outcome IS NULL AND (deadline IS NULL OR deadline > ?)")
            .bind(now);
        let open: i64 = transaction.run(count).await?.scalar()?;
        if open >= MAX_OPEN {
            return refuse(format!(
                "You have reached the limit of {MAX_OPEN} extractions at once, so nothing was saved. Wait for those."
            ));
        }
        let id = uuid::Uuid::new_v4().to_string();
        let (work, deadline) = match &work {
            Work::Durable(json) => (Some(json.as_str()), None),
            Work::InProcess(longest) => (None, Some(now + *longest)),
        };
        let row = [
            ("id", (&id).into()),
            ("realm", (&owner.realm).into()),
            ("subject", (&owner.subject).into()),
            ("created_at", now.into()),
            ("deadline", deadline.into()),
            ("work", work.into()),
        ];
        transaction.run(Sql::insert("extractions", row)).await?;
        Ok((id, transaction))
    }

    /// Returns a durable extraction's request, or `None` if it has ended or been deleted.
    pub(crate) async fn work(&self, id: &str) -> store::Result<Option<String>> {
        let select = Sql::new("SELECT work FROM extractions WHERE id = ? AND work IS NOT NULL");
        self.database.read(select.bind(id)).await?.optional_scalar()
    }

    /// Returns the statement that records an extraction's outcome.
    pub(crate) fn finish_statement(id: &str, outcome: &Result<Extraction>) -> Sql {
        Sql::new("UPDATE extractions SET work = NULL, outcome = ? WHERE id = ?")
            .bind(wire::raw(outcome).get())
            .bind(id)
    }

    /// Records an extraction's outcome. A failure is only logged.
    pub(crate) async fn finish(&self, id: &str, outcome: &Result<Extraction>) {
        if let Err(error) = self.database.write(Self::finish_statement(id, outcome)).await {
            tracing::error!(%error, "cannot store the outcome of an extraction");
        }
    }

    /// Waits like [`Self::wait`], for the call that began the extraction. If it ends in time,
    /// nobody learns its id, so its row is deleted.
    pub(crate) async fn wait_and_delete(
        &self,
        owner: &Owner,
        id: &str,
        until: Instant,
    ) -> Result<Extraction> {
        let outcome = self.wait(owner, id, until).await;
        if !outcome.as_ref().is_ok_and(|extraction| extraction.status == Status::Running) {
            let delete = Sql::new("DELETE FROM extractions WHERE id = ? AND outcome IS NOT NULL");
            // If this fails, housekeeping removes it.
            let _ = self.database.write(delete.bind(id)).await;
        }
        outcome
    }

    /// Polls for the outcome of one of `owner`'s extractions. At `until`, returns a `running`
    /// result with the id.
    pub(crate) async fn wait(&self, owner: &Owner, id: &str, until: Instant) -> Result<Extraction> {
        let mut pause = Duration::from_millis(10);
        loop {
            let select = Sql::new("SELECT deadline, outcome FROM extractions WHERE id = ? AND")
                .bind(id)
                .append(owner.filter());
            let Some(progress) = self.database.read(select).await?.optional::<Progress>()? else {
                return refuse(
                    "You have no extraction with that id; each is kept for a day. list_intents shows what was saved.",
                );
            };
            if let Some(Json(outcome)) = progress.outcome {
                return outcome;
            }
            if progress.deadline.is_some_and(|deadline| deadline < Timestamp::now()) {
                return Err(Error::OutcomeUnknown(
                    "The server stopped before Index Network answered (outcome unknown). Check list_intents before you send it again.".into(),
                ));
            }
            if Instant::now() >= until {
                let running = Extraction::new(Status::Running, Vec::new(), Vec::new(), Vec::new());
                return Ok(Extraction { job_id: Some(id.to_owned()), ..running });
            }
            tokio::time::sleep_until(until.min(Instant::now() + pause)).await;
            pause = (pause * 3 / 2).min(Duration::from_millis(250));
        }
    }
}
