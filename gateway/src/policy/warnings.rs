//! Finding likely mistakes in a rule. Each warning is a sentence without its subject, the rule.

use identity::LOCAL_REALM;
use wildmatch::WildMatch;

use super::{Kind, Offer, rule::Rule};
use crate::{
    config::{
        Role,
        condition::Condition,
        rule::{Pattern, RuleConfig, Subject},
    },
    util::did_you_mean,
};

/// Everything in the installation that a rule can refer to.
#[derive(Default)]
pub(crate) struct Inventory<'a> {
    /// Tools and prompts, each with the names of its arguments if it declares them.
    pub(crate) offers: Vec<(Offer<'a>, Option<Vec<&'a str>>)>,
    /// The URIs of resources, and resource templates.
    pub(crate) uris: Vec<&'a str>,
    /// Namespaces that have no catalog yet, and so may offer anything.
    pub(crate) unseen: Vec<&'a str>,
    pub(crate) outside_realms: Vec<&'a str>,
}

impl Inventory<'_> {
    fn names(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.offers.iter().filter(move |(offer, _)| offer.kind == kind).map(|(offer, _)| offer.name)
    }

    /// Checks whether `pattern` matches a known name, or could match one in an unseen namespace.
    pub(crate) fn may_match(&self, kind: Kind, pattern: &WildMatch) -> bool {
        let prefix = WildMatch::new(pattern.to_string().split('_').next().unwrap_or_default());
        self.unseen.iter().any(|namespace| prefix.matches(namespace))
            || self.names(kind).any(|name| pattern.matches(name))
    }
}

/// Lists the warnings about one rule.
pub(super) fn about(rule: &Rule, inventory: &Inventory) -> Vec<String> {
    [
        unmatched_names(rule, inventory),
        unmatched_resources(&rule.0, inventory),
        unknown_arguments(rule, inventory),
        unusable_preview(rule, inventory).into_iter().collect(),
        unlikely_realms(&rule.0, &inventory.outside_realms),
    ]
    .concat()
}

fn unmatched_names(rule: &Rule, inventory: &Inventory) -> Vec<String> {
    let mut warnings = Vec::new();
    for (kind, noun) in [(Kind::Tool, "tool"), (Kind::Prompt, "prompt")] {
        for Pattern(pattern) in rule.patterns(kind) {
            if !inventory.may_match(kind, pattern) {
                let hint = did_you_mean(&pattern.to_string(), inventory.names(kind));
                warnings.push(format!("matches no {noun} with `{pattern}`{hint}"));
            }
        }
    }
    warnings
}

fn unmatched_resources(rule: &RuleConfig, inventory: &Inventory) -> Vec<String> {
    let mut warnings = Vec::new();
    for Pattern(pattern) in rule.resources.iter().filter(|_| inventory.unseen.is_empty()) {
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
    warnings
}

fn unknown_arguments(rule: &Rule, inventory: &Inventory) -> Vec<String> {
    let mut warnings = Vec::new();
    let conditions = rule.0.when.iter().chain(rule.0.unless.iter());
    for argument in conditions.map(Condition::outer_argument) {
        let mut covered = inventory.offers.iter().filter(|(offer, _)| rule.covers(*offer));
        let lacks =
            |known: &Option<Vec<&str>>| known.as_ref().is_some_and(|k| !k.contains(&argument));
        if let Some((offer, _)) = covered.find(|(_, known)| lacks(known)) {
            warnings.push(format!(
                "tests the argument `{argument}`, which `{}` does not take",
                offer.name
            ));
        }
    }
    warnings
}

fn unusable_preview(rule: &Rule, inventory: &Inventory) -> Option<String> {
    let preview = rule.0.preview.as_ref()?;
    if let Some(tool) = &preview.tool {
        return match inventory.offers.iter().find(|(offer, _)| offer.name == tool) {
            Some((offer, _)) if offer.read_only => None,
            Some(_) => Some(format!("previews with `{tool}`, which is not marked read-only")),
            None if inventory.may_match(Kind::Tool, &WildMatch::new(tool)) => None,
            None => {
                let hint = did_you_mean(tool, inventory.names(Kind::Tool));
                Some(format!("previews with `{tool}`, which no server offers{hint}"))
            }
        };
    }
    let mut covered = inventory.offers.iter().filter(|(offer, _)| rule.covers(*offer));
    covered.find_map(|(offer, known)| {
        let is_unknown = |name: &&String| known.iter().flatten().all(|own| own != name);
        let argument = preview.arguments.keys().find(is_unknown)?;
        Some(format!(
            "previews with the argument `{argument}`, which `{}` does not take",
            offer.name
        ))
    })
}

fn unlikely_realms(rule: &RuleConfig, outside_realms: &[&str]) -> Vec<String> {
    let (mut warnings, mut named) = (Vec::new(), Vec::new());
    for person in rule.subjects.iter().chain(rule.except_subjects.iter()) {
        match (person, outside_realms) {
            (Subject::Local(subject), [realm, ..]) => warnings.push(format!(
                r#"means `{subject}` of the realm `local`; for a provider's user write `{{ realm = "{realm}", subject = "{subject}" }}`"#
            )),
            (Subject::Local(_), []) => {}
            (Subject::Of { realm, .. }, _) => named.push(realm.as_str()),
        }
    }
    let RuleConfig { roles, except_roles, approver_roles, .. } = rule;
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
