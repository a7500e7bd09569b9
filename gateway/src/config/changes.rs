//! Finding what a new configuration takes away from the old one.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

/// An ask or deny rule, in a form that is stored and compared with a later configuration's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restriction {
    /// The rule's name, or its line.
    pub(crate) label: String,
    fingerprint: String,
}

impl Restriction {
    pub(super) fn new(label: String, as_written: &impl Serialize) -> Self {
        Self { label, fingerprint: wire::fingerprint(as_written) }
    }
}

/// Returns the labels of the `old` restrictions that are changed or missing in `new`.
pub(super) fn ended(new: &[Restriction], old: Vec<Restriction>) -> Vec<String> {
    let is_kept = |old: &Restriction| new.iter().any(|rule| rule.fingerprint == old.fingerprint);
    old.into_iter().filter(|old| !is_kept(old)).map(|old| old.label).collect()
}

/// Checks whether any key of `old`, at any depth, is missing from `new`.
pub(super) fn lacks_keys(new: &Table, old: &Table) -> bool {
    old.iter().any(|(key, old)| new.get(key).is_none_or(|new| lacks(new, old)))
}

fn lacks(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Table(new), Value::Table(old)) => lacks_keys(new, old),
        // An array of tables can only be cut at its end. Any other array would not parse.
        (Value::Array(new), Value::Array(old)) if old.iter().all(Value::is_table) => {
            let is_last_cut =
                |last: &Value| !new.contains(last) && new.last().is_none_or(|own| lacks(own, last));
            new.len() < old.len() || old.last().is_some_and(is_last_cut)
        }
        _ => false,
    }
}
