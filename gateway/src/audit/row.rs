//! A row of the audit trail, and its columns.

use identity::Profile;
use serde::Serialize;
use store::{FromRow, Json, Owner, Param, Sql, Timestamp};
use wire::{RawJson, raw};

use super::Outcome;
use crate::policy::MatchedRule;

/// One request or action. Its serialized form is the output of `audit --json`.
#[derive(Debug, Default, Serialize, FromRow)]
pub struct AuditRow {
    /// When the request ended.
    #[sqlx(skip)]
    pub time: jiff::Timestamp,
    pub request_id: String,
    pub realm: Option<String>,
    pub subject: Option<String>,
    pub org: Option<String>,
    pub client: Option<String>,
    pub method: Option<String>,
    /// A tool's or prompt's canonical name, or a resource's URI.
    pub tool: Option<String>,
    pub arguments_digest: Option<String>,
    #[sqlx(skip)]
    pub arguments: Option<RawJson>,
    /// The rule that decided.
    pub rule: Option<String>,
    #[sqlx(skip)]
    pub(crate) matched_rules: Vec<MatchedRule>,
    pub approval: Option<String>,
    pub outcome: String,
    pub detail: Option<String>,
    pub duration_ms: f64,
    /// The person whom `detail` names. It is only written, for export and erasure to select by.
    #[serde(skip)]
    #[sqlx(skip)]
    pub(crate) about: Option<Owner>,
}

/// A row as it is read from the table.
#[derive(FromRow)]
pub(super) struct StoredRow {
    /// When it was written, which is later than `time` after an outage.
    pub(super) written_at: Timestamp,
    pub(super) time: Timestamp,
    arguments: Option<String>,
    matched_rules: Option<Json<Vec<MatchedRule>>>,
    #[sqlx(flatten)]
    rest: AuditRow,
}

impl AuditRow {
    /// A row for something that `person` has just done, outside any request.
    pub(crate) fn action(person: &Profile, method: &str, detail: &str) -> Self {
        Self {
            time: jiff::Timestamp::now(),
            request_id: uuid::Uuid::new_v4().to_string(),
            realm: Some(person.realm.clone()),
            subject: Some(person.subject.clone()),
            org: person.org.clone(),
            method: Some(method.to_owned()),
            outcome: <&str>::from(Outcome::Ok).to_owned(),
            detail: Some(detail.to_owned()),
            ..Self::default()
        }
    }

    /// Says what the rules in watch mode would have decided, if any matched.
    pub fn watched(&self) -> Option<String> {
        MatchedRule::describe_watched(&self.matched_rules)
    }
}

impl StoredRow {
    pub(super) fn request_id(&self) -> &str {
        &self.rest.request_id
    }
}

impl From<StoredRow> for AuditRow {
    fn from(StoredRow { time, arguments, matched_rules, rest, .. }: StoredRow) -> Self {
        // Arguments that cannot be parsed must not hide the row, or the rest of the trail.
        let arguments = arguments.and_then(|json| RawJson::parse(json).ok());
        let matched_rules = matched_rules.map(|Json(rules)| rules).unwrap_or_default();
        Self { time: time.to_jiff(), arguments, matched_rules, ..rest }
    }
}

/// Returns the statement that stores `rows`.
pub(crate) fn insert(rows: &[AuditRow], written_at: Timestamp) -> Sql {
    // A commit whose acknowledgement was lost is tried again.
    Sql::insert_all("audit", rows.iter().map(|row| columns(row, written_at)))
        .push("ON CONFLICT DO NOTHING")
}

fn columns(row: &AuditRow, written_at: Timestamp) -> [(&'static str, Param); 19] {
    let matched_rules = (!row.matched_rules.is_empty()).then(|| raw(&row.matched_rules));
    let about = row.about.as_ref();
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
        ("matched_rules", matched_rules.as_ref().map(RawJson::get).into()),
        ("approval", row.approval.as_deref().into()),
        ("outcome", (&row.outcome).into()),
        ("detail", row.detail.as_deref().into()),
        ("duration_ms", row.duration_ms.into()),
        ("about_realm", about.map(|person| person.realm.as_str()).into()),
        ("about_subject", about.map(|person| person.subject.as_str()).into()),
    ]
}
