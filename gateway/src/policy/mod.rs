//! Who may use what. [`Policy::decide`] answers both "is it listed" and "may it run".

mod condition;
mod offer;
mod rule;
mod terms;
mod warnings;

use std::time::Duration;

use identity::Profile;
pub(crate) use offer::{Arguments, Kind, Offer};
use rule::{Rule, RuleOutcome};
pub(crate) use terms::Terms;
pub(crate) use warnings::Inventory;

use crate::config::Config;

/// What the policy says about a request.
#[derive(Debug, PartialEq)]
pub(crate) enum Decision<'a> {
    /// It is allowed by the rule with this label, or else by the scope alone.
    Allow(Option<&'a str>),
    Ask {
        rule: &'a str,
        terms: Box<Terms>,
    },
    NoScope,
    Deny {
        rule: &'a str,
        why: String,
    },
}

/// The rules of one configuration.
pub(crate) struct Policy {
    /// Each rule with its label: its name, or else "line N".
    rules: Vec<(String, Rule)>,
    default_expiry: Duration,
}

impl Policy {
    pub(crate) fn new(config: &Config) -> Self {
        let rules =
            config.rules.iter().map(|rule| (config.label(rule), Rule(rule.get_ref().0.clone())));
        Self { rules: rules.collect(), default_expiry: config.approvals.expiry_seconds.get() }
    }

    /// Applies the caller's scopes and then every rule. `deny` overrides `ask`, and `ask` overrides
    /// `allow`.
    pub(crate) fn decide(
        &self,
        caller: &Profile,
        offer: Offer,
        arguments: Arguments,
    ) -> Decision<'_> {
        if !caller.may_use(offer.namespace, offer.read_only) {
            return Decision::NoScope;
        }
        let (mut allowed_by, mut asking) = (None, None::<(&str, Terms)>);
        for (label, rule) in self.rules.iter().filter(|(_, rule)| rule.applies_to(caller, offer)) {
            match rule.evaluate(arguments) {
                RuleOutcome::NoMatch => {}
                RuleOutcome::Allow => allowed_by = allowed_by.or(Some(label.as_str())),
                RuleOutcome::Ask => {
                    let terms = rule.terms(&caller.realm, self.default_expiry);
                    asking = Some(match asking {
                        Some((first, earlier)) => (first, earlier.and(terms)),
                        None => (label, terms),
                    });
                }
                RuleOutcome::Deny(why) => return Decision::Deny { rule: label, why },
            }
        }
        asking.map_or(Decision::Allow(allowed_by), |(rule, terms)| Decision::Ask {
            rule,
            terms: terms.into(),
        })
    }

    /// Checks whether any rule is an `ask` rule.
    pub(crate) fn may_ask(&self) -> bool {
        self.rules.iter().any(|(_, rule)| rule.asks())
    }

    /// Returns the label and the terms of each `ask` rule that some call of `caller`'s could meet.
    pub(crate) fn asks_of(&self, caller: &Profile) -> Vec<(&str, Terms)> {
        let rules = self.rules.iter().filter(|(_, rule)| rule.asks() && rule.is_for(caller));
        rules
            .map(|(label, rule)| (&**label, rule.terms(&caller.realm, self.default_expiry)))
            .collect()
    }

    /// Checks whether `offer` belongs in the caller's lists.
    pub(crate) fn lists(&self, caller: &Profile, offer: Offer) -> bool {
        matches!(
            self.decide(caller, offer, Arguments::NotYetKnown),
            Decision::Allow(_) | Decision::Ask { .. }
        )
    }

    /// Lists likely mistakes in the rules, given everything that the upstreams offer.
    pub(crate) fn warnings(&self, inventory: &Inventory) -> Vec<String> {
        let warnings = self.rules.iter().flat_map(|(label, rule)| {
            warnings::about(rule, inventory)
                .into_iter()
                .map(move |warning| format!("the rule ({label}) {warning}"))
        });
        warnings.collect()
    }
}

#[cfg(test)]
mod tests {
    use identity::Caller;
    use wire::RawJson;

    use super::*;

    const WRITE: Offer =
        Offer { kind: Kind::Tool, namespace: "files", name: "files_write", read_only: false };

    fn caller(realm: &str, subject: &str, role: &str) -> Caller {
        let (realm, subject) = (realm.into(), subject.into());
        let (roles, scopes) = ([role.into()].into(), ["files".into()].into());
        Caller::assumed(Profile { realm, subject, roles, scopes, ..Profile::default() })
    }

    fn policy(rules: &str) -> Policy {
        Policy::new(&Config::from_text(&format!("rules = [\n{rules}\n]")).unwrap())
    }

    fn allows(policy: &Policy, caller: &Caller, offer: Offer, arguments: &str) -> bool {
        let arguments = RawJson::parse(arguments).unwrap();
        let arguments = Arguments::Given(Some(&arguments));
        matches!(policy.decide(caller, offer, arguments), Decision::Allow(_))
    }

    #[test]
    fn deny_beats_allow_and_no_rule_replaces_a_scope() {
        let policy = policy(
            "{ tools = '*', decision = 'allow', name = 'all' },
             { tools = 'files_w*', roles = 'guest', decision = 'deny', reason = 'Ask.' },",
        );
        let decide =
            |role, offer| policy.decide(&caller("local", "u", role), offer, Arguments::Given(None));
        assert_eq!(decide("staff", WRITE), Decision::Allow(Some("all")));
        assert_eq!(decide("guest", WRITE), Decision::Deny { rule: "line 3", why: "Ask.".into() });
        assert_eq!(decide("guest", Offer { kind: Kind::Prompt, ..WRITE }), Decision::Allow(None));
        assert_eq!(decide("staff", Offer { namespace: "wiki", ..WRITE }), Decision::NoScope);
    }

    #[test]
    fn ask_is_between_deny_and_allow_and_an_approver_must_satisfy_every_rule() {
        let policy = policy(
            "{ tools = '*', decision = 'allow' }, { tools = '*', decision = 'ask', name = 'own' },
             { tools = '*', roles = 'new', decision = 'ask', approver_roles = ['lead', 'chief'] },
             { tools = '*', roles = 'new', decision = 'ask', approver = 'others', expiry_seconds = 9 },
             { tools = '*', roles = 'guest', decision = 'deny' },",
        );
        let terms = |role| match policy.decide(
            &caller("local", "u", role),
            WRITE,
            Arguments::Given(None),
        ) {
            Decision::Ask { rule: "own", terms } => Some(terms),
            _ => None,
        };
        let accepted = |terms: &Terms| {
            [(true, ""), (true, "lead"), (false, ""), (false, "chief")]
                .map(|(is_caller, role)| terms.accept(is_caller, &[role.into()].into()))
        };
        assert_eq!(accepted(&terms("staff").unwrap()), [true, true, false, false]);
        assert_eq!(accepted(&terms("new").unwrap()), [false, false, false, true]);
        assert_eq!(terms("new").unwrap().expiry, Duration::from_secs(9));
        assert_eq!(terms("guest"), None);
        assert!(policy.lists(&caller("local", "u", "new"), WRITE));
    }

    #[test]
    fn a_person_is_a_realm_and_a_subject() {
        let policy = policy(
            "{ tools = '*', decision = 'deny', except_roles = 'admin', \
               except_subjects = ['u1', { realm = 'https://idp', subject = 'u2' }] }",
        );
        let listed = |realm, subject, role| policy.lists(&caller(realm, subject, role), WRITE);
        assert!(
            listed("local", "u1", "")
                && listed("https://idp", "u2", "")
                && listed("x", "y", "admin")
        );
        assert!(!listed("https://idp", "u1", "") && !listed("local", "u2", ""));
    }

    #[test]
    fn a_role_with_a_realm_counts_only_there() {
        let role = "{ realm = 'https://staff', role = 'lead' }";
        let listed = |key: &str| {
            let policy = policy(&format!("{{ tools = '*', decision = 'deny', {key} = {role} }}"));
            ["https://staff", "https://customers", "local"]
                .map(|realm| policy.lists(&caller(realm, "u", "lead"), WRITE))
        };
        assert_eq!(listed("except_roles"), [true, false, false]);
        assert_eq!(listed("roles"), [false, true, true]);

        let policy =
            policy(&format!("{{ tools = '*', decision = 'ask', approver_roles = {role} }}"));
        let terms =
            |realm| match policy.decide(&caller(realm, "u", ""), WRITE, Arguments::Given(None)) {
                Decision::Ask { terms, .. } => terms,
                other => panic!("{other:?}"),
            };
        let (staff, customers) = (terms("https://staff"), terms("https://customers"));
        assert!(staff.accept(false, &["lead".into()].into()));
        for is_caller in [true, false] {
            assert!(!customers.accept(is_caller, &["lead".into()].into()));
        }
        assert!(customers.approvers("u").contains("names no role"));
        assert!(policy.warnings(&Inventory::default()).concat().contains("not among the issuers"));
    }

    #[test]
    fn a_rule_with_conditions_refuses_calls_but_hides_nothing() {
        let policy = policy(
            "{ tools = '*', decision = 'deny', when = [{ argument = 'size', present = true }, \
               { argument = 'size', greater_than = 9 }], unless = { argument = 'dry', equals = true } }",
        );
        let caller = caller("local", "u", "");
        assert!(policy.lists(&caller, WRITE));
        for (arguments, allowed) in [
            ("{}", true),
            (r#"{"size":9}"#, true),
            (r#"{"size":10,"dry":true}"#, true),
            (r#"{"size":10,"dry":false}"#, false),
            (r#"{"size":10}"#, false),
            (r#"{"size":"1"}"#, false),
        ] {
            assert_eq!(allows(&policy, &caller, WRITE, arguments), allowed, "{arguments}");
        }
    }

    #[test]
    fn an_allow_rule_that_cannot_be_evaluated_refuses_too() {
        let policy =
            policy("{ tools = '*', decision = 'allow', when = { argument = 'n', equals = 1 } }");
        assert!(!allows(&policy, &caller("local", "u", ""), WRITE, r#"{"n":"1"}"#));
    }

    #[test]
    fn another_spelling_of_a_uri_does_not_escape_its_rule() {
        let policy =
            policy("{ resources = ['file:///secret/*', 'wiki://home'], decision = 'deny' }");
        let listed = |name| {
            policy.lists(&caller("local", "u", ""), Offer { kind: Kind::Resource, name, ..WRITE })
        };
        assert!(listed("file:///public/a"));
        for uri in [
            "wiki://Home/",
            "file:///secret/a",
            "FILE:///public/../secret/a",
            "file:///%73ecret/a",
            "file:///public/..%2Fsecret/a",
            "file://localhost/secret/a",
            "file:////secret//a",
        ] {
            assert!(!listed(uri), "{uri}");
        }
    }

    #[test]
    fn likely_mistakes_are_reported() {
        let policy = policy(
            "{ tools = ['files_write', 'files_wirte', 'down_*'], decision = 'deny' },
             { tools = 'files_*', subjects = 'u', decision = 'deny', when = { argument = 'pth', equals = '' } },",
        );
        let inventory = Inventory {
            offers: vec![(WRITE, Some(vec!["path"]))],
            uris: Vec::new(),
            unseen: vec!["down"],
            outside_realms: vec!["https://idp"],
        };
        let warnings = policy.warnings(&inventory);
        assert_eq!(warnings.len(), 3, "{warnings:?}");
        assert_eq!(
            warnings[0],
            "the rule (line 2) matches no tool with `files_wirte`; did you mean `files_write`?"
        );
        assert!(warnings[1].contains("`pth`, which `files_write` does not take"));
        assert!(warnings[2].contains("`u` of the realm `local`"));
    }
}
