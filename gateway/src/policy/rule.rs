//! Applying one rule to a call.

use std::time::Duration;

use identity::Profile;

use super::{Arguments, Kind, Terms, condition, uri};
use crate::config::{
    Effect, Pattern, Role, Wait,
    rule::{Approver, Mode, RuleConfig, RuleDecision, Subject},
};

#[derive(Debug)]
pub(crate) struct Rule {
    /// Its name, or else "line N".
    pub(crate) label: String,
    pub(crate) config: RuleConfig,
}

impl Rule {
    pub(crate) fn is_enforced(&self) -> bool {
        self.config.mode == Mode::Enforce
    }

    pub(super) fn asks(&self) -> bool {
        self.is_enforced() && self.config.decision == RuleDecision::Ask
    }

    /// Returns what the rule demands of an approval for a caller of `realm`. Approvers come from
    /// the same realm.
    pub(crate) fn terms(&self, realm: &str, default_expiry: Duration) -> Terms {
        let rule = &self.config;
        let roles = &rule.approver_roles;
        let names = roles.iter().filter_map(|role| role.name_in(realm)).map(str::to_owned);
        let patterns: Vec<_> = rule.tools.iter().map(|Pattern(tools)| tools.to_string()).collect();
        let calls = if *rule.effect == [Effect::Writes] { "Writes" } else { "Calls" };
        let unnamed = || format!("{calls} to {:.200} need approval", patterns.join(", "));
        Terms {
            not_the_caller: rule.approver == Some(Approver::Others),
            roles: if roles.is_empty() { Vec::new() } else { vec![names.collect()] },
            people: rule.approvals.map_or(1, |people| people.get().into()),
            expiry: rule.expiry_seconds.map_or(default_expiry, Wait::get),
            runs_on_approval: rule.run_on_approval.unwrap_or(true),
            standing: rule.standing_seconds.map(Wait::get),
            rules: vec![rule.name.clone().unwrap_or_else(unnamed)],
            reason: rule.reason.clone(),
            summary: rule.summary.clone(),
            preview: rule.preview.clone(),
            slack: rule.slack.clone(),
        }
    }

    pub(super) fn is_for(&self, caller: &Profile) -> bool {
        let has_role = |roles: &[Role]| roles.iter().any(|role| role.is_held_by(caller));
        let is_among = |people: &[Subject]| people.iter().any(|person| person.is(caller));
        let RuleConfig { roles, subjects, except_roles, except_subjects, .. } = &self.config;
        (roles.is_empty() || has_role(roles))
            && (subjects.is_empty() || is_among(subjects))
            && !(has_role(except_roles) || is_among(except_subjects))
    }

    pub(super) fn covers(&self, kind: Kind, name: &str, effect: Effect) -> bool {
        match kind {
            Kind::Tool => self.config.selection().covers(name, effect),
            Kind::Prompt => Pattern::any_matches(&self.config.prompts, name),
            Kind::Resource if self.config.decision == RuleDecision::Allow => {
                uri::is_within(&self.config.resources, name)
            }
            Kind::Resource => uri::may_match(&self.config.resources, name),
        }
    }

    /// Tests the conditions. The error tells the caller why one could not be evaluated.
    pub(super) fn holds(&self, arguments: Arguments) -> Result<bool, String> {
        let RuleConfig { when, unless, .. } = &self.config;
        match arguments {
            Arguments::NotYetKnown => Ok(!self.config.has_conditions()),
            Arguments::Given(given) => Ok(condition::all_hold(when, given)?
                && (unless.is_empty() || !condition::all_hold(unless, given)?)),
        }
    }

    /// What a caller whom it denies is told.
    pub(super) fn reason(&self) -> String {
        self.config.reason.as_deref().unwrap_or("Only the operator can change that.").to_owned()
    }
}
