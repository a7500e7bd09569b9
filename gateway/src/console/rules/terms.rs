//! A rule's keys, in words.

use std::{cmp::Ordering, time::Duration};

use identity::{Profile, Visibility};

use crate::{
    config::{
        Pattern, Role,
        condition::{Condition, Number, Scalar, Test},
        rule::{RuleConfig, RuleDecision, Subject},
    },
    policy::Rule,
};

/// Returns a label and a text for each part of the rule that is set.
pub(super) fn of(rule: &Rule, viewer: &Profile) -> Vec<(&'static str, String)> {
    let config = &rule.config;
    let RuleConfig { roles, subjects, except_roles, except_subjects, .. } = config;
    let approvers = (config.decision == RuleDecision::Ask)
        .then(|| rule.terms(&viewer.realm, Duration::ZERO).approvers("the caller"));
    let mut parts = vec![
        ("Tools", patterns(&config.tools)),
        ("Except", patterns(&config.except_tools)),
        ("Effect", joined(config.effect.iter(), ", ")),
        ("Prompts", patterns(&config.prompts)),
        ("Resources", patterns(&config.resources)),
        ("For", people(roles, subjects, viewer)),
        ("Not for", people(except_roles, except_subjects, viewer)),
        ("When", conditions(&config.when, viewer)),
        ("Unless", conditions(&config.unless, viewer)),
        ("Approved by", approvers.unwrap_or_default()),
        ("Reason", config.reason.clone().unwrap_or_default()),
    ];
    parts.retain(|(_, text)| !text.is_empty());
    parts
}

fn joined(items: impl Iterator<Item = impl ToString>, separator: &str) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn patterns(patterns: &[Pattern]) -> String {
    joined(patterns.iter().map(|Pattern(pattern)| pattern), ", ")
}

/// Names roles and subjects. Only the operator sees who the subjects are, since they may be of any
/// organization.
fn people(roles: &[Role], subjects: &[Subject], viewer: &Profile) -> String {
    let roles = roles.iter().map(|role| match role {
        Role::Plain(name) => format!("the role {name}"),
        Role::Of { realm, role } => format!("the role {role} ({realm})"),
    });
    let subjects = subjects.iter().map(|subject| match subject {
        _ if viewer.visibility() != Visibility::Everyone => "a named person".to_owned(),
        Subject::Local(subject) => subject.clone(),
        Subject::Of { realm, subject } => format!("{subject} ({realm})"),
    });
    joined(roles.chain(subjects), ", ")
}

/// Describes conditions. Only the operator sees their values, which may come from secret variables.
fn conditions(conditions: &[Condition], viewer: &Profile) -> String {
    let described = conditions.iter().map(|Condition { argument, test }| {
        let (verb, value) = match test {
            Test::Present(true) => return format!("{argument} is given"),
            Test::Present(false) => return format!("{argument} is not given"),
            Test::OneOf(choices) => ("is", joined(choices.iter().map(scalar), " or ")),
            Test::StartsWith(text) => ("starts with", format!("{text:?}")),
            Test::Contains(text) => ("contains", format!("{text:?}")),
            Test::Matches(regex) => ("matches", regex.to_string()),
            Test::Within(directory) => ("is within", directory.clone()),
            Test::Compares(Ordering::Less, bound) => {
                ("is less than", scalar(&Scalar::Number(*bound)))
            }
            Test::Compares(_, bound) => ("is greater than", scalar(&Scalar::Number(*bound))),
        };
        let is_operator = viewer.visibility() == Visibility::Everyone;
        format!("{argument} {verb} {}", if is_operator { &value } else { "a set value" })
    });
    joined(described, " and ")
}

fn scalar(value: &Scalar) -> String {
    match value {
        Scalar::Flag(flag) => flag.to_string(),
        Scalar::Number(Number::Integer(number)) => number.to_string(),
        Scalar::Number(Number::Float(number)) => number.to_string(),
        Scalar::Text(text) => format!("{text:?}"),
    }
}
