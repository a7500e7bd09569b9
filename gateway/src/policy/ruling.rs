//! What the policy says about a request.

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::config::rule::{Mode, RuleDecision};

/// A decision, and every rule that matched on the way to it.
#[derive(Debug)]
pub(crate) struct Ruling<'a> {
    pub(crate) decision: Decision<'a>,
    pub(crate) matched: Vec<MatchedRule>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Decision<'a> {
    /// It is allowed by the rule with this label, or else by the scope alone.
    Allow(Option<&'a str>),
    Ask {
        rule: &'a str,
        terms: Box<Terms>,
    },
    NoScope,
    /// The caller's token is for a toolset that does not have it.
    OutsideToolset,
    Deny {
        rule: &'a str,
        why: String,
    },
}

/// A rule that matched a request, with what it alone would decide. Audit rows store these.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MatchedRule {
    pub(crate) rule: String,
    pub(crate) decision: RuleDecision,
    pub(crate) mode: Mode,
}

impl Ruling<'_> {
    /// Combines two rulings, so that a request must pass both.
    pub(super) fn and(mut self, other: Self) -> Self {
        let decision = match (self.decision, other.decision) {
            (Decision::Ask { rule, terms }, Decision::Ask { terms: more, .. }) if terms != more => {
                Decision::Ask { rule, terms: terms.and(*more).into() }
            }
            (own, Decision::Allow(_)) => own,
            (Decision::Allow(_) | Decision::Ask { .. }, stricter) | (stricter, _) => stricter,
        };
        for matched in other.matched {
            if !self.matched.contains(&matched) {
                self.matched.push(matched);
            }
        }
        Self { decision, matched: self.matched }
    }
}

impl MatchedRule {
    /// Says what the watching rules among `matched` would have decided, if there are any.
    pub(crate) fn describe_watched(matched: &[Self]) -> Option<String> {
        let watched = matched.iter().filter(|matched| matched.mode == Mode::Watch);
        let phrases: Vec<_> =
            watched.map(|Self { rule, decision, .. }| format!("{rule} would {decision}")).collect();
        (!phrases.is_empty()).then(|| phrases.join(", "))
    }
}
