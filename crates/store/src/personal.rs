//! Exporting and erasing what a part holds about one person.

use std::collections::BTreeMap;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Database, Dialect, Part, Result, Rows, Sql, table::Table};

/// Rows of one table that are about a person.
#[derive(Clone, Copy, Debug)]
pub struct PersonalRows {
    table: &'static str,
    /// A condition on `:realm` and `:subject`.
    rows: &'static str,
    exported: Columns,
    erasure: Erasure,
}

#[derive(Clone, Copy, Debug)]
enum Columns {
    AllBut(&'static [&'static str]),
    Only(&'static [&'static str]),
}

#[derive(Clone, Copy, Debug)]
enum Erasure {
    Delete,
    Set(&'static str),
    Keep,
}

impl PersonalRows {
    /// The rows that have the person's `realm` and `subject`. They are exported whole, and deleted.
    pub const fn owned(table: &'static str) -> Self {
        Self::matching(table, "realm = :realm AND subject = :subject")
    }

    /// The rows that match a condition on `:realm` and `:subject`. They are exported whole, and
    /// deleted.
    pub const fn matching(table: &'static str, rows: &'static str) -> Self {
        Self { table, rows, exported: Columns::AllBut(&[]), erasure: Erasure::Delete }
    }

    /// Leaves columns out of the export, because they are secret or mean nothing to a person.
    #[must_use]
    pub const fn without(self, columns: &'static [&'static str]) -> Self {
        Self { exported: Columns::AllBut(columns), ..self }
    }

    /// Exports only these columns, for rows that are mostly someone else's. With none, the rows are
    /// not exported.
    #[must_use]
    pub const fn showing(self, columns: &'static [&'static str]) -> Self {
        Self { exported: Columns::Only(columns), ..self }
    }

    /// Keeps the rows, with these assignments, which can use `:pseudonym`.
    #[must_use]
    pub const fn pseudonymised(self, assignments: &'static str) -> Self {
        Self { erasure: Erasure::Set(assignments), ..self }
    }

    /// Leaves the rows as they are on erasure.
    #[must_use]
    pub const fn kept(self) -> Self {
        Self { erasure: Erasure::Keep, ..self }
    }

    fn exports(&self, column: &str) -> bool {
        match self.exported {
            Columns::AllBut(columns) => !columns.contains(&column),
            Columns::Only(columns) => columns.contains(&column),
        }
    }
}

/// What to do with a person's data.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PrivacyRequest {
    Export,
    /// Says what an erasure would do.
    Count,
    Erase {
        pseudonym: String,
    },
}

/// What was found or done, by table. An export fills only `rows`; a count or an erasure fills the
/// rest.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Report {
    pub rows: BTreeMap<String, Vec<Map<String, Value>>>,
    pub deleted: BTreeMap<String, i64>,
    pub pseudonymised: BTreeMap<String, i64>,
    pub kept: BTreeMap<String, i64>,
    pub remains: Vec<String>,
}

/// One person's rows in one part.
pub struct PersonalData<'a> {
    pub part: &'a Part,
    pub database: &'a Database,
    pub realm: &'a str,
    pub subject: &'a str,
}

impl PersonalData<'_> {
    pub async fn run(&self, privacy_request: &PrivacyRequest) -> anyhow::Result<Report> {
        match privacy_request {
            PrivacyRequest::Export => Ok(self.export().await?),
            PrivacyRequest::Count => Ok(self.count().await?),
            PrivacyRequest::Erase { pseudonym } => {
                let report = self.count().await?;
                self.erase(pseudonym).await?;
                self.scrub()
                    .await
                    .context("the rows are erased, but the file still has traces of them")?;
                Ok(report)
            }
        }
    }

    fn sql(&self, text: &'static str, pseudonym: &str) -> Sql {
        let values = [("realm", self.realm), ("subject", self.subject), ("pseudonym", pseudonym)];
        Sql::named(text, &values.map(|(name, value)| (name, value.into())))
    }

    fn among(&self, statement: Sql, rows: &PersonalRows) -> Sql {
        statement.push("WHERE").append(self.sql(rows.rows, ""))
    }

    async fn export(&self) -> Result<Report> {
        let (mut snapshot, mut report) = (self.database.snapshot().await?, Report::default());
        for table in Table::all(&mut snapshot).await? {
            for rows in self.part.personal_rows.iter().filter(|rows| rows.table == table.name) {
                for row in snapshot.run(self.among(table.select(), rows)).await? {
                    let fields: Map<_, _> = (table.columns.iter().zip(table.read(&row)?))
                        .filter(|(column, value)| rows.exports(&column.name) && !value.is_null())
                        .map(|(column, value)| (column.name.clone(), readable(&column.name, value)))
                        .collect();
                    if !fields.is_empty() {
                        report.rows.entry(table.name.clone()).or_default().push(fields);
                    }
                }
            }
        }
        Ok(report)
    }

    async fn count(&self) -> Result<Report> {
        let remains = self.part.remains.iter().map(ToString::to_string).collect();
        let mut report = Report { remains, ..Report::default() };
        for rows in self.part.personal_rows {
            let select = self.among(Sql::new("SELECT count(*) FROM").push(rows.table), rows);
            let count: i64 = self.database.read(select).await?.scalar()?;
            let counts = match rows.erasure {
                Erasure::Delete => &mut report.deleted,
                Erasure::Set(_) => &mut report.pseudonymised,
                Erasure::Keep => &mut report.kept,
            };
            if count > 0 {
                *counts.entry(rows.table.to_owned()).or_default() += count;
            }
        }
        Ok(report)
    }

    async fn erase(&self, pseudonym: &str) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        for rows in self.part.personal_rows {
            let statement = match rows.erasure {
                Erasure::Delete => Sql::new("DELETE FROM").push(rows.table),
                Erasure::Set(assignments) => Sql::new("UPDATE")
                    .push(rows.table)
                    .push("SET")
                    .append(self.sql(assignments, pseudonym)),
                Erasure::Keep => continue,
            };
            transaction.run(self.among(statement, rows)).await?;
        }
        transaction.run_all(self.part.after_deletion).await?;
        transaction.commit().await
    }

    /// Removes deleted text from SQLite's search index, free pages and log.
    async fn scrub(&self) -> anyhow::Result<()> {
        let database = self.database;
        if database.dialect() == Dialect::Postgres {
            return Ok(());
        }
        let index = Sql::new("SELECT 1 FROM sqlite_schema WHERE name = 'search_index'");
        if !database.read(index).await?.is_empty() {
            database
                .write(Sql::new("INSERT INTO search_index (search_index) VALUES ('optimize')"))
                .await?;
        }
        database.write(Sql::new("VACUUM")).await?;
        let checkpoint = database.write(Sql::new("PRAGMA wal_checkpoint(TRUNCATE)")).await?;
        let is_busy = checkpoint.scalar::<i64>()? != 0;
        anyhow::ensure!(!is_busy, "another program is reading it");
        Ok(())
    }
}

/// A value for an export, with a stored time written as a date.
fn readable(column: &str, value: Value) -> Value {
    let is_time = column.ends_with("_at") || matches!(column, "time" | "deadline");
    let time = value
        .as_i64()
        .filter(|_| is_time)
        .and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map_or(value, |time| time.to_string().into())
}
