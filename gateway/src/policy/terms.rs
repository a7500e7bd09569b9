//! What `ask` rules demand of an approval.

use std::{collections::BTreeSet, time::Duration};

use identity::{LOCAL_REALM, Profile};
use serde::{Deserialize, Serialize};

use crate::config::{Config, PreviewCall, SlackRoute};

/// Who may approve a call, and what they are shown and offered. They are stored as JSON with each
/// approval, so no field may be renamed, and each default is what older approvals meant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Terms {
    pub(crate) not_the_caller: bool,
    /// Lists of roles. An approver needs one role from each list, so nobody satisfies an empty
    /// list.
    pub(crate) roles: Vec<Vec<String>>,
    /// How many different people must approve.
    pub(crate) people: usize,
    /// The time allowed to decide.
    pub(crate) expiry: Duration,
    /// Whether the last approval starts the call. Otherwise the agent must repeat it.
    pub(crate) runs_on_approval: bool,
    /// The longest standing grant that an approver may give.
    pub(crate) standing: Option<Duration>,
    /// Each rule that asks, by its name or else by what it covers.
    pub(crate) rules: Vec<String>,
    /// The rules' reasons, one to a line.
    pub(crate) reason: Option<String>,
    pub(crate) summary: Option<String>,
    pub(crate) preview: Option<PreviewCall>,
    pub(crate) slack: Option<SlackRoute>,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            not_the_caller: false,
            roles: Vec::new(),
            people: 1,
            expiry: Duration::ZERO,
            runs_on_approval: false,
            standing: None,
            rules: Vec::new(),
            reason: None,
            summary: None,
            preview: None,
            slack: None,
        }
    }
}

impl Terms {
    /// Combines the terms of two rules, so that both are met. A rule that leaves approval to the
    /// caller gives way to one that does not.
    pub(super) fn and(self, other: Self) -> Self {
        let mut roles = self.roles;
        for choice in other.roles {
            if !roles.contains(&choice) {
                roles.push(choice);
            }
        }
        // The arguments go to Slack only if every rule sends them to the same place.
        let decide =
            self.slack == other.slack && self.slack.as_ref().is_some_and(|route| route.decide);
        let channel = self.slack.into_iter().chain(other.slack).find_map(|route| route.channel);
        Self {
            not_the_caller: self.not_the_caller || other.not_the_caller,
            roles,
            people: self.people.max(other.people),
            expiry: self.expiry.min(other.expiry),
            runs_on_approval: self.runs_on_approval && other.runs_on_approval,
            standing: self.standing.zip(other.standing).map(|(first, second)| first.min(second)),
            rules: [self.rules, other.rules].concat(),
            reason: self
                .reason
                .into_iter()
                .chain(other.reason)
                .reduce(|all, next| all + "\n" + &next),
            summary: self.summary.or(other.summary),
            preview: self.preview.or(other.preview),
            slack: Some(SlackRoute { channel, decide }),
        }
    }

    /// Returns the longest standing grant that one approver may give, if they may give any.
    pub(crate) fn longest_standing_grant(&self) -> Option<Duration> {
        self.standing.filter(|_| self.people == 1)
    }

    /// Checks whether both need the same people.
    pub(crate) fn has_same_approvers(&self, other: &Self) -> bool {
        let choices = |terms: &'_ Self| terms.roles.iter().cloned().collect::<BTreeSet<_>>();
        (self.not_the_caller, self.people, choices(self))
            == (other.not_the_caller, other.people, choices(other))
    }

    /// Checks whether a person in the caller's organization may approve.
    pub(crate) fn accept(&self, is_caller: bool, roles: &BTreeSet<String>) -> bool {
        if self.roles.is_empty() {
            return is_caller != self.not_the_caller;
        }
        let has_roles =
            self.roles.iter().all(|choice| choice.iter().any(|role| roles.contains(role)));
        has_roles && !(is_caller && self.not_the_caller)
    }

    /// Describes who may approve. `caller` is the caller's name.
    pub(crate) fn approvers(&self, caller: &str) -> String {
        if self.roles.iter().any(Vec::is_empty) {
            return "someone in the caller's realm, for which the rule names no role".to_owned();
        }
        let roles: Vec<_> =
            self.roles.iter().map(|choice| format!("the role {}", choice.join(" or "))).collect();
        let other =
            if self.not_the_caller { format!(" other than {caller}") } else { String::new() };
        let who = match self.people {
            1 => "someone".to_owned(),
            people => format!("{people} people"),
        };
        match (roles.is_empty(), self.not_the_caller) {
            (true, false) => caller.to_owned(),
            (true, true) => format!("{who} in the organization{other}"),
            (false, _) => format!("{who}{other} with {}", roles.join(" and ")),
        }
    }

    /// Says why the people who are meant to approve `caller`'s call cannot, if they cannot.
    pub(crate) fn obstacle(&self, caller: &Profile, config: &Config) -> Option<String> {
        let (realm, provider) = (&caller.realm, config.sign_in.as_ref().map(|table| &table.issuer));
        let needs_others = self.not_the_caller || !self.roles.is_empty();
        match provider {
            _ if self.roles.iter().any(Vec::is_empty) => Some(format!(
                "Nobody can approve it, because `approver_roles` has no role of the realm `{realm}`."
            )),
            Some(provider) if realm == LOCAL_REALM && needs_others => Some(format!(
                "Nobody who signs in at {provider} can approve it, because the caller is of the realm \
                 `local`. Call with a sign-in or a credential from that provider, or give the approver \
                 a link from `countersign login-link`."
            )),
            _ if realm != LOCAL_REALM && provider != Some(realm) => Some(format!(
                "Nobody can approve it, because people of the realm `{realm}` cannot sign in to the \
                 console. The operator must name that issuer in `[sign_in]`."
            )),
            _ => None,
        }
    }
}
