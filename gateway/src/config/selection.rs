//! The keys by which a rule or a toolset chooses tools.

use anyhow::ensure;
use serde::Deserialize;
use wildmatch::WildMatch;

/// A name or URI with the wildcards `*` and `?`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Pattern(pub(crate) WildMatch);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Effect {
    Reads,
    Writes,
    Destroys,
}

/// The keys `tools`, `except_tools` and `effect` of one table.
#[derive(Clone, Copy)]
pub(crate) struct ToolSelection<'a> {
    pub(crate) tools: &'a [Pattern],
    pub(crate) except_tools: &'a [Pattern],
    pub(crate) effects: &'a [Effect],
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(WildMatch::new(&text))
    }
}

impl Pattern {
    pub(crate) fn any_matches(patterns: &[Self], name: &str) -> bool {
        patterns.iter().any(|Self(pattern)| pattern.matches(name))
    }

    /// Checks whether it matches some name that `namespace` could offer.
    pub(crate) fn may_match_in(&self, namespace: &str) -> bool {
        let mut own = self.0.pattern_chars().iter();
        for expected in namespace.chars().chain(['_']) {
            match own.next() {
                Some('*') => return true,
                Some(&next) if next == '?' || next == expected => {}
                _ => return false,
            }
        }
        true
    }

    /// Checks whether it matches every name that `namespace` could offer.
    fn matches_all_in(&self, namespace: &str) -> bool {
        self.0.pattern_chars().last() == Some(&'*') && self.0.matches(&format!("{namespace}_"))
    }
}

impl ToolSelection<'_> {
    pub(super) fn check(self) -> anyhow::Result<()> {
        ensure!(
            !self.tools.is_empty() || (self.except_tools.is_empty() && self.effects.is_empty()),
            r#"`effect` and `except_tools` narrow `tools`; add `tools = "*"` to start from all"#
        );
        Ok(())
    }

    pub(crate) fn covers(self, name: &str, effect: Effect) -> bool {
        self.covers_effect(effect)
            && Pattern::any_matches(self.tools, name)
            && !Pattern::any_matches(self.except_tools, name)
    }

    fn covers_effect(self, effect: Effect) -> bool {
        self.effects.is_empty()
            || self.effects.contains(&effect)
            || (effect == Effect::Destroys && self.effects.contains(&Effect::Writes))
    }

    /// Checks whether it covers some tool that `namespace` could offer.
    pub(crate) fn may_cover(self, namespace: &str) -> bool {
        self.tools.iter().any(|pattern| pattern.may_match_in(namespace))
            && !self.except_tools.iter().any(|pattern| pattern.matches_all_in(namespace))
    }

    /// Checks whether it covers every writing tool that `namespace` could offer.
    pub(crate) fn covers_all_writes_of(self, namespace: &str) -> bool {
        self.covers_effect(Effect::Writes)
            && self.tools.iter().any(|pattern| pattern.matches_all_in(namespace))
            && !self.except_tools.iter().any(|pattern| pattern.may_match_in(namespace))
    }
}

/// Checks whether a rule or a toolset could have a tool or a prompt of `namespace`.
pub(crate) fn reaches(tools: ToolSelection, prompts: &[Pattern], namespace: &str) -> bool {
    tools.may_cover(namespace) || prompts.iter().any(|pattern| pattern.may_match_in(namespace))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_pattern_reaches_some_all_or_none_of_a_namespace() {
        for (text, some, all) in [
            ("*", true, true),
            ("crm*", true, true),
            ("c?m_*", true, true),
            ("*_delete_*", true, false),
            ("crm_get_*", true, false),
            ("crm_a", true, false),
            ("crm", false, false),
            ("crm2_*", false, false),
        ] {
            let pattern = Pattern::from(text.to_owned());
            assert_eq!(
                (pattern.may_match_in("crm"), pattern.matches_all_in("crm")),
                (some, all),
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn what_is_said_of_a_namespace_holds_for_each_name(text in "[ab_*?]{0,5}", local in "[ab_]{1,3}") {
            let pattern = Pattern::from(text);
            let matches = pattern.0.matches(&format!("a_{local}"));
            prop_assert!(pattern.may_match_in("a") || !matches);
            prop_assert!(matches || !pattern.matches_all_in("a"));
        }
    }
}
