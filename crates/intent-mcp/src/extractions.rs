//! Extractions that are under way, so that any replica can tell how one ended.

use std::time::Duration;

use identity::Caller;
use service::Settings;
use store::{Database, Row, Sql, Transaction, millis, now};
use tokio::time::Instant;

use crate::{
    error::{Error, Result, refuse},
    intent::{Extraction, Status},
};

/// Less than a process runs at once, so that one person cannot hold up the rest.
const MAX_OPEN: i64 = 3;

#[derive(Clone)]
pub(crate) struct Extractions {
    database: Database,
    /// How long a call waits before it gives an id instead.
    max_wait: Duration,
}

pub(crate) enum Work {
    /// JSON that a job can take up again.
    Durable(String),
    /// It dies with this process, and has ended after this long at most.
    InProcess(Duration),
}

impl Extractions {
    pub(crate) fn new(database: Database, settings: &Settings) -> anyhow::Result<Self> {
        let seconds = settings.number("INTENT_WAIT_SECONDS", 1..=40)?.unwrap_or(40);
        Ok(Self { database, max_wait: Duration::from_secs(seconds.into()) })
    }

    /// Until when a call that starts now may wait.
    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.max_wait
    }

    /// Its id, and the transaction that must be committed for it to exist.
    pub(crate) async fn begin(&self, caller: &Caller, work: Work) -> Result<(String, Transaction)> {
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("extractions {} {}", caller.realm, caller.subject)).await?;
        let open =
            Sql::new("SELECT count(*) AS count FROM extractions WHERE realm = ? AND subject = ?")
                .push("AND outcome IS NULL AND (deadline IS NULL OR deadline > ?)");
        let open =
            transaction.run(open.bind(&caller.realm).bind(&caller.subject).bind(now())).await?;
        if open.first().ok_or(store::Error::RowNotFound)?.try_get::<i64, _>("count")? >= MAX_OPEN {
            return refuse(format!(
                "You have reached the limit of {MAX_OPEN} extractions at once, so nothing was saved. Wait for those."
            ));
        }
        let (id, (work, deadline)) = (
            uuid::Uuid::new_v4().to_string(),
            match &work {
                Work::Durable(json) => (Some(&**json), None),
                Work::InProcess(longest) => (None, Some(now() + millis(*longest))),
            },
        );
        let row = [
            ("id", (&id).into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("created_at", now().into()),
            ("deadline", deadline.into()),
            ("work", work.into()),
        ];
        transaction.run(Sql::insert("extractions", row)).await?;
        Ok((id, transaction))
    }

    pub(crate) async fn work(&self, id: &str) -> store::Result<Option<String>> {
        let rows = self
            .database
            .read(Sql::new("SELECT work FROM extractions WHERE id = ?").bind(id))
            .await?;
        rows.first().map_or(Ok(None), |row| row.try_get("work"))
    }

    /// The statement that records how one ended.
    pub(crate) fn finish_statement(id: &str, outcome: &Result<Extraction>) -> Sql {
        Sql::new("UPDATE extractions SET work = NULL, outcome = ? WHERE id = ?")
            .bind(wire::raw(outcome).get())
            .bind(id)
    }

    pub(crate) async fn finish(&self, id: &str, outcome: &Result<Extraction>) {
        if let Err(error) = self.database.write(Self::finish_statement(id, outcome)).await {
            tracing::error!(%error, "cannot store the outcome of an extraction");
        }
    }

    /// For the call that opened it. Unless that must give out the id, nothing is kept.
    pub(crate) async fn wait_and_delete(
        &self,
        caller: &Caller,
        id: &str,
        until: Instant,
    ) -> Result<Extraction> {
        let outcome = self.wait(caller, id, until).await;
        if !outcome.as_ref().is_ok_and(|extraction| extraction.status == Status::Running) {
            // If this fails, housekeeping removes it.
            let _ = self
                .database
                .write(
                    Sql::new("DELETE FROM extractions WHERE id = ? AND outcome IS NOT NULL")
                        .bind(id),
                )
                .await;
        }
        outcome
    }

    pub(crate) async fn wait(
        &self,
        caller: &Caller,
        id: &str,
        until: Instant,
    ) -> Result<Extraction> {
        let mut pause = Duration::from_millis(10);
        loop {
            let select = Sql::new(
                "SELECT deadline, outcome FROM extractions WHERE id = ? AND realm = ? AND subject = ?",
            );
            let Some(row) = self
                .database
                .read(select.bind(id).bind(&caller.realm).bind(&caller.subject))
                .await?
                .pop()
            else {
                return refuse(
                    "You have no extraction with that id; each is kept for a day. list_intents shows what was saved.",
                );
            };
            if let Some(outcome) = row.try_get::<Option<String>, _>("outcome")? {
                return serde_json::from_str(&outcome)
                    .map_err(|error| Error::Database(store::Error::Decode(error.into())))?;
            }
            if row.try_get::<Option<i64>, _>("deadline")?.is_some_and(|deadline| deadline < now()) {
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
