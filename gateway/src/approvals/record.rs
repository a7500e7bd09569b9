//! One approval, and who may see, decide and use it.

use std::collections::BTreeSet;

use approval::{Standing, State};
use identity::{Profile, Reach};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use store::{AnyRow, Row, Sql};

use crate::policy::Terms;

/// How long after it ran that an identical call gets its result, in milliseconds.
const REPLAY_WINDOW_MS: i64 = 60_000;

/// Without the arguments and the result, which can be large.
pub(crate) struct Approval {
    pub(crate) id: String,
    pub(crate) standing: Standing,
    pub(crate) created_at: i64,
    pub(crate) fingerprint: String,
    /// The caller's realm, subject, organization and name.
    pub(crate) caller: Profile,
    /// The subject of the person who answers for the call.
    pub(crate) owner: String,
    pub(crate) client: Option<String>,
    pub(crate) tool: String,
    /// The start of the arguments.
    pub(crate) preview: Option<String>,
    pub(crate) rule: String,
    pub(crate) terms: Terms,
    pub(crate) decider: Option<Decider>,
    pub(crate) failed: bool,
    /// Who made the service credential that asked, and so could be the one using it.
    maker: Option<String>,
    told: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Decider {
    pub(crate) name: String,
    pub(super) roles: BTreeSet<String>,
}

impl Approval {
    pub(super) fn columns() -> Sql {
        Sql::new(Standing::COLUMNS)
            .push(", id, created_at, fingerprint, realm, subject, org, owner, caller_name, client, tool,")
            .push("rule, terms, decider, failed, maker, told, substr(arguments, 1, 200) AS preview")
    }

    /// Up to and including `WHERE`.
    pub(super) fn select() -> Sql {
        Sql::new("SELECT").append(Self::columns()).push("FROM approvals WHERE")
    }

    pub(super) fn from_row(row: &AnyRow, now: i64) -> store::Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        let caller = Profile {
            realm: text("realm")?,
            subject: text("subject")?,
            org: Some(text("org")?).filter(|org| !org.is_empty()),
            name: Some(text("caller_name")?),
            ..Profile::default()
        };
        Ok(Self {
            id: text("id")?,
            standing: Standing::from_row(row, now)?,
            created_at: row.try_get("created_at")?,
            fingerprint: text("fingerprint")?,
            caller,
            owner: text("owner")?,
            client: row.try_get("client")?,
            tool: text("tool")?,
            preview: row.try_get("preview")?,
            rule: text("rule")?,
            terms: json(&text("terms")?)?,
            decider: row
                .try_get::<Option<String>, _>("decider")?
                .as_deref()
                .map(json)
                .transpose()?,
            failed: row.try_get::<i64, _>("failed")? != 0,
            maker: row.try_get("maker")?,
            told: row.try_get::<i64, _>("told")? != 0,
        })
    }

    /// The path of its page in the console.
    pub(crate) fn path(&self) -> String {
        Self::path_of(&self.id)
    }

    pub(crate) fn path_of(id: &str) -> String {
        format!("/console/approvals/{id}")
    }

    /// Whether an identical call gets this approval, and not a new one.
    pub(super) fn is_shared(&self, now: i64) -> bool {
        let Standing { state, ended_at, deadline, .. } = self.standing;
        match state {
            State::Pending | State::Approved | State::Running => true,
            State::Completed | State::OutcomeUnknown => {
                ended_at.is_some_and(|end| now < end + REPLAY_WINDOW_MS)
            }
            // Or an agent that only ever repeats its call would never hear the answer.
            State::Denied => !self.told && now < deadline,
            State::Expired | State::Cancelled => false,
        }
    }

    pub(crate) fn belongs_to(&self, caller: &Profile) -> bool {
        self.is_in_group_of(caller)
            && caller.subject == self.caller.subject
            && *caller.owner.as_ref().unwrap_or(&caller.subject) == self.owner
    }

    pub(crate) fn may_approve(&self, person: &Profile) -> bool {
        self.is_in_group_of(person)
            && self.would_accept(&self.terms, &person.subject, &person.roles)
    }

    /// Whoever answers for a call can always stop it.
    pub(crate) fn may_deny(&self, person: &Profile) -> bool {
        self.may_approve(person) || self.is_owned_by(person)
    }

    pub(crate) fn is_visible_to(&self, person: &Profile) -> bool {
        let decided_it = person.realm == self.caller.realm
            && self.standing.decided_by.as_ref() == Some(&person.subject);
        let administers = match person.reach() {
            Reach::Own => false,
            Reach::Organization => self.is_in_group_of(person),
            Reach::Everyone => true,
        };
        self.may_deny(person) || decided_it || administers
    }

    /// Whether the person who approved would also do under `terms`.
    pub(crate) fn satisfies(&self, terms: &Terms) -> bool {
        let decision = self.standing.decided_by.as_ref().zip(self.decider.as_ref());
        decision.is_some_and(|(subject, decider)| self.would_accept(terms, subject, &decider.roles))
    }

    fn would_accept(&self, terms: &Terms, subject: &str, roles: &BTreeSet<String>) -> bool {
        let holds_the_token = terms.not_the_caller && self.maker.as_deref() == Some(subject);
        terms.accept(subject == self.owner || holds_the_token, roles)
    }

    /// Who may approve, in words.
    pub(crate) fn approvers(&self) -> String {
        let is_service = self.owner != self.caller.subject;
        self.terms.approvers(if is_service { &self.owner } else { self.caller.display_name() })
    }

    fn is_owned_by(&self, person: &Profile) -> bool {
        person.realm == self.caller.realm && person.subject == self.owner
    }

    fn is_in_group_of(&self, person: &Profile) -> bool {
        person.realm == self.caller.realm && person.org == self.caller.org
    }
}

fn json<T: DeserializeOwned>(text: &str) -> store::Result<T> {
    serde_json::from_str(text).map_err(|error| store::Error::Decode(error.into()))
}
