//! The `jobs` table.

use std::time::Duration;

use crate::{Database, Dialect, FromRow, Migration, Result, Rows, Sql, Timestamp, Transaction};

/// The migration that each part with jobs lists. A lease is a `run_at` in the future and the token
/// of its holder.
pub const TABLE: Migration = Migration::portable(
    "jobs",
    "CREATE TABLE jobs (
        kind TEXT NOT NULL,
        job_key TEXT NOT NULL,
        run_at BIGINT NOT NULL,
        attempts BIGINT NOT NULL DEFAULT 0,
        lease TEXT,
        PRIMARY KEY (kind, job_key)
    );
    CREATE INDEX jobs_due ON jobs (kind, run_at);",
);

/// Adds a job, unless the same one is already waiting or running.
pub async fn enqueue(transaction: &mut Transaction, kind: &'static str, key: &str) -> Result<()> {
    enqueue_after(transaction, kind, key, Duration::ZERO).await
}

/// Adds a job that runs only after `wait`, as [`enqueue`] does.
pub async fn enqueue_after(
    transaction: &mut Transaction,
    kind: &'static str,
    key: &str,
    wait: Duration,
) -> Result<()> {
    transaction.run(insert(kind, [key], Timestamp::now() + wait)).await.map(drop)
}

/// Adds a job for each of one or more keys, as [`enqueue`] does.
pub async fn enqueue_all(
    transaction: &mut Transaction,
    kind: &'static str,
    keys: &[String],
) -> Result<()> {
    transaction.run(insert(kind, keys.iter().map(String::as_str), Timestamp::now())).await.map(drop)
}

fn insert<'a>(kind: &str, keys: impl IntoIterator<Item = &'a str>, run_at: Timestamp) -> Sql {
    let row =
        |key: &str| [("kind", kind.into()), ("job_key", key.into()), ("run_at", run_at.into())];
    Sql::insert_all("jobs", keys.into_iter().map(row)).push("ON CONFLICT DO NOTHING")
}

/// A claimed job. Its statements return a row only while the claim still holds.
pub(super) struct Lease {
    kind: &'static str,
    token: String,
    pub(super) key: String,
    pub(super) attempt: u32,
}

#[derive(FromRow)]
struct Claimed {
    job_key: String,
    #[sqlx(try_from = "i64")]
    attempts: u32,
}

impl Lease {
    pub(super) async fn claim(
        database: &Database,
        kind: &'static str,
        length: Duration,
    ) -> Result<Option<Self>> {
        let token = uuid::Uuid::new_v4().to_string();
        let claim = Sql::new("UPDATE jobs SET attempts = attempts + 1, lease = ?, run_at = ?")
            .bind(&token)
            .bind(Timestamp::now() + length)
            .push("WHERE kind = ? AND job_key = (")
            .bind(kind)
            .push("SELECT job_key FROM jobs WHERE kind = ? AND run_at <= ? ORDER BY run_at LIMIT 1")
            .bind(kind)
            .bind(Timestamp::now())
            .push(match database.dialect() {
                Dialect::Sqlite => "",
                Dialect::Postgres => "FOR UPDATE SKIP LOCKED",
            })
            .push(") RETURNING job_key, attempts");
        let claimed = database.write(claim).await?.optional()?;
        Ok(claimed.map(|Claimed { job_key, attempts }| Self {
            kind,
            token,
            key: job_key,
            attempt: attempts,
        }))
    }

    pub(super) fn renew(&self, length: Duration) -> Sql {
        self.if_held(Sql::new("UPDATE jobs SET run_at = ?").bind(Timestamp::now() + length))
    }

    pub(super) fn retry_in(&self, wait: Duration) -> Sql {
        self.if_held(
            Sql::new("UPDATE jobs SET lease = NULL, run_at = ?").bind(Timestamp::now() + wait),
        )
    }

    /// Hands the job back as if this attempt had not started.
    pub(super) fn release(&self) -> Sql {
        let undo = "UPDATE jobs SET lease = NULL, attempts = attempts - 1, run_at = ?";
        self.if_held(Sql::new(undo).bind(Timestamp::now()))
    }

    pub(super) fn remove(&self) -> Sql {
        self.if_held(Sql::new("DELETE FROM jobs"))
    }

    fn if_held(&self, statement: Sql) -> Sql {
        statement
            .push("WHERE kind = ? AND job_key = ? AND lease = ? RETURNING job_key")
            .bind(self.kind)
            .bind(&self.key)
            .bind(&self.token)
    }
}
