//! Tables as the database itself describes them, and their rows as JSON.

use serde_json::Value;
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use crate::{Dialect, Error, FromRow, Param, Result, Rows, Sql, Transaction};

/// A table. Its names come only from the database's catalog, so they are safe to put into a
/// statement.
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) columns: Vec<Column>,
    refers_to: Vec<String>,
}

pub(crate) struct Column {
    pub(crate) name: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Integer,
    Real,
}

/// A column, as the two queries below describe it.
#[derive(FromRow)]
struct CatalogColumn {
    table_name: String,
    name: String,
    kind: String,
    /// The table that it refers to, or empty text.
    parent: String,
}

const SQLITE_COLUMNS: &str = "
    SELECT t.name AS table_name, c.name AS name, c.type AS kind,
        coalesce((SELECT f.\"table\" FROM pragma_foreign_key_list(t.name) f WHERE f.\"from\" = c.name), '') AS parent
    FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid";

const POSTGRES_COLUMNS: &str = "
    SELECT t.relname::text AS table_name, c.attname::text AS name, format_type(c.atttypid, NULL) AS kind,
        coalesce((SELECT min(p.relname::text) FROM pg_constraint f JOIN pg_class p ON p.oid = f.confrelid
            WHERE f.conrelid = t.oid AND c.attnum = ANY (f.conkey)), '') AS parent
    FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
    WHERE t.relnamespace = current_schema()::regnamespace AND t.relkind = 'r'
        AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''
    ORDER BY t.relname, c.attnum";

impl Table {
    /// The tables that hold data, each after the ones that it refers to. That leaves out the list
    /// of migrations, and the tables named `search_*`, which triggers fill.
    pub(crate) async fn all(transaction: &mut Transaction) -> Result<Vec<Self>> {
        let query = match transaction.dialect {
            Dialect::Sqlite => SQLITE_COLUMNS,
            Dialect::Postgres => POSTGRES_COLUMNS,
        };
        let mut waiting: Vec<Self> = Vec::new();
        for CatalogColumn { table_name: name, name: column, kind, parent } in
            transaction.run(Sql::new(query)).await?.all()?
        {
            if name.starts_with('_') || name.starts_with("search_") {
                continue;
            }
            if waiting.last().is_none_or(|table| table.name != name) {
                waiting.push(Self { name, columns: Vec::new(), refers_to: Vec::new() });
            }
            if let Some(table) = waiting.last_mut() {
                table.columns.push(Column { name: column, kind: Kind::of(&kind)? });
                table.refers_to.push(parent);
            }
        }

        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_free =
                |table: &Self| !waiting.iter().any(|other| table.refers_to.contains(&other.name));
            // In a circle of references no order is better than another.
            let next = waiting.iter().position(is_free).unwrap_or(0);
            ordered.push(waiting.remove(next));
        }
        Ok(ordered)
    }

    /// `SELECT` of every column, up to where a `WHERE` would start.
    pub(crate) fn select(&self) -> Sql {
        Sql::trusted(AssertSqlSafe(format!(
            r#"SELECT {} FROM "{}""#,
            self.column_list(),
            self.name
        )))
    }

    /// `INSERT` of whole rows, whose values come one after another.
    pub(crate) fn insert(&self, values: Vec<Param>) -> Sql {
        let width = self.columns.len().max(1);
        let marks = vec![vec!["?"; width].join(", "); values.len() / width].join("), (");
        let text =
            format!(r#"INSERT INTO "{}" ({}) VALUES ({marks})"#, self.name, self.column_list());
        values.into_iter().fold(Sql::trusted(AssertSqlSafe(text)), Sql::bind)
    }

    fn column_list(&self) -> String {
        let quoted: Vec<_> =
            self.columns.iter().map(|column| format!(r#""{}""#, column.name)).collect();
        quoted.join(", ")
    }

    /// Reads a row of [`Self::select`] as JSON values.
    pub(crate) fn read(&self, row: &AnyRow) -> Result<Vec<Value>> {
        let value = |(place, column): (usize, &Column)| {
            Ok(match column.kind {
                Kind::Text => row.try_get::<Option<String>, _>(place)?.into(),
                Kind::Integer => row.try_get::<Option<i64>, _>(place)?.into(),
                Kind::Real => row.try_get::<Option<f64>, _>(place)?.into(),
            })
        };
        self.columns.iter().enumerate().map(value).collect()
    }

    /// The opposite of [`Self::read`]. `None` if the values do not fit the columns.
    pub(crate) fn params(&self, values: Vec<Value>) -> Option<Vec<Param>> {
        let param = |(column, value): (&Column, Value)| match (column.kind, value) {
            (Kind::Text, Value::String(text)) => Some(Param::Text(Some(text))),
            (Kind::Integer, Value::Number(number)) => number.as_i64().map(Param::from),
            (Kind::Real, Value::Number(number)) => number.as_f64().map(Param::from),
            (Kind::Text, Value::Null) => Some(Param::Text(None)),
            (Kind::Integer, Value::Null) => Some(Param::Integer(None)),
            (Kind::Real, Value::Null) => Some(Param::Real(None)),
            _ => None,
        };
        (values.len() == self.columns.len())
            .then(|| self.columns.iter().zip(values).map(param).collect())?
    }
}

impl Kind {
    fn of(sql_type: &str) -> Result<Self> {
        match &*sql_type.to_lowercase() {
            "text" => Ok(Self::Text),
            "bigint" => Ok(Self::Integer),
            "double precision" => Ok(Self::Real),
            other => Err(Error::TypeNotFound { type_name: other.to_owned() }),
        }
    }
}
