//! One change, as it is announced and shown.

use std::{fmt, time::Duration};

use identity::Profile;
use serde_json::{Value, json};
use similar::TextDiff;
use store::{Sql, Timestamp};

use super::definition::{Key, readable};
use crate::{
    audit::{self, AuditRow},
    catalog::ItemKind,
};

const DIFF_TIMEOUT: Duration = Duration::from_millis(50);
const CONTEXT_LINES: usize = 5;

/// A new, changed or removed tool, prompt or set of instructions.
pub struct Change {
    pub namespace: String,
    /// Whether the new version waits for the operator.
    pub is_held: bool,
    /// Whether it is in the lists of someone's own account.
    pub(crate) is_personal: bool,
    pub(crate) time: Timestamp,
    pub(super) key: Key,
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
}

impl Change {
    /// Identifies exactly these two versions.
    pub(crate) fn id(&self) -> String {
        let Key { kind, name } = &self.key;
        format!("{:.32}", wire::fingerprint(&(<&str>::from(kind), name, &self.before, &self.after)))
    }

    /// The canonical name. Instructions have the namespace.
    pub(crate) fn name(&self) -> &str {
        &self.key.name
    }

    /// What happened, such as "new tool".
    pub(crate) fn summary(&self) -> String {
        format!("{} {}", self.verb(), self.key.kind)
    }

    fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "new",
            (_, None) => "removed",
            _ => "changed",
        }
    }

    /// The two versions as a unified diff.
    pub fn diff(&self) -> String {
        let (before, after) = (readable(self.before.as_ref()), readable(self.after.as_ref()));
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&before, &after);
        diff.unified_diff().context_radius(CONTEXT_LINES).to_string()
    }

    /// Its entry in a `tools.changed` event.
    pub(super) fn facts(&self) -> Value {
        let Key { kind, name } = &self.key;
        json!({ "kind": <&str>::from(kind), "name": name, "change": self.verb(), "held": self.is_held })
    }

    /// Returns the statement that audits what `person` has done about it.
    pub(super) fn audit(&self, person: &Profile, method: &str, detail: &str) -> Sql {
        let tool = Some(self.key.name.clone());
        audit::insert(
            &[AuditRow { tool, ..AuditRow::action(person, method, detail) }],
            Timestamp::now(),
        )
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = if self.key.kind == ItemKind::Instructions { " of" } else { "" };
        write!(formatter, "{}{of} `{}`", self.summary(), self.key.name)
    }
}
