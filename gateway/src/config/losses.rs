//! What a new configuration takes away from the old one.

use toml::{Table, Value};

use super::Config;

/// Half a file is often a valid one, and differs from the whole in just these ways.
pub(crate) struct Losses {
    /// The ask and deny rules that are gone or changed, each by its name or its old line.
    pub(crate) rules: Vec<String>,
    /// Whether an upstream, or a whole table such as `[sign_in]`, is gone.
    has_lost_tables: bool,
}

impl Losses {
    pub(crate) fn between(old: &Config, new: &Config) -> Self {
        let (before, after) = (old.source.table(), new.source.table());
        let kept = rules_of(&after);
        let lost = old.restrictions(&before).filter(|(_, rule)| !kept.contains(rule));
        let is_gone =
            |(key, value): (&String, &Value)| value.is_table() && !after.contains_key(key);
        Self {
            rules: lost.map(|(label, _)| label).collect(),
            has_lost_tables: before.iter().any(is_gone)
                || new.issuers.len() < old.issuers.len()
                || old.upstreams.keys().any(|namespace| !new.upstreams.contains_key(namespace)),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rules.is_empty() && !self.has_lost_tables
    }
}

impl Config {
    /// The labels of its ask and deny rules.
    pub(crate) fn restriction_labels(&self) -> Vec<String> {
        self.restrictions(&self.source.table()).map(|(label, _)| label).collect()
    }

    fn restrictions<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = (String, &'a Value)> {
        let rules = self.rules.iter().zip(rules_of(table));
        rules
            .filter(|(_, written)| written.get("decision").and_then(Value::as_str) != Some("allow"))
            .map(|(rule, written)| (self.label(rule), written))
    }
}

fn rules_of(table: &Table) -> &[Value] {
    table.get("rules").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
