//! What a new configuration takes away from the old one.

use serde::{Deserialize, Serialize};
use toml::Value;

use super::Config;

/// An ask or deny rule, in a form that can be compared with a later configuration's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restriction {
    /// The rule's name, or its line.
    pub(crate) label: String,
    fingerprint: String,
}

impl Config {
    pub(crate) fn restrictions(&self) -> Vec<Restriction> {
        let table = self.source.table();
        let written = table.get("rules").and_then(Value::as_array).into_iter().flatten();
        (self.rules.iter().zip(written))
            .filter(|(_, written)| written.get("decision").and_then(Value::as_str) != Some("allow"))
            .map(|(rule, written)| Restriction {
                label: self.label(rule),
                fingerprint: wire::fingerprint(written),
            })
            .collect()
    }

    /// The labels of those of `earlier` that it has removed or changed.
    pub(crate) fn ended(&self, earlier: Vec<Restriction>) -> Vec<String> {
        let own = self.restrictions();
        let is_kept =
            |old: &Restriction| own.iter().any(|rule| rule.fingerprint == old.fingerprint);
        earlier.into_iter().filter(|old| !is_kept(old)).map(|old| old.label).collect()
    }

    /// Whether any setting of `old` is missing here, as it would be in half of the same file.
    pub(crate) fn lacks_settings_of(&self, old: &Self) -> bool {
        lacks(&self.source.table().into(), &old.source.table().into())
    }
}

fn lacks(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Table(new), Value::Table(old)) => {
            old.iter().any(|(key, old)| new.get(key).is_none_or(|new| lacks(new, old)))
        }
        // An array of tables can only be cut at its end. Any other array would not parse.
        (Value::Array(new), Value::Array(old)) if old.iter().all(Value::is_table) => {
            let is_last_cut =
                |last: &Value| !new.contains(last) && new.last().is_none_or(|own| lacks(own, last));
            new.len() < old.len() || old.last().is_some_and(is_last_cut)
        }
        _ => false,
    }
}
