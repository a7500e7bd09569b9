//! One table of approvals.

use std::{sync::Arc, time::Duration};

use store::{AnyRow, Database, Param, Result, Rows, Sql, Timestamp};
use tokio::sync::watch;

use crate::{Run, State, run::LEASE};

/// How soon a waiter notices what another replica did.
const POLL: Duration = Duration::from_millis(400);

/// A source of the current time.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The state changes of the approvals in one table. Cheap to clone.
#[derive(Clone)]
pub struct Ledger {
    pub(crate) database: Database,
    table: &'static str,
    changes: watch::Sender<()>,
    clock: Clock,
}

/// Who decided an approval, and why.
pub struct Decision<'a> {
    pub by: &'a str,
    pub reason: Option<&'a str>,
    /// Further columns of the table to set in the same statement.
    pub also: Vec<(&'static str, Param)>,
}

impl Ledger {
    pub fn new(database: Database, table: &'static str) -> Self {
        Self::with_clock(database, table, Arc::new(Timestamp::now))
    }

    pub fn with_clock(database: Database, table: &'static str, clock: Clock) -> Self {
        Self { database, table, changes: watch::Sender::new(()), clock }
    }

    /// The current time, by this ledger's clock.
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Approves a pending call, which must then start within `window`. False if it was not pending.
    pub async fn approve(
        &self,
        id: &str,
        decision: Decision<'_>,
        window: Duration,
    ) -> Result<bool> {
        self.decide(id, decision, State::Approved, ("deadline", self.now() + window)).await
    }

    /// Denies a pending call. False if it was not pending.
    pub async fn deny(&self, id: &str, decision: Decision<'_>) -> Result<bool> {
        self.decide(id, decision, State::Denied, ("ended_at", self.now())).await
    }

    async fn decide(
        &self,
        id: &str,
        Decision { by, reason, also }: Decision<'_>,
        state: State,
        (column, time): (&'static str, Timestamp),
    ) -> Result<bool> {
        let columns = [
            ("decided_by", by.into()),
            ("decided_at", self.now().into()),
            ("reason", reason.into()),
            (column, time.into()),
        ];
        let step = self
            .step(state, columns.into_iter().chain(also))
            .push("state = 'pending' AND deadline > ?")
            .bind(self.now());
        self.apply(id, step).await
    }

    /// The statement that cancels the approvals that match `condition` and have not started.
    pub fn cancellation(table: &'static str, condition: Sql, reason: &str, now: Timestamp) -> Sql {
        Sql::update(
            table,
            [
                ("state", State::Cancelled.name().into()),
                ("reason", reason.into()),
                ("ended_at", now.into()),
            ],
        )
        .push("WHERE state IN ('pending', 'approved') AND deadline > ? AND (")
        .bind(now)
        .append(condition)
        .push(")")
    }

    /// Cancels a call that has not started. False if it had, or had ended.
    pub async fn cancel(&self, id: &str, reason: &str) -> Result<bool> {
        self.apply(id, Self::cancellation(self.table, Sql::new("1 = 1"), reason, self.now())).await
    }

    /// Claims the right to run an approved call. Only one caller gets it.
    pub async fn start(&self, id: &str) -> Result<Option<Run>> {
        let select =
            Sql::new("SELECT deadline FROM").push(self.table).push("WHERE id = ?").bind(id);
        let Some(window_end) = self.database.read(select).await?.optional_scalar::<Timestamp>()?
        else {
            return Ok(None);
        };
        let step = self
            .step(State::Running, [("deadline", (self.now() + LEASE).into())])
            .push("state = 'approved' AND deadline = ? AND deadline > ?")
            .bind(window_end)
            .bind(self.now());
        let won = self.apply(id, step).await?;
        Ok(won.then(|| Run { ledger: self.clone(), id: id.to_owned(), window_end }))
    }

    /// Stores a result that has been found out for a run whose outcome was unknown.
    pub async fn settle(&self, id: &str, result: &str) -> Result<()> {
        let step = self
            .step(State::Completed, [("result", result.into()), ("ended_at", self.now().into())]);
        self.apply(id, step.push("state IN ('running', 'outcome_unknown')")).await.map(drop)
    }

    /// Ends the approvals whose deadline has passed, and gives `columns` of those rows, to one replica only.
    pub async fn sweep(&self, columns: Sql) -> Result<Vec<AnyRow>> {
        let lapse = Sql::new("UPDATE")
            .push(self.table)
            .push(
                "SET state = CASE state WHEN 'running' THEN 'outcome_unknown' ELSE 'expired' END,",
            )
            .push("ended_at = deadline")
            .push("WHERE state IN ('pending', 'approved', 'running') AND deadline <= ? RETURNING");
        self.database.write(lapse.bind(self.now()).append(columns)).await
    }

    /// Waits until this replica changes an approval, or until it is time to poll for other replicas.
    pub async fn pause(&self) {
        let _ = tokio::time::timeout(POLL, self.changes.subscribe().changed()).await;
    }

    /// Starts the `UPDATE` for a change of state, up to and including its `WHERE`.
    pub(crate) fn step(
        &self,
        to: State,
        also: impl IntoIterator<Item = (&'static str, Param)>,
    ) -> Sql {
        Sql::update(self.table, [("state", to.name().into())].into_iter().chain(also)).push("WHERE")
    }

    /// Runs a [`Self::step`] on one approval. False if its condition did not hold.
    pub(crate) async fn apply(&self, id: &str, step: Sql) -> Result<bool> {
        let rows = self.database.write(step.push("AND id = ? RETURNING id").bind(id)).await?;
        Ok(self.changes.send_if_modified(|()| !rows.is_empty()))
    }
}
