//! Reading the audit trail.

use std::{collections::HashMap, time::Duration};

use store::{AnyRow, Database, Row, Sql};
use wire::RawJson;

use super::{AuditRow, Outcome};

/// Replicas commit a little out of order, so a follower looks this far back for rows that it missed.
const OVERLAP: Duration = Duration::from_secs(5);

const NEWEST_FIRST: &str = "ORDER BY written_at DESC, time DESC, request_id DESC LIMIT ?";

#[derive(Debug, Default)]
pub struct AuditFilter {
    pub subject: Option<String>,
    pub realm: Option<String>,
    pub org: Option<String>,
    /// A name, in which `*` stands for anything.
    pub tool: Option<String>,
    pub outcome: Option<Outcome>,
    /// Or the id of an approval, for every request about it.
    pub request_id: Option<String>,
    /// Stored times; `until` is the first that is left out.
    pub since: Option<i64>,
    pub until: Option<i64>,
}

pub struct AuditTrail {
    database: Database,
    filter: AuditFilter,
    /// Rows written before this have all been seen.
    horizon: i64,
    /// The ids of the later rows that have been seen, and when each was written.
    seen: HashMap<String, i64>,
}

impl AuditTrail {
    pub(crate) fn new(database: Database, filter: AuditFilter) -> Self {
        let horizon = store::now() - store::millis(OVERLAP);
        Self { database, filter, horizon, seen: HashMap::new() }
    }

    /// The latest `limit` rows, oldest first.
    pub async fn latest(&mut self, limit: u32) -> store::Result<Vec<AuditRow>> {
        // Rows that the limit leaves out must not turn up later as new.
        self.newer().await?;

        let rows = self
            .database
            .read(self.filter.select().push(NEWEST_FIRST).bind(i64::from(limit)))
            .await?;
        for row in &rows {
            self.seen.insert(row.try_get("request_id")?, row.try_get("written_at")?);
        }
        rows.iter().rev().map(read).collect()
    }

    /// The rows that have arrived since the last call.
    pub async fn newer(&mut self) -> store::Result<Vec<AuditRow>> {
        let next_horizon = store::now() - store::millis(OVERLAP);
        let select =
            self.filter.select().push("AND written_at >= ? ORDER BY written_at, time, request_id");
        let mut fresh = Vec::new();
        for row in self.database.read(select.bind(self.horizon)).await? {
            if self.seen.insert(row.try_get("request_id")?, row.try_get("written_at")?).is_none() {
                fresh.push(read(&row)?);
            }
        }
        self.horizon = next_horizon;
        self.seen.retain(|_, written_at| *written_at >= next_horizon);
        Ok(fresh)
    }
}

impl AuditFilter {
    fn select(&self) -> Sql {
        let AuditFilter { subject, realm, org, tool, outcome, request_id, since, until } = self;
        let like = tool.as_ref().map(|pattern| {
            pattern.replace('!', "!!").replace('%', "!%").replace('_', "!_").replace('*', "%")
        });
        let texts = [
            ("AND subject = ?", subject.as_deref()),
            ("AND realm = ?", realm.as_deref()),
            ("AND org = ?", org.as_deref()),
            ("AND tool LIKE ? ESCAPE '!'", like.as_deref()),
            ("AND outcome = ?", outcome.map(Into::into)),
            ("AND ? IN (request_id, approval)", request_id.as_deref()),
        ];
        let times = [("AND time >= ?", *since), ("AND time < ?", *until)];
        let texts = texts.into_iter().filter_map(|(test, text)| Some(Sql::new(test).bind(text?)));
        let times = times.into_iter().filter_map(|(test, time)| Some(Sql::new(test).bind(time?)));
        texts.chain(times).fold(Sql::new("SELECT * FROM audit WHERE 1 = 1"), Sql::append)
    }
}

/// Up to `size` rows that also meet `visible`, newest first, and the cursor for the rest.
pub(crate) async fn page(
    database: &Database,
    filter: &AuditFilter,
    visible: Sql,
    cursor: Option<&str>,
    size: u8,
) -> store::Result<(Vec<AuditRow>, Option<String>)> {
    let mut select = filter.select().push("AND").append(visible);
    if let Some((written_at, time, id)) = cursor.and_then(read_cursor) {
        select = select
            .push("AND (written_at, time, request_id) < (?, ?, ?)")
            .bind(written_at)
            .bind(time)
            .bind(id);
    }
    let mut rows = database.read(select.push(NEWEST_FIRST).bind(i64::from(size) + 1)).await?;
    let more = rows.len() > size.into();
    rows.truncate(size.into());
    let next = rows.last().filter(|_| more).map(|row| -> store::Result<_> {
        let place: (i64, i64, String) =
            (row.try_get("written_at")?, row.try_get("time")?, row.try_get("request_id")?);
        Ok(format!("{}_{}_{}", place.0, place.1, place.2))
    });
    Ok((rows.iter().map(read).collect::<Result<_, _>>()?, next.transpose()?))
}

fn read_cursor(cursor: &str) -> Option<(i64, i64, &str)> {
    let mut parts = cursor.splitn(3, '_');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?))
}

fn read(row: &AnyRow) -> store::Result<AuditRow> {
    let arguments: Option<String> = row.try_get("arguments")?;
    Ok(AuditRow {
        time: store::time(row.try_get("time")?),
        request_id: row.try_get("request_id")?,
        realm: row.try_get("realm")?,
        subject: row.try_get("subject")?,
        org: row.try_get("org")?,
        client: row.try_get("client")?,
        method: row.try_get("method")?,
        tool: row.try_get("tool")?,
        arguments_digest: row.try_get("arguments_digest")?,
        arguments: arguments.and_then(|json| RawJson::parse(json).ok()),
        rule: row.try_get("rule")?,
        approval: row.try_get("approval")?,
        outcome: row.try_get("outcome")?,
        detail: row.try_get("detail")?,
        duration_ms: row.try_get("duration_ms")?,
    })
}
