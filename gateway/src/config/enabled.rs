//! The `enabled` key of upstreams.
//!
//! It is read before variables are expanded, so that a disabled server's secrets need not be set.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::Namespace;

/// Finds the upstreams that have `enabled = false`.
pub(super) fn disabled(file: &Table) -> BTreeSet<Namespace> {
    let disabled = upstreams(file).filter(|(_, table)| enabled(table) == Some(false));
    disabled.map(|(name, _)| Namespace(name.clone())).collect()
}

/// Finds the tables whose only key is `enabled`, and its value. Such a table is for a built-in server.
pub(super) fn built_in_switches(file: &Table) -> BTreeMap<String, bool> {
    let switches = upstreams(file).filter(|(_, table)| table.len() == 1);
    switches.filter_map(|(name, table)| Some((name.clone(), enabled(table)?))).collect()
}

fn upstreams(file: &Table) -> impl Iterator<Item = (&String, &Table)> {
    let tables = file.get("upstreams").and_then(Value::as_table).into_iter().flatten();
    tables.filter_map(|(name, table)| Some((name, table.as_table()?)))
}

fn enabled(table: &Table) -> Option<bool> {
    table.get("enabled")?.as_bool()
}
