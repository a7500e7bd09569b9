//! `[policy]`.

use serde::Deserialize;

use super::rule::RuleDecision;

/// How audit rows and messages name `[policy] default`, in the place of a rule.
pub(crate) const DEFAULT_LABEL: &str = "policy.default";

/// Settings for all [rules](policy.md).
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PolicyConfig {
    /// What happens to a request that no rule matches. Prompts and resources cannot wait for
    /// approval, so `ask` denies them.
    pub(crate) default: RuleDecision,
}
