//! Tokens that have ended early. Each replica keeps a copy, so that a call needs no query.

use std::collections::{HashMap, HashSet};

use arc_swap::ArcSwap;
use identity::{Caller, TokenError};
use store::{Database, Row, Sql, Transaction, now};
use tokio::sync::Mutex;

use super::read_monitor::ReadMonitor;
use crate::db::cancel_approvals;

pub(crate) struct Revocations {
    database: Database,
    known: ArcSwap<Known>,
    /// Keeps an older read from replacing a newer one.
    reading: Mutex<()>,
    monitor: ReadMonitor,
}

#[derive(Default)]
struct Known {
    grants: HashSet<String>,
    /// By realm and subject: when the block was lifted, if it was.
    blocks: HashMap<String, HashMap<String, Option<i64>>>,
}

impl Revocations {
    pub(crate) async fn load(database: Database) -> store::Result<Self> {
        let failures = metrics::counter!("countersign_revocation_read_failures_total");
        let monitor = ReadMonitor::new("the revocation list", failures);
        let revocations =
            Self { database, known: ArcSwap::default(), reading: Mutex::default(), monitor };
        revocations.read().await?;
        Ok(revocations)
    }

    /// Reads the list again. A failure is reported, and what was known stays.
    pub(crate) async fn refresh(&self) {
        self.monitor.run(self.read()).await;
    }

    async fn read(&self) -> store::Result<()> {
        let _turn = self.reading.lock().await;
        let mut known = Known::default();
        for row in self.database.read(Sql::new("SELECT id FROM revocations")).await? {
            known.grants.insert(row.try_get("id")?);
        }
        for row in
            self.database.read(Sql::new("SELECT realm, subject, lifted_at FROM blocks")).await?
        {
            let realm = known.blocks.entry(row.try_get("realm")?).or_default();
            realm.insert(row.try_get("subject")?, row.try_get("lifted_at")?);
        }
        self.known.store(known.into());
        Ok(())
    }

    pub(crate) fn check(&self, caller: &Caller) -> Result<(), TokenError> {
        let known = self.known.load();
        let blocked = match known.blocks.get(&caller.realm).and_then(|realm| {
            realm.get(&caller.subject).or_else(|| realm.get(caller.owner.as_ref()?))
        }) {
            None => false,
            Some(None) => true,
            // A token's time is in whole seconds.
            Some(Some(lifted_at)) => {
                caller.issued_at().is_some_and(|issued| issued < (lifted_at / 1000).unsigned_abs())
            }
        };
        let revoked = caller.grant.as_ref().is_some_and(|id| known.grants.contains(id));
        if blocked || revoked { Err(TokenError::Revoked) } else { Ok(()) }
    }
}

/// Removes the `grants`, `credentials` or `printed_tokens` that meet `condition`, and ends their
/// tokens and open approvals. Counts them.
pub(crate) async fn revoke(
    transaction: &mut Transaction,
    table: &'static str,
    condition: Sql,
) -> store::Result<usize> {
    // Longer than `access_token_seconds` can be.
    let access_tokens_end = now() + 86_400_000;
    let delete = Sql::new("DELETE FROM").push(table).push("WHERE").append(condition);
    let removed = transaction.run(delete.push("RETURNING id, expires_at")).await?;
    for row in &removed {
        let until = if table == "grants" { access_tokens_end } else { row.try_get("expires_at")? };
        let id: String = row.try_get("id")?;
        transaction
            .run(Sql::insert("revocations", [("id", (&id).into()), ("expires_at", until.into())]))
            .await?;
        transaction
            .run(cancel_approvals(
                Sql::new("grant_id = ?").bind(&id),
                "The client that asked was revoked.",
            ))
            .await?;
    }
    Ok(removed.len())
}
