//! A definition as an `[upstreams.<namespace>]` table.

use std::collections::BTreeMap;

use regex::regex;
use toml_edit::{Array, InlineTable, Item, Table, TableLike, Value, value};

use super::{Definition, Part, Target, Template};

impl Definition {
    /// Creates its table. `name` gives the variable for a secret or a missing value.
    pub(crate) fn table(&self, name: impl Fn(&Part) -> String) -> anyhow::Result<Table> {
        let text = |template: &Template| template.render(&name).map(Value::from);
        let map = |map: &BTreeMap<String, Template>| {
            let pairs = map.iter().map(|(key, template)| Ok((key, text(template)?)));
            pairs.collect::<anyhow::Result<InlineTable>>()
        };
        let mut table = Table::new();
        let mut set = |key: &str, new: Value| table.insert(key, value(new));
        match &self.target {
            Target::Http(http) => {
                set("url", text(&http.url)?);
                if !http.headers.is_empty() {
                    set("headers", map(&http.headers)?.into());
                }
                if let Some(ca_file) = &http.ca_file {
                    set("ca_file", text(ca_file)?);
                }
                if http.takes_oauth {
                    set("oauth", InlineTable::new().into());
                }
            }
            Target::Command(command) => {
                set("command", text(&command.program)?);
                if !command.args.is_empty() {
                    let args = command.args.iter().map(text);
                    set("args", args.collect::<anyhow::Result<Array>>()?.into());
                }
                if !command.env.is_empty() {
                    set("env", map(&command.env)?.into());
                }
                if let Some(cwd) = &command.cwd {
                    set("cwd", text(cwd)?);
                }
                if command.is_shared {
                    set("shared", true.into());
                }
            }
        }
        Ok(table)
    }
}

/// Checks whether `existing` says all that `new` says. It may have gained keys since it was
/// imported, and its generated variables may have other names.
pub(crate) fn is_same_server(existing: &dyn TableLike, new: &Table) -> bool {
    let existing = strings(existing);
    strings(new).iter().all(|(key, value)| existing.get(key) == Some(value))
}

/// Lists the variables and headers that `existing` has and `new` lacks.
pub(crate) fn extra_keys(existing: &dyn TableLike, new: &Table) -> Vec<String> {
    let new = strings(new);
    strings(existing)
        .into_keys()
        .filter(|key| key.contains('.') && !new.contains_key(key))
        .collect()
}

/// Lists a table's strings by their dotted keys, without generated names. `args` count as
/// part of `command`.
fn strings(table: &dyn TableLike) -> BTreeMap<String, Vec<String>> {
    let texts = |item: &Item| -> Vec<String> {
        let listed = item.as_array().into_iter().flatten().filter_map(Value::as_str);
        let texts = item.as_str().into_iter().chain(listed);
        texts
            .map(|text| regex!(r"\$\{UPSTREAM_\w*\}").replace_all(text, "$${}").into_owned())
            .collect()
    };
    let mut strings = BTreeMap::new();
    for (key, item) in table.iter() {
        match item.as_table_like() {
            Some(map) => strings
                .extend(map.iter().map(|(name, item)| (format!("{key}.{name}"), texts(item)))),
            None => strings.extend([(key.to_owned(), texts(item))]),
        }
    }
    if let Some(args) = strings.remove("args") {
        strings.entry("command".to_owned()).or_default().extend(args);
    }
    strings
}
