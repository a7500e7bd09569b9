//! Applying one rule to a call, and finding likely mistakes in it.

use std::time::Duration;

use identity::{LOCAL_REALM, Profile};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Arguments, Inventory, Kind, Offer, Terms, condition};
use crate::config::{
    Role, Seconds,
    condition::Condition,
    rule::{Approver, Effect, Pattern, RuleConfig, Subject},
};

#[derive(Clone, Debug)]
pub(crate) struct Rule(pub(super) RuleConfig);

pub(super) enum RuleOutcome {
    Silent,
    Allow,
    Ask,
    Deny(String),
}

impl Rule {
    pub(super) fn asks(&self) -> bool {
        self.0.decision == Effect::Ask
    }

    /// For a caller of `realm`, which is also where its approvers come from.
    pub(super) fn terms(&self, realm: &str, usual_expiry: Duration) -> Terms {
        let RuleConfig { approver, approver_roles, expiry_seconds, reason, .. } = &self.0;
        let names = approver_roles.iter().filter_map(|role| role.name_in(realm)).map(str::to_owned);
        Terms {
            not_the_caller: *approver == Some(Approver::Others),
            roles: if approver_roles.is_empty() { Vec::new() } else { vec![names.collect()] },
            expiry: expiry_seconds.map_or(usual_expiry, Seconds::get),
            reason: reason.clone(),
        }
    }

    pub(super) fn concerns(&self, caller: &Profile, offer: Offer) -> bool {
        let has_role = |roles: &[Role]| roles.iter().any(|role| role.is_held_by(caller));
        let is_among = |people: &[Subject]| people.iter().any(|person| person.is(caller));
        let RuleConfig { roles, subjects, except_roles, except_subjects, .. } = &self.0;
        self.covers(offer)
            && (roles.is_empty() || has_role(roles))
            && (subjects.is_empty() || is_among(subjects))
            && !(has_role(except_roles) || is_among(except_subjects))
    }

    fn patterns(&self, kind: Kind) -> &[Pattern] {
        match kind {
            Kind::Tool => &self.0.tools,
            Kind::Prompt => &self.0.prompts,
            Kind::Resource => &self.0.resources,
        }
    }

    fn covers(&self, offer: Offer) -> bool {
        let patterns = self.patterns(offer.kind);
        let matches = |name: &str| patterns.iter().any(|Pattern(pattern)| pattern.matches(name));
        matches(offer.name)
            || (offer.kind == Kind::Resource
                && !patterns.is_empty()
                && other_spellings(offer.name).iter().any(|uri| matches(uri)))
    }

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
            (Ok(false), _) => RuleOutcome::Silent,
            (Ok(true), Effect::Allow) => RuleOutcome::Allow,
            (Ok(true), Effect::Ask) => RuleOutcome::Ask,
            (Ok(true), Effect::Deny) => RuleOutcome::Deny(
                reason.as_deref().unwrap_or("Only the operator can change that.").to_owned(),
            ),
        }
    }

    pub(super) fn warnings(&self, inventory: &Inventory) -> Vec<String> {
        let mut warnings = Vec::new();
        for (kind, noun) in [(Kind::Tool, "tool"), (Kind::Prompt, "prompt")] {
            for Pattern(pattern) in self.patterns(kind) {
                if !inventory.may_match(kind, pattern) {
                    let hint =
                        crate::util::did_you_mean(&pattern.to_string(), inventory.names(kind));
                    warnings.push(format!("matches no {noun} with `{pattern}`{hint}"));
                }
            }
        }

        for Pattern(pattern) in self.0.resources.iter().filter(|_| inventory.unseen.is_empty()) {
            let text = pattern.to_string();
            let start = text.split('*').next().unwrap_or_default();
            let may_match = |uri: &&str| match uri.split_once('{') {
                Some((fixed, _)) => fixed.starts_with(start) || start.starts_with(fixed),
                None => pattern.matches(uri),
            };
            if !inventory.uris.iter().any(may_match) {
                warnings.push(format!("matches no listed resource or template with `{pattern}`"));
            }
        }

        let conditions = self.0.when.iter().chain(self.0.unless.iter());
        for argument in conditions.map(Condition::outer_argument) {
            let mut covered = inventory.offers.iter().filter(|(offer, _)| self.covers(*offer));
            let lacks =
                |known: &Option<Vec<&str>>| known.as_ref().is_some_and(|k| !k.contains(&argument));
            if let Some((offer, _)) = covered.find(|(_, known)| lacks(known)) {
                warnings.push(format!(
                    "tests the argument `{argument}`, which `{}` does not take",
                    offer.name
                ));
            }
        }

        warnings.extend(self.warnings_about_realms(&inventory.outside_realms));
        warnings
    }

    fn warnings_about_realms(&self, outside_realms: &[&str]) -> Vec<String> {
        let (mut warnings, mut named) = (Vec::new(), Vec::new());
        for person in self.0.subjects.iter().chain(self.0.except_subjects.iter()) {
            match (person, outside_realms) {
                (Subject::Local(subject), [realm, ..]) => warnings.push(format!(
                    r#"means `{subject}` of the realm `local`; for a provider's user write `{{ realm = "{realm}", subject = "{subject}" }}`"#
                )),
                (Subject::Local(_), []) => {}
                (Subject::Of { realm, .. }, _) => named.push(realm.as_str()),
            }
        }
        let RuleConfig { roles, except_roles, approver_roles, .. } = &self.0;
        for role in roles.iter().chain(except_roles.iter()).chain(approver_roles.iter()) {
            if let Role::Of { realm, .. } = role {
                named.push(realm.as_str());
            }
        }
        for realm in named {
            if realm != LOCAL_REALM && !outside_realms.contains(&realm) {
                warnings.push(format!("names the realm `{realm}`, which is not among the issuers"));
            }
        }
        warnings
    }
}

/// What a server may take a URI to mean, once it has decoded it and resolved its path.
fn other_spellings(uri: &str) -> Vec<String> {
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
    let mut spellings: Vec<_> = resolved.collect();
    spellings.push(decoded);
    spellings
}
