//! One `[[rules]]` table.

use std::num::NonZeroU8;

use anyhow::{bail, ensure};
use identity::{LOCAL_REALM, Profile};
use serde::{Deserialize, Serialize};

use super::{
    Effect, List, Pattern, PreviewCall, Role, SlackRoute, ToolSelection, Wait, checked_table,
    condition::Condition,
};

/// A rule whose keys are known to fit together.
#[derive(Clone, Debug)]
pub(crate) struct CheckedRule(pub(crate) RuleConfig);

/// A [rule](policy.md). It needs at least one of `tools`, `prompts` and `resources`. In a pattern,
/// `*` matches any text, and `?` matches one character.
///
/// A subject is `{ realm = "<issuer>", subject = "<id>" }`, or a plain string for the realm
/// `local`. A role is `{ realm = "<issuer>", role = "<name>" }`, or a plain name, which matches
/// that role in any realm.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleConfig {
    /// Identifies the rule in audit rows and error messages. If it is not set, the rule's line
    /// number is used.
    pub(crate) name: Option<String>,
    /// What happens to a matching request. Only tool calls can wait for approval, so `ask` cannot
    /// be used with `prompts` or `resources`.
    pub(crate) decision: RuleDecision,
    /// With `watch`, the rule [only records](policy.md#trying-a-rule) what it would have decided.
    #[serde(default)]
    pub(crate) mode: Mode,
    /// Text for the caller who is denied, or for the person who is asked to approve.
    pub(crate) reason: Option<String>,
    /// Tools, by their canonical names, which have the form `<namespace>_<name>`.
    #[serde(default)]
    pub(crate) tools: List<Pattern>,
    /// Tools that the rule does not cover, although `tools` matches them.
    #[serde(default)]
    pub(crate) except_tools: List<Pattern>,
    /// The rule covers only the tools that have [this effect](policy.md#reads-and-writes).
    #[serde(default)]
    pub(crate) effect: List<Effect>,
    /// Prompts, by their canonical names.
    #[serde(default)]
    pub(crate) prompts: List<Pattern>,
    /// Resources, by their URIs. A URI matches either as sent, or after percent-decoding and path
    /// normalization. Such a rule cannot have conditions.
    #[serde(default)]
    pub(crate) resources: List<Pattern>,
    /// The rule applies only to callers who have one of these roles.
    #[serde(default)]
    pub(crate) roles: List<Role>,
    /// The rule applies only to these callers. If `roles` is also set, a caller must match both.
    #[serde(default)]
    pub(crate) subjects: List<Subject>,
    /// The rule does not apply to callers who have one of these roles.
    #[serde(default)]
    pub(crate) except_roles: List<Role>,
    /// The rule does not apply to these callers.
    #[serde(default)]
    pub(crate) except_subjects: List<Subject>,
    /// The rule applies only if all these conditions are true.
    #[serde(default)]
    #[cfg_attr(test, schemars(with = "List<super::condition::ConditionTable>"))]
    pub(crate) when: List<Condition>,
    /// The rule does not apply if all these conditions are true.
    #[serde(default)]
    #[cfg_attr(test, schemars(with = "List<super::condition::ConditionTable>"))]
    pub(crate) unless: List<Condition>,
    /// For an `ask` rule: [who approves](approvals.md#who-approves), the caller or anyone except
    /// the caller. If neither this nor `approver_roles` is set, the caller does.
    pub(crate) approver: Option<Approver>,
    /// For an `ask` rule: the approver must have one of these roles.
    #[serde(default)]
    pub(crate) approver_roles: List<Role>,
    /// For an `ask` rule: overrides the key of the same name in `[approvals]`.
    pub(crate) expiry_seconds: Option<Wait>,
    /// For an `ask` rule: how many different people must approve. If it is not set, one must.
    pub(crate) approvals: Option<NonZeroU8>,
    /// For an `ask` rule: the line that lists and notices show. `{name}` stands for an argument,
    /// and `{order.id}` for one inside another.
    pub(crate) summary: Option<String>,
    /// For an `ask` rule: the call that shows what would change.
    pub(crate) preview: Option<PreviewCall>,
    /// For an `ask` rule: with `false`, an approved call waits until the agent repeats it.
    /// Otherwise the last approval starts it.
    pub(crate) run_on_approval: Option<bool>,
    /// For an `ask` rule: the approver may also [allow later calls](approvals.md#standing-grants),
    /// for up to this long.
    pub(crate) standing_seconds: Option<Wait>,
    /// For an `ask` rule: where its approvals go in Slack.
    pub(crate) slack: Option<SlackRoute>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum RuleDecision {
    #[default]
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[default]
    Enforce,
    Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Approver {
    Caller,
    Others,
}

/// A person or service, as a rule names one.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"write a local subject, or `{ realm = "<issuer>", subject = "<id>" }`"#)]
pub(crate) enum Subject {
    Local(String),
    Of { realm: String, subject: String },
}

impl<'de> Deserialize<'de> for CheckedRule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |rule: RuleConfig| {
            rule.selection().check()?;
            ensure!(
                !(rule.tools.is_empty() && rule.prompts.is_empty() && rule.resources.is_empty()),
                r#"say what the rule covers with `tools`, `prompts` or `resources`; "*" is all"#
            );
            ensure!(
                rule.resources.is_empty() || !rule.has_conditions(),
                "resources have no arguments; give them a rule without `when` and `unless`"
            );
            let asks = rule.decision == RuleDecision::Ask;
            ensure!(
                !asks || (rule.prompts.is_empty() && rule.resources.is_empty()),
                "only tool calls can wait for approval; give `prompts` and `resources` their own rule"
            );
            rule.check_ask_keys()?;
            Ok(Self(rule))
        })
    }
}

impl RuleConfig {
    pub(crate) fn selection(&self) -> ToolSelection<'_> {
        ToolSelection {
            tools: &self.tools,
            except_tools: &self.except_tools,
            effects: &self.effect,
        }
    }

    /// Checks whether it is in force, and asks or denies.
    pub(crate) fn restricts(&self) -> bool {
        self.mode == Mode::Enforce && self.decision != RuleDecision::Allow
    }

    pub(crate) fn has_conditions(&self) -> bool {
        !(self.when.is_empty() && self.unless.is_empty())
    }

    /// Checks whether it applies whoever calls, and with whatever arguments.
    pub(crate) fn always_applies(&self) -> bool {
        let no_people = self.subjects.is_empty() && self.except_subjects.is_empty();
        no_people && self.roles.is_empty() && self.except_roles.is_empty() && !self.has_conditions()
    }

    /// Checks whether it says no more than that writes need approval. Any other `ask` rule that
    /// matches then sets the terms alone.
    pub(crate) fn gives_way(&self) -> bool {
        *self.effect == [Effect::Writes] && self.always_applies() && self.first_ask_key().is_none()
    }

    /// Returns the first key that is set and that only an `ask` rule may have.
    fn first_ask_key(&self) -> Option<&'static str> {
        let keys = [
            ("approver", self.approver.is_some()),
            ("approver_roles", !self.approver_roles.is_empty()),
            ("expiry_seconds", self.expiry_seconds.is_some()),
            ("approvals", self.approvals.is_some()),
            ("summary", self.summary.is_some()),
            ("preview", self.preview.is_some()),
            ("run_on_approval", self.run_on_approval.is_some()),
            ("standing_seconds", self.standing_seconds.is_some()),
            ("slack", self.slack.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }

    fn check_ask_keys(&self) -> anyhow::Result<()> {
        if let Some(key) = self.first_ask_key() {
            ensure!(
                self.decision == RuleDecision::Ask,
                r#"keys such as `{key}` need `decision = "ask"`"#
            );
        }
        ensure!(
            self.approver != Some(Approver::Caller) || self.approver_roles.is_empty(),
            r#"keep either `approver = "caller"` or `approver_roles`"#
        );
        if self.approvals.is_some_and(|people| people.get() > 1) {
            ensure!(
                self.approver == Some(Approver::Others) || !self.approver_roles.is_empty(),
                r#"only the caller could approve, so `approvals` needs `approver = "others"` or `approver_roles`"#
            );
            ensure!(
                self.standing_seconds.is_none(),
                "one person cannot allow what needs several; remove `standing_seconds`"
            );
        }
        self.preview.as_ref().map_or(Ok(()), PreviewCall::check)
    }
}

impl CheckedRule {
    /// Refuses a plain role that gives more access, if several outside issuers could each assign it.
    pub(crate) fn check_roles(&self, outside_realms: &[&str]) -> anyhow::Result<()> {
        let [first, _, ..] = outside_realms else { return Ok(()) };
        let widening = match self.0.decision {
            RuleDecision::Allow => ("roles", &self.0.roles),
            RuleDecision::Ask | RuleDecision::Deny => ("except_roles", &self.0.except_roles),
        };
        for (key, roles) in [widening, ("approver_roles", &self.0.approver_roles)] {
            for role in roles.iter() {
                if let Role::Plain(name) = role {
                    bail!(
                        "`{key}` would take the role `{name}` from any of several issuers; name its \
                         realm, as in `{key} = [{{ realm = {first:?}, role = {name:?} }}]`, with one \
                         entry for each realm that you mean: {}, {LOCAL_REALM}",
                        outside_realms.join(", ")
                    );
                }
            }
        }
        Ok(())
    }
}

impl Subject {
    pub(crate) fn is(&self, caller: &Profile) -> bool {
        match self {
            Self::Local(subject) => caller.realm == LOCAL_REALM && caller.subject == *subject,
            Self::Of { realm, subject } => caller.realm == *realm && caller.subject == *subject,
        }
    }
}
