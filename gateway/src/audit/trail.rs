//! Reading the audit trail.

use std::{collections::HashMap, time::Duration};

use identity::{Profile, Visibility};
use store::{Database, OrgName, Rows, Sql, Timestamp};

use super::{AuditRow, Outcome, row::StoredRow};

/// How far back a follower looks for rows that it missed, since replicas commit a little out of
/// order.
const OVERLAP: Duration = Duration::from_secs(5);

const NEWEST_FIRST: &str = "ORDER BY written_at DESC, time DESC, request_id DESC LIMIT ?";

/// Which rows to read. A row must meet every condition that is set.
#[derive(Debug, Default)]
pub struct AuditFilter {
    pub subject: Option<String>,
    pub realm: Option<String>,
    pub org: Option<String>,
    /// A name, in which `*` stands for anything.
    pub tool: Option<String>,
    pub outcome: Option<Outcome>,
    /// The label of a rule that decided or matched.
    pub rule: Option<String>,
    /// A request's id, or an approval's for every request about it.
    pub request_id: Option<String>,
    pub since: Option<Timestamp>,
    /// The first time that is left out.
    pub until: Option<Timestamp>,
}

/// Reads the rows that match a filter, and then follows new ones.
pub struct AuditTrail {
    database: Database,
    filter: AuditFilter,
    /// The time before which every written row has been seen.
    horizon: Timestamp,
    /// The ids of the later rows that have been seen, and when each was written.
    seen: HashMap<String, Timestamp>,
}

impl AuditTrail {
    pub(crate) fn new(database: Database, filter: AuditFilter) -> Self {
        Self { database, filter, horizon: Timestamp::now() - OVERLAP, seen: HashMap::new() }
    }

    /// Returns the latest `limit` rows, oldest first.
    pub async fn latest(&mut self, limit: u32) -> store::Result<Vec<AuditRow>> {
        // Rows that the limit leaves out must not turn up later as new.
        self.newer().await?;

        let select = self.filter.select().push(NEWEST_FIRST).bind(i64::from(limit));
        let rows: Vec<StoredRow> = self.database.read(select).await?.all()?;
        self.seen.extend(rows.iter().map(|row| (row.request_id().to_owned(), row.written_at)));
        Ok(rows.into_iter().rev().map(AuditRow::from).collect())
    }

    /// Returns the rows that have arrived since the last call.
    pub async fn newer(&mut self) -> store::Result<Vec<AuditRow>> {
        let next_horizon = Timestamp::now() - OVERLAP;
        let select =
            self.filter.select().push("AND written_at >= ? ORDER BY written_at, time, request_id");
        let mut fresh = Vec::new();
        for row in self.database.read(select.bind(self.horizon)).await?.all::<StoredRow>()? {
            if self.seen.insert(row.request_id().to_owned(), row.written_at).is_none() {
                fresh.push(row.into());
            }
        }
        self.horizon = next_horizon;
        self.seen.retain(|_, written_at| *written_at >= next_horizon);
        Ok(fresh)
    }
}

impl AuditFilter {
    fn select(&self) -> Sql {
        let AuditFilter { subject, realm, org, tool, outcome, rule, request_id, since, until } =
            self;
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
        let rule = rule.as_deref().map(has_rule);
        texts
            .chain(times)
            .chain(rule)
            .fold(Sql::new("SELECT * FROM audit WHERE 1 = 1"), Sql::append)
    }
}

fn has_rule(label: &str) -> Sql {
    // Unlike `LIKE`, this needs no escapes, and heeds case in both databases.
    Sql::new("AND (rule = ? OR replace(matched_rules, ?, '') <> matched_rules)")
        .bind(label)
        .bind(&format!(r#"{{"rule":{},"#, wire::raw(label)))
}

/// The condition for the rows that `viewer` may see. Unlike other tables, the audit stores null for
/// a person without an organization.
pub(super) fn visible_to(viewer: &Profile) -> Sql {
    let visible = store::visible_to(viewer);
    if viewer.visibility() == Visibility::Organization && OrgName::of(viewer).get().is_none() {
        Sql::new("(").append(visible).push("OR (realm = ? AND org IS NULL))").bind(&viewer.realm)
    } else {
        visible
    }
}

/// Returns up to `size` rows that `viewer` may see, newest first, and the cursor for the rest.
pub(crate) async fn page(
    database: &Database,
    filter: &AuditFilter,
    viewer: &Profile,
    cursor: Option<&str>,
    size: u8,
) -> store::Result<(Vec<AuditRow>, Option<String>)> {
    let mut select = filter.select().push("AND").append(visible_to(viewer));
    if let Some((written_at, time, id)) = cursor.and_then(read_cursor) {
        select = select
            .push("AND (written_at, time, request_id) < (?, ?, ?)")
            .bind(written_at)
            .bind(time)
            .bind(id);
    }
    let select = select.push(NEWEST_FIRST).bind(i64::from(size) + 1);
    let mut rows: Vec<StoredRow> = database.read(select).await?.all()?;
    let has_more = rows.len() > size.into();
    rows.truncate(size.into());
    let next = rows.last().filter(|_| has_more).map(cursor_after);
    Ok((rows.into_iter().map(AuditRow::from).collect(), next))
}

fn cursor_after(row: &StoredRow) -> String {
    format!("{}_{}_{}", row.written_at.as_millis(), row.time.as_millis(), row.request_id())
}

fn read_cursor(cursor: &str) -> Option<(Timestamp, Timestamp, &str)> {
    let time = |millis: &str| millis.parse().ok().map(Timestamp::from_millis);
    let mut parts = cursor.splitn(3, '_');
    Some((time(parts.next()?)?, time(parts.next()?)?, parts.next()?))
}

#[cfg(test)]
mod tests {
    use testkit::Storage;

    use super::*;
    use crate::{audit::insert, db};

    #[tokio::test]
    async fn an_admin_without_an_organization_sees_only_the_others_without_one_in_their_realm() {
        let storage = Storage::new();
        let database = db::DATA.open(&storage.location()).await.unwrap();
        let rows = [("https://a", None), ("https://a", Some("x")), ("https://b", None)].map(
            |(realm, org)| AuditRow {
                request_id: format!("{realm} {org:?}"),
                realm: Some(realm.into()),
                subject: Some("other".into()),
                org: org.map(Into::into),
                ..AuditRow::default()
            },
        );
        database.write(insert(&rows, Timestamp::now())).await.unwrap();

        let roles = [identity::ADMIN_ROLE.into()].into();
        let admin = Profile { realm: "https://a".into(), roles, ..Profile::default() };
        let (seen, _) = page(&database, &AuditFilter::default(), &admin, None, 10).await.unwrap();
        assert_eq!(seen.iter().map(|row| &row.request_id).collect::<Vec<_>>(), ["https://a None"]);
    }
}
