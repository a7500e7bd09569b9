//! Getting rows into the database, in batches and off the path of calls.

use std::{
    collections::VecDeque,
    hash::BuildHasher,
    num::NonZeroU32,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::HashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use store::{Database, Param, Sql, Timestamp};
use tokio::{sync::Notify, time::sleep};
use tokio_util::sync::CancellationToken;
use wire::RawJson;

use super::{AuditRow, Outcome};

/// Half of the 100 ms that a crash may cost; the write gets the other half.
const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
const LAST_CHANCE: Duration = Duration::from_secs(5);
/// Only a few sizes, as the connection keeps a prepared statement for each.
const ROWS_PER_STATEMENT: [usize; 4] = [64, 16, 4, 1];
const MAX_WAITING_BYTES: usize = 64 << 20;
/// The last quarter of that is kept for people who have less than this waiting.
const MODEST_BYTES: usize = 1 << 20;
/// Roughly what a row takes in memory without its arguments.
const ROW_BYTES: usize = 700;
/// Anyone can send a bad token, so past this many a second they share a row.
const ANONYMOUS_ROWS: NonZeroU32 = NonZeroU32::MIN.saturating_add(99);

pub(crate) struct Audit {
    database: Database,
    waiting: Mutex<Waiting>,
    arrived: Notify,
    anonymous: DefaultDirectRateLimiter,
}

#[derive(Default)]
struct Waiting {
    rows: VecDeque<AuditRow>,
    /// Also counts the batch that is being written.
    bytes: usize,
    /// The same, by a hash of whose rows they are.
    bytes_by_person: HashMap<u64, usize>,
    uncounted_anonymous: u64,
}

impl Waiting {
    fn person(&self, row: &AuditRow) -> u64 {
        self.bytes_by_person.hasher().hash_one((&row.realm, &row.subject))
    }

    fn has_room_for(&self, row: &AuditRow) -> bool {
        let is_modest = || {
            let own = self.bytes_by_person.get(&self.person(row)).copied().unwrap_or_default();
            own + weight(row) <= MODEST_BYTES
        };
        self.bytes < MAX_WAITING_BYTES / 4 * 3 || (self.bytes < MAX_WAITING_BYTES && is_modest())
    }

    fn count(&mut self, row: &AuditRow) {
        self.bytes += weight(row);
        *self.bytes_by_person.entry(self.person(row)).or_default() += weight(row);
    }

    fn uncount(&mut self, rows: &[AuditRow]) {
        for row in rows {
            self.bytes -= weight(row);
            self.bytes_by_person.entry(self.person(row)).and_modify(|own| *own -= weight(row));
        }
        self.bytes_by_person.retain(|_, own| *own > 0);
    }
}

impl Audit {
    pub(crate) fn new(database: Database) -> Self {
        let anonymous = RateLimiter::direct(Quota::per_second(ANONYMOUS_ROWS));
        Self { database, waiting: Mutex::default(), arrived: Notify::new(), anonymous }
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn record(&self, row: AuditRow) {
        let mut waiting = self.waiting();
        if row.subject.is_none() && self.anonymous.check().is_err() {
            waiting.uncounted_anonymous += 1;
        } else if !waiting.has_room_for(&row) {
            drop(waiting);
            return spill(row);
        } else {
            waiting.count(&row);
            waiting.rows.push_back(row);
        }
        self.arrived.notify_one();
    }

    /// Writes until `stop`, then writes what is left. What the database never takes goes to the log.
    pub(crate) async fn write_until(&self, stop: &CancellationToken) {
        metrics::counter!("countersign_audit_rows_spilled_total").increment(0);
        metrics::gauge!("countersign_audit_rows_waiting").set(0);
        let mut batch = Vec::new();
        let writing = async {
            let mut failing = false;
            loop {
                if !failing {
                    self.arrived.notified().await;
                }
                sleep(if failing { RETRY } else { GATHER }).await;
                let outcome = self.write(&mut batch).await;
                match (&outcome, failing) {
                    (Err(error), false) => {
                        tracing::error!(%error, "audit rows wait in memory for the database");
                    }
                    (Ok(()), true) => tracing::info!("the waiting audit rows are written"),
                    _ => {}
                }
                failing = outcome.is_err();
            }
        };
        stop.run_until_cancelled(writing).await;
        let _ = tokio::time::timeout(LAST_CHANCE, self.write(&mut batch)).await;
        batch.into_iter().for_each(spill);
    }

    /// Moves the waiting rows into `batch`, which is emptied only once they are committed.
    async fn write(&self, batch: &mut Vec<AuditRow>) -> store::Result<()> {
        {
            let mut waiting = self.waiting();
            batch.extend(waiting.rows.drain(..));
            if let count @ 1.. = std::mem::take(&mut waiting.uncounted_anonymous) {
                let summary = anonymous_summary(count);
                waiting.count(&summary);
                batch.push(summary);
            }
        }
        metrics::gauge!("countersign_audit_rows_waiting")
            .set(u32::try_from(batch.len()).unwrap_or(u32::MAX));
        if batch.is_empty() {
            return Ok(());
        }

        let mut transaction = self.database.begin().await?;
        let written_at = Timestamp::now();
        let mut rest = batch.as_slice();
        for size in ROWS_PER_STATEMENT {
            while let Some(rows) = rest.split_off(..size) {
                transaction.run(insert(rows, written_at)).await?;
            }
        }
        transaction.commit().await?;
        self.waiting().uncount(batch);
        batch.clear();
        metrics::gauge!("countersign_audit_rows_waiting").set(0);
        Ok(())
    }

    /// Removes rows older than `days`, a few at a time so that new ones are not held up.
    pub(crate) async fn purge(&self, days: u16) -> store::Result<()> {
        let cutoff = Timestamp::now() - Duration::from_hours(24 * u64::from(days));
        let delete = Sql::new("DELETE FROM audit WHERE request_id IN")
            .push("(SELECT request_id FROM audit WHERE written_at < ? LIMIT 2000) RETURNING 1")
            .bind(cutoff);
        while days > 0 && !self.database.write(delete.clone()).await?.is_empty() {}
        Ok(())
    }
}

pub(crate) fn insert(rows: &[AuditRow], written_at: Timestamp) -> Sql {
    // A commit whose acknowledgement was lost is tried again.
    Sql::insert_all("audit", rows.iter().map(|row| columns(row, written_at)))
        .push("ON CONFLICT DO NOTHING")
}

fn weight(row: &AuditRow) -> usize {
    ROW_BYTES + row.arguments.as_ref().map_or(0, |arguments| arguments.get().len())
}

fn spill(mut row: AuditRow) {
    row.arguments = None;
    metrics::counter!("countersign_audit_rows_spilled_total").increment(1);
    tracing::error!(row = %wire::raw(&row), "the database did not take this audit row");
}

fn anonymous_summary(count: u64) -> AuditRow {
    AuditRow {
        time: jiff::Timestamp::now(),
        request_id: wire::new_request_id().to_str().unwrap_or_default().to_owned(),
        outcome: <&str>::from(Outcome::Unauthenticated).to_owned(),
        detail: Some(format!("{count} more requests were refused before their caller was known")),
        ..AuditRow::default()
    }
}

fn columns(row: &AuditRow, written_at: Timestamp) -> [(&'static str, Param); 16] {
    [
        ("request_id", (&row.request_id).into()),
        ("time", Timestamp::from(row.time).into()),
        ("written_at", written_at.into()),
        ("realm", row.realm.as_deref().into()),
        ("subject", row.subject.as_deref().into()),
        ("org", row.org.as_deref().into()),
        ("client", row.client.as_deref().into()),
        ("method", row.method.as_deref().into()),
        ("tool", row.tool.as_deref().into()),
        ("arguments_digest", row.arguments_digest.as_deref().into()),
        ("arguments", row.arguments.as_ref().map(RawJson::get).into()),
        ("rule", row.rule.as_deref().into()),
        ("approval", row.approval.as_deref().into()),
        ("outcome", (&row.outcome).into()),
        ("detail", row.detail.as_deref().into()),
        ("duration_ms", row.duration_ms.into()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_person_cannot_fill_the_queue_for_the_others() {
        let row = |subject: &str| AuditRow { subject: Some(subject.into()), ..AuditRow::default() };
        let (mut waiting, greedy) = (Waiting::default(), row("greedy"));
        while waiting.has_room_for(&greedy) {
            waiting.count(&greedy);
        }
        assert!(waiting.has_room_for(&row("other")));
        waiting.uncount(&[row("greedy")]);
        assert!(waiting.has_room_for(&greedy));
    }
}
