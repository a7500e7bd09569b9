//! One approval, and who may see, decide and use it.

use std::{collections::BTreeSet, time::Duration};

use approval::{ApprovalStatus, State};
use identity::{Profile, Visibility};
use serde::{Deserialize, Serialize};
use store::{AnyRow, Flag, FromRow, Json, OrgName, Rows, Sql, Timestamp};

use crate::{policy::Terms, protocol::ToolName};

/// How long after it ran that an identical call gets its result.
const REPLAY_WINDOW: Duration = Duration::from_mins(1);

/// A stored approval, without its arguments and result, which can be large.
#[derive(FromRow)]
pub(crate) struct Approval {
    pub(crate) id: String,
    #[sqlx(flatten)]
    pub(crate) status: ApprovalStatus,
    pub(crate) created_at: Timestamp,
    /// A digest of the caller, the tool and the arguments.
    pub(crate) fingerprint: String,
    /// The caller's realm, subject, organization and name.
    #[sqlx(flatten, try_from = "CallerColumns")]
    pub(crate) caller: Profile,
    /// The subject of the person who answers for the call.
    pub(crate) owner: String,
    pub(crate) client: Option<String>,
    pub(crate) tool: ToolName,
    /// The start of the arguments.
    pub(crate) preview: Option<String>,
    pub(crate) rule: String,
    pub(crate) terms: Json<Terms>,
    pub(crate) decider: Option<Json<Decider>>,
    /// Whether the server reported a failure.
    #[sqlx(try_from = "Flag")]
    pub(crate) failed: bool,
    /// Who made the service credential that asked, and so could be the one using it.
    maker: Option<String>,
    /// Whether the caller has been told of a denial.
    #[sqlx(try_from = "Flag")]
    told: bool,
}

#[derive(FromRow)]
struct CallerColumns {
    realm: String,
    subject: String,
    org: OrgName,
    caller_name: String,
}

impl From<CallerColumns> for Profile {
    fn from(CallerColumns { realm, subject, org, caller_name }: CallerColumns) -> Self {
        Self { realm, subject, org: org.into(), name: Some(caller_name), ..Self::default() }
    }
}

/// The person who decided an approval, as they were then. This is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Decider {
    pub(crate) name: String,
    pub(super) roles: BTreeSet<String>,
}

impl Approval {
    pub(super) fn columns() -> Sql {
        Sql::new(ApprovalStatus::COLUMNS)
            .push(", id, created_at, fingerprint, realm, subject, org, owner, caller_name, client, tool,")
            .push("rule, terms, decider, failed, maker, told, substr(arguments, 1, 200) AS preview")
    }

    /// Starts a query for approvals, up to and including its `WHERE`.
    pub(super) fn select() -> Sql {
        Sql::new("SELECT").append(Self::columns()).push("FROM approvals WHERE")
    }

    /// Decodes rows of [`Self::columns`], as they stand at `now`.
    pub(super) fn all(rows: &[AnyRow], now: Timestamp) -> store::Result<Vec<Self>> {
        let as_of_now = |stored: Self| Self { status: stored.status.as_of(now), ..stored };
        Ok(rows.all()?.into_iter().map(as_of_now).collect())
    }

    /// The path of its page in the console.
    pub(crate) fn path(&self) -> String {
        Self::path_of(&self.id)
    }

    pub(crate) fn path_of(id: &str) -> String {
        format!("/console/approvals/{id}")
    }

    /// Whether an identical call gets this approval, and not a new one.
    pub(super) fn is_shared(&self, now: Timestamp) -> bool {
        let ApprovalStatus { state, ended_at, deadline, .. } = self.status;
        match state {
            State::Pending | State::Approved | State::Running => true,
            State::Completed | State::OutcomeUnknown => {
                ended_at.is_some_and(|end| now < end + REPLAY_WINDOW)
            }
            // Reused until the caller has been told, since some agents only repeat their call.
            State::Denied => !self.told && now < deadline,
            State::Expired | State::Cancelled => false,
        }
    }

    pub(crate) fn belongs_to(&self, caller: &Profile) -> bool {
        self.is_in_organization_of(caller)
            && caller.subject == self.caller.subject
            && *caller.owner.as_ref().unwrap_or(&caller.subject) == self.owner
    }

    pub(crate) fn may_approve(&self, person: &Profile) -> bool {
        self.is_in_organization_of(person)
            && self.would_accept(&self.terms, &person.subject, &person.roles)
    }

    /// Whether `person` may deny it. Whoever answers for a call always may.
    pub(crate) fn may_deny(&self, person: &Profile) -> bool {
        self.may_approve(person) || self.is_owned_by(person)
    }

    pub(crate) fn is_visible_to(&self, person: &Profile) -> bool {
        let decided_it = person.realm == self.caller.realm
            && self.status.decided_by.as_ref() == Some(&person.subject);
        let administers = match person.visibility() {
            Visibility::Own => false,
            Visibility::Organization => self.is_in_organization_of(person),
            Visibility::Everyone => true,
        };
        self.may_deny(person) || decided_it || administers
    }

    /// Whether the person who approved could also have approved under `terms`.
    pub(crate) fn satisfies(&self, terms: &Terms) -> bool {
        let decision = self.status.decided_by.as_ref().zip(self.decider.as_ref());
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

    fn is_in_organization_of(&self, person: &Profile) -> bool {
        person.realm == self.caller.realm && person.org == self.caller.org
    }
}
