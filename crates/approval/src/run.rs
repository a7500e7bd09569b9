//! The one run of an approved call.

use std::{convert::Infallible, time::Duration};

use store::{Sql, Timestamp};
use tokio::time::sleep;

use crate::{Ledger, State};

/// How long after its process dies that a run is declared lost.
pub(crate) const LEASE: Duration = Duration::from_secs(8);
/// One a second, to outlast a restart of the database.
const ATTEMPTS_TO_RECORD: u32 = 60;

/// The right to run one approved call. If it is dropped, the outcome becomes unknown, and nobody
/// else ever runs the call.
#[must_use]
pub struct Run {
    pub(crate) ledger: Ledger,
    pub(crate) id: String,
    /// When the approval would have expired unused.
    pub(crate) window_end: Timestamp,
    pub(crate) records: Vec<Sql>,
}

impl Run {
    /// Adds a statement to the transaction that ends the run.
    pub fn record(&mut self, statement: Sql) {
        self.records.push(statement);
    }

    /// Runs `work`, and renews the run's lease until it ends.
    pub async fn attend<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            outcome = work => outcome,
            never = self.keep_lease() => match never {},
        }
    }

    async fn keep_lease(&self) -> Infallible {
        loop {
            sleep(LEASE / 4).await;
            let renewal = self
                .ledger
                .step(State::Running, [("deadline", (self.ledger.now() + LEASE).into())]);
            // Once others may have been told "outcome unknown", only a result changes that.
            let renewal = renewal.push("state = 'running' AND deadline > ? AND id = ?");
            let _ =
                self.ledger.database.write(renewal.bind(self.ledger.now()).bind(&self.id)).await;
        }
    }

    /// Stores the call's result.
    pub async fn complete(self, result: &str) {
        self.end(State::Completed, Some(result)).await;
    }

    /// Marks the outcome as unknown, for a call that was sent and not answered.
    pub async fn give_up(self) {
        self.end(State::OutcomeUnknown, None).await;
    }

    /// Hands the approval back, for a call that was certainly not sent. It can be started again.
    pub async fn release(self) {
        let step = self.ledger.step(State::Approved, [("deadline", self.window_end.into())]);
        // No second try: if the first got through unacknowledged, it could undo another's start.
        let step = step.push("state = 'running' AND deadline > ?").bind(self.ledger.now());
        if let Err(error) = self.ledger.apply(&self.id, step, &self.records).await {
            tracing::warn!(approval = self.id, %error, "cannot hand back an approval");
        }
    }

    /// Gives up the lease of a call that now waits elsewhere, for up to `limit`. Anyone may then
    /// store its result, with [`Ledger::complete_suspended`].
    pub async fn suspend(mut self, limit: Duration) {
        self.window_end = self.ledger.now() + limit;
        self.release().await;
    }

    async fn end(self, state: State, result: Option<&str>) {
        let step = || -> Sql {
            let columns = [("result", result.into()), ("ended_at", self.ledger.now().into())];
            self.ledger.step(state, columns).push("state IN ('running', 'outcome_unknown')")
        };
        for attempt in 1..=ATTEMPTS_TO_RECORD {
            match self.ledger.apply(&self.id, step(), &self.records).await {
                Ok(_) => return,
                Err(_) if attempt < ATTEMPTS_TO_RECORD => sleep(Duration::from_secs(1)).await,
                Err(error) => tracing::error!(approval = self.id, %error, "cannot keep a result"),
            }
        }
    }
}
