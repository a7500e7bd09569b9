//! Words in SQLite's search index that stand for a column's value, as the view `searchable` spells them.
//!
//! A label only narrows a search. Each filter keeps its own condition, which has the last word.

use store::Sql;

/// An expression that gives a part of an index query.
#[derive(Clone)]
pub(super) struct Label(pub(super) Sql);

impl Label {
    /// The index would split a word at an underscore.
    pub(super) fn exact(name: &'static str, value: &str) -> Self {
        Self(Sql::new("'labels : ' || ? || hex(?)").bind(&name.replace('_', "")).bind(value))
    }

    /// `None` for text that SQLite cannot put in lower case.
    pub(super) fn in_any_case(name: &'static str, value: &str) -> Option<Self> {
        value.is_ascii().then(|| Self::exact(name, &value.to_ascii_lowercase()))
    }
}
