//! What `ask` rules demand of an approval.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

/// Who may approve a call, and for how long. They are stored as JSON with each approval, so no
/// field may be renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) not_the_caller: bool,
    /// Lists of roles. The approver needs one role from each list, so nobody satisfies an empty
    /// list.
    pub(crate) roles: Vec<Vec<String>>,
    /// The time allowed to decide, and then again to run.
    pub(crate) expiry: Duration,
    pub(crate) reason: Option<String>,
}

impl Terms {
    /// Combines the terms of two rules, so that both are met. A rule that leaves approval to the
    /// caller gives way to one that does not.
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            not_the_caller: self.not_the_caller || other.not_the_caller,
            roles: [self.roles, other.roles].concat(),
            expiry: self.expiry.min(other.expiry),
            reason: self.reason.or(other.reason),
        }
    }

    /// Checks whether a person in the caller's organization may approve.
    pub(crate) fn accept(&self, is_caller: bool, roles: &BTreeSet<String>) -> bool {
        if self.roles.is_empty() {
            return is_caller != self.not_the_caller;
        }
        let has_roles =
            self.roles.iter().all(|choice| choice.iter().any(|role| roles.contains(role)));
        has_roles && !(is_caller && self.not_the_caller)
    }

    /// Describes who may approve. `caller` is the caller's name.
    pub(crate) fn approvers(&self, caller: &str) -> String {
        if self.roles.iter().any(Vec::is_empty) {
            return "someone in the caller's realm, for which the rule names no role".to_owned();
        }
        let roles: Vec<_> =
            self.roles.iter().map(|choice| format!("the role {}", choice.join(" or "))).collect();
        let other =
            if self.not_the_caller { format!(" other than {caller}") } else { String::new() };
        match (roles.is_empty(), self.not_the_caller) {
            (true, false) => caller.to_owned(),
            (true, true) => format!("someone in the organization{other}"),
            (false, _) => format!("someone{other} with {}", roles.join(" and ")),
        }
    }
}
