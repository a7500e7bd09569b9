//! Applying one rule to a call.

use std::time::Duration;

use identity::Profile;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Arguments, Kind, Offer, Terms, condition};
use crate::config::{
    Role, Wait,
    rule::{Approver, Pattern, RuleConfig, RuleDecision, Subject},
};

#[derive(Clone, Debug)]
pub(super) struct Rule(pub(super) RuleConfig);

pub(super) enum RuleOutcome {
    NoMatch,
    Allow,
    Ask,
    Deny(String),
}

impl Rule {
    pub(super) fn asks(&self) -> bool {
        self.0.decision == RuleDecision::Ask
    }

    /// Returns what the rule demands of an approval for a caller of `realm`. Approvers come from
    /// the same realm.
    pub(super) fn terms(&self, realm: &str, default_expiry: Duration) -> Terms {
        let rule = &self.0;
        let roles = &rule.approver_roles;
        let names = roles.iter().filter_map(|role| role.name_in(realm)).map(str::to_owned);
        let patterns: Vec<_> = rule.tools.iter().map(|Pattern(tools)| tools.to_string()).collect();
        let unnamed = || format!("Calls to {:.200} need approval", patterns.join(", "));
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

    /// Checks whether the rule covers this caller and offer, before its conditions are tested.
    pub(super) fn applies_to(&self, caller: &Profile, offer: Offer) -> bool {
        self.covers(offer) && self.is_for(caller)
    }

    pub(super) fn is_for(&self, caller: &Profile) -> bool {
        let has_role = |roles: &[Role]| roles.iter().any(|role| role.is_held_by(caller));
        let is_among = |people: &[Subject]| people.iter().any(|person| person.is(caller));
        let RuleConfig { roles, subjects, except_roles, except_subjects, .. } = &self.0;
        (roles.is_empty() || has_role(roles))
            && (subjects.is_empty() || is_among(subjects))
            && !(has_role(except_roles) || is_among(except_subjects))
    }

    pub(super) fn patterns(&self, kind: Kind) -> &[Pattern] {
        match kind {
            Kind::Tool => &self.0.tools,
            Kind::Prompt => &self.0.prompts,
            Kind::Resource => &self.0.resources,
        }
    }

    pub(super) fn covers(&self, offer: Offer) -> bool {
        let patterns = self.patterns(offer.kind);
        let matches = |name: &str| patterns.iter().any(|Pattern(pattern)| pattern.matches(name));
        matches(offer.name)
            || (offer.kind == Kind::Resource
                && !patterns.is_empty()
                && normalized_forms(offer.name).iter().any(|uri| matches(uri)))
    }

    /// Tests the conditions. One that cannot be evaluated denies the call, whatever the rule's
    /// decision.
    pub(super) fn evaluate(&self, arguments: Arguments) -> RuleOutcome {
        let RuleConfig { when, unless, reason, .. } = &self.0;
        let applies = match arguments {
            Arguments::NotYetKnown => Ok(when.is_empty() && unless.is_empty()),
            Arguments::Given(given) => condition::all_hold(when, given).and_then(|holds| {
                Ok(holds && (unless.is_empty() || !condition::all_hold(unless, given)?))
            }),
        };
        match (applies, self.0.decision) {
            (Err(why), _) => RuleOutcome::Deny(why),
            (Ok(false), _) => RuleOutcome::NoMatch,
            (Ok(true), RuleDecision::Allow) => RuleOutcome::Allow,
            (Ok(true), RuleDecision::Ask) => RuleOutcome::Ask,
            (Ok(true), RuleDecision::Deny) => RuleOutcome::Deny(
                reason.as_deref().unwrap_or("Only the operator can change that.").to_owned(),
            ),
        }
    }
}

/// Lists what a server may take a URI to mean, once it has decoded it and resolved its path.
fn normalized_forms(uri: &str) -> Vec<String> {
    let decoded = percent_decode_str(uri).decode_utf8_lossy().into_owned();
    let resolved = [uri, &decoded].map(Url::parse).into_iter().flatten().flat_map(|mut url| {
        let as_parsed = url.to_string();
        let mut path = url.path().to_owned();
        while path.contains("//") {
            path = path.replace("//", "/");
        }
        url.set_path(path.strip_suffix('/').unwrap_or(&path));
        let _ = url.host_str().map(str::to_lowercase).map(|host| url.set_host(Some(&host)));
        url.set_query(None);
        url.set_fragment(None);
        [as_parsed, percent_decode_str(url.as_str()).decode_utf8_lossy().into_owned(), url.into()]
    });
    let mut forms: Vec<_> = resolved.collect();
    forms.push(decoded);
    forms
}
