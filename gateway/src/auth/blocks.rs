//! Shutting a person out.

use std::time::Duration;

use identity::LOCAL_REALM;
use jiff::Timestamp;
use store::{Row, Sql, Transaction, now};

use super::{People, revoke};
use crate::db::{cancel_approvals, owned_by};

pub struct Block {
    pub realm: String,
    pub subject: String,
    pub since: Timestamp,
}

/// How many there were of each kind of access.
type Ended = [(usize, &'static str); 5];

impl People {
    /// Ends a person's tokens, cookies, links and service credentials, and the approvals that they
    /// asked for or gave and that have not run.
    pub async fn block(&self, realm: &str, subject: &str) -> store::Result<Ended> {
        let mut transaction = self.0.begin().await?;
        let row =
            [("realm", realm.into()), ("subject", subject.into()), ("blocked_at", now().into())];
        let again = "ON CONFLICT (realm, subject) DO UPDATE SET blocked_at = excluded.blocked_at, lifted_at = NULL";
        transaction.run(Sql::insert("blocks", row).push(again)).await?;
        let ended = end_access(&mut transaction, realm, subject, "blocked").await?;
        transaction.commit().await?;
        Ok(ended)
    }

    /// Whether they were blocked. What the block ended stays ended.
    pub async fn unblock(&self, realm: &str, subject: &str) -> store::Result<bool> {
        // Tokens count whole seconds, and one from just before a brief block must be the older.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let lift = Sql::update("blocks", [("lifted_at", now().into())])
            .push("WHERE lifted_at IS NULL AND");
        Ok(!self
            .0
            .write(lift.append(owned_by(realm, subject)).push("RETURNING 1"))
            .await?
            .is_empty())
    }

    pub async fn blocks(&self) -> anyhow::Result<Vec<Block>> {
        let select = "SELECT realm, subject, blocked_at FROM blocks WHERE lifted_at IS NULL ORDER BY blocked_at";
        let rows = self.0.read(Sql::new(select)).await?;
        let block = |row: &store::AnyRow| {
            let since = Timestamp::from_millisecond(row.try_get("blocked_at")?)?;
            Ok(Block { realm: row.try_get("realm")?, subject: row.try_get("subject")?, since })
        };
        rows.iter().map(block).collect()
    }

    pub async fn is_blocked(&self, realm: &str, subject: &str) -> store::Result<bool> {
        let select = Sql::new("SELECT 1 FROM blocks WHERE lifted_at IS NULL AND")
            .append(owned_by(realm, subject));
        Ok(!self.0.read(select).await?.is_empty())
    }

    /// The realms in which someone with this subject has signed in, called, got a token or been blocked.
    pub async fn realms_of(&self, subject: &str) -> store::Result<Vec<String>> {
        let selects = ["logins", "audit", "blocks", "credentials", "printed_tokens"].map(|table| {
            Sql::new("SELECT realm FROM").push(table).push("WHERE subject = ?").bind(subject)
        });
        self.0
            .read(Sql::join("UNION", selects))
            .await?
            .iter()
            .map(|row| row.try_get("realm"))
            .collect()
    }
}

pub(crate) async fn end_access(
    transaction: &mut Transaction,
    realm: &str,
    subject: &str,
    because: &str,
) -> store::Result<Ended> {
    let own = || owned_by(realm, subject);
    if realm == LOCAL_REALM {
        transaction
            .run(Sql::new("DELETE FROM login_links WHERE subject = ?").bind(subject))
            .await?;
    }
    let logins = Sql::new("DELETE FROM logins WHERE").append(own()).push("RETURNING id");
    let among = |columns| Sql::new("realm = ? AND ? IN").push(columns).bind(realm).bind(subject);
    let involved = among("(subject, owner, maker, decided_by)");
    let approvals = cancel_approvals(involved, &format!("A person involved in it was {because}."));
    let cancelled = transaction.run(approvals.push("RETURNING id")).await?.len();
    Ok([
        (transaction.run(logins).await?.len(), "sign-in(s)"),
        (revoke(transaction, "grants", own()).await?, "connected client(s)"),
        (
            revoke(transaction, "credentials", among("(subject, maker)")).await?,
            "service credential(s)",
        ),
        (cancelled, "open approval(s)"),
        (revoke(transaction, "printed_tokens", own()).await?, "printed token(s)"),
    ])
}
