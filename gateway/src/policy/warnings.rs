//! Finding likely mistakes in the rules.

use std::{cell::Cell, collections::HashSet, sync::Arc};

use identity::LOCAL_REALM;

use super::{Kind, Offer, Policy, Rule, Toolset};
use crate::{
    config::{
        Pattern, Role,
        condition::Condition,
        rule::{RuleConfig, RuleDecision, Subject},
    },
    protocol::ToolName,
    util::did_you_mean,
};

/// How many warnings may suggest a name, since each compares with every name.
const MAX_SUGGESTIONS: usize = 20;

/// Everything in the installation that a rule can refer to.
#[derive(Default)]
pub(crate) struct Inventory<'a> {
    /// Tools and prompts, each with the names of its arguments if it declares them.
    pub(crate) offers: Vec<(Arc<Offer>, Option<Vec<&'a str>>)>,
    /// The URIs of resources, and resource templates.
    pub(crate) uris: Vec<&'a str>,
    /// Namespaces that have no catalog yet, and so may offer anything.
    pub(crate) unseen: Vec<&'a str>,
    pub(crate) outside_realms: Vec<&'a str>,
    pub(crate) suggestions: Cell<usize>,
}

impl Inventory<'_> {
    fn names(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let offers = self.offers.iter().filter(move |(offer, _)| offer.kind == kind);
        offers.map(|(offer, _)| &*offer.name)
    }

    /// Checks whether `pattern` matches a known name, or could match one in an unseen namespace.
    pub(crate) fn may_match(&self, kind: Kind, pattern: &Pattern) -> bool {
        self.unseen.iter().any(|namespace| pattern.may_match_in(namespace))
            || self.names(kind).any(|name| pattern.0.matches(name))
    }

    fn suggestion(&self, kind: Kind, typed: &str) -> String {
        let is_wanted = self.suggestions.replace(self.suggestions.get() + 1) < MAX_SUGGESTIONS;
        if is_wanted { did_you_mean(typed, self.names(kind)) } else { String::new() }
    }

    /// Lists the patterns that match nothing, each as a sentence without its subject.
    fn unmatched(&self, kind: Kind, patterns: &[Pattern]) -> Vec<String> {
        let noun = if kind == Kind::Tool { "tool" } else { "prompt" };
        let unmatched = patterns.iter().filter(|pattern| !self.may_match(kind, pattern));
        let describe = |Pattern(pattern): &Pattern| {
            let hint = self.suggestion(kind, &pattern.to_string());
            format!("matches no {noun} with `{pattern}`{hint}")
        };
        unmatched.map(describe).collect()
    }

    fn covered_by<'a>(
        &'a self,
        rule: &'a Rule,
    ) -> impl Iterator<Item = &'a (Arc<Offer>, Option<Vec<&'a str>>)> {
        self.offers.iter().filter(|(offer, _)| rule.covers(offer.kind, &offer.name, offer.effect))
    }
}

impl Policy {
    /// Lists likely mistakes, given everything that the upstreams offer.
    pub(crate) fn warnings(&self, inventory: &Inventory) -> Vec<String> {
        let (mut warnings, mut labels) = (Vec::new(), HashSet::new());
        for rule in &self.rules {
            if rule.config.name.is_some() && !labels.insert(&rule.label) {
                warnings.push(format!(
                    "several rules have the name `{}`, so the audit cannot tell them apart",
                    rule.label
                ));
            }
            let about = [
                inventory.unmatched(Kind::Tool, &rule.config.tools),
                inventory.unmatched(Kind::Prompt, &rule.config.prompts),
                unmatched_exceptions(rule, inventory),
                unmatched_resources(&rule.config, inventory),
                unknown_arguments(rule, inventory),
                Vec::from_iter(unusable_preview(rule, inventory)),
                Vec::from_iter(self.undoes_default(rule)),
                unlikely_realms(&rule.config, &inventory.outside_realms),
            ];
            let about = about.into_iter().flatten();
            warnings.extend(about.map(|warning| format!("the rule ({}) {warning}", rule.label)));
        }
        for Toolset { name, config } in self.toolsets() {
            let unmatched = [
                inventory.unmatched(Kind::Tool, &config.tools),
                inventory.unmatched(Kind::Tool, config.selection().except_tools),
                inventory.unmatched(Kind::Prompt, &config.prompts),
            ];
            let unmatched = unmatched.into_iter().flatten();
            warnings.extend(unmatched.map(|warning| format!("the toolset `{name}` {warning}")));
        }
        for (namespace, reads) in &self.reads {
            for Pattern(pattern) in reads.iter() {
                let canonical = ToolName::new(namespace, &pattern.to_string()).to_string();
                if !inventory.may_match(Kind::Tool, &canonical.into()) {
                    warnings.push(format!(
                        "`reads` of `{namespace}` matches no tool with `{pattern}`; it takes names without the namespace"
                    ));
                }
            }
        }
        warnings
    }

    fn undoes_default(&self, rule: &Rule) -> Option<String> {
        let is_for_all =
            rule.config.gives_way() || rule.config.tools.contains(&"*".to_owned().into());
        (self.default == RuleDecision::Deny && rule.asks() && is_for_all).then(|| {
            "lets a call of any tool that it covers be approved, although the default is `deny`; \
             name its tools, or remove it"
                .to_owned()
        })
    }
}

/// A mistyped exception gives access only in an `allow` rule. Others may name servers that are off.
fn unmatched_exceptions(Rule { config, .. }: &Rule, inventory: &Inventory) -> Vec<String> {
    match config.decision {
        RuleDecision::Allow => inventory.unmatched(Kind::Tool, &config.except_tools),
        RuleDecision::Ask | RuleDecision::Deny => Vec::new(),
    }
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
    let conditions = rule.config.when.iter().chain(rule.config.unless.iter());
    for argument in conditions.map(Condition::outer_argument) {
        let mut covered = inventory.covered_by(rule);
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
    let preview = rule.config.preview.as_ref()?;
    if let Some(tool) = &preview.tool {
        return match inventory.offers.iter().find(|(offer, _)| offer.name == *tool) {
            Some((offer, _)) if offer.is_read_only() => None,
            Some(_) => Some(format!("previews with `{tool}`, which is not marked read-only")),
            None if inventory.may_match(Kind::Tool, &tool.clone().into()) => None,
            None => {
                let hint = inventory.suggestion(Kind::Tool, tool);
                Some(format!("previews with `{tool}`, which no server offers{hint}"))
            }
        };
    }
    let mut covered = inventory.covered_by(rule);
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
