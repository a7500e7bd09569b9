//! One approval, and who may see, decide and use it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use approval::{ApprovalStatus, State};
use identity::{Profile, Visibility};
use store::{Flag, FromRow, Json, OrgName, Sql, Timestamp};
use wire::RawJson;

use super::{Brief, Vote, stored_caller::StoredCaller};
use crate::{
    audit::{Audit, Entry},
    auth::Standing,
    policy::Terms,
    protocol::ToolName,
};

/// The console's list of approvals. Each one's page is below it.
pub(crate) const LIST_PATH: &str = "/console/approvals";
/// The console's page for linking a Slack account.
pub(crate) const SLACK_PATH: &str = "/console/approvals/slack";

/// How long after its result was collected that an identical call gets it again.
const REPLAY_WINDOW: Duration = Duration::from_mins(1);

/// A stored approval, without its arguments, preview and result, which can be large.
#[derive(FromRow)]
pub(crate) struct Approval {
    pub(crate) id: String,
    #[sqlx(flatten)]
    pub(crate) status: ApprovalStatus,
    /// Whether its time has run out, and that is not stored yet.
    #[sqlx(skip)]
    pub(super) is_overdue: bool,
    pub(crate) created_at: Timestamp,
    /// A digest of the caller, the tool and the arguments.
    pub(crate) fingerprint: String,
    /// The caller's realm, subject, organization and name.
    #[sqlx(flatten, try_from = "CallerColumns")]
    pub(crate) caller: Profile,
    #[sqlx(rename = "caller")]
    pub(super) stored_caller: Option<Json<StoredCaller>>,
    /// The subject of the person who answers for the call.
    pub(crate) owner: String,
    /// Each client that has asked for it.
    pub(crate) client: Option<String>,
    pub(crate) tool: ToolName,
    #[sqlx(flatten, try_from = "BriefColumns")]
    pub(crate) brief: Brief,
    /// The label of the first rule that asks.
    pub(crate) rule: String,
    pub(crate) terms: Json<Terms>,
    /// Oldest first.
    #[sqlx(skip)]
    pub(crate) votes: Vec<Vote>,
    /// Whether the server reported a failure.
    #[sqlx(try_from = "Flag")]
    pub(crate) failed: bool,
    /// Why the last try did not send the call.
    pub(crate) last_failure: Option<String>,
    /// Who made the service credential that asked, and so could be the one using it.
    pub(super) maker: Option<String>,
    /// How many milliseconds after its end the caller first heard of that, if they have.
    pub(super) told_after: Option<i64>,
    pub(super) announced: String,
    pub(super) announced_stage: i64,
}

#[derive(FromRow)]
struct BriefColumns {
    brief: Option<Json<Brief>>,
    /// The start of the arguments, of an approval that has no brief.
    start: Option<String>,
}

impl From<BriefColumns> for Brief {
    fn from(BriefColumns { brief, start }: BriefColumns) -> Self {
        match (brief, start.and_then(|start| RawJson::parse(start).ok())) {
            (Some(Json(brief)), _) => brief,
            (None, Some(arguments)) => Self::new(&Terms::default(), Some(&arguments), None),
            (None, None) => Self::default(),
        }
    }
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

impl Approval {
    /// Starts a query for approvals, up to and including its `WHERE`.
    pub(super) fn select() -> Sql {
        Sql::new("SELECT")
            .push(ApprovalStatus::COLUMNS)
            .push(", id, created_at, fingerprint, realm, subject, org, owner, caller_name,")
            .push("caller, client, tool, brief, rule, terms, failed, last_failure, maker,")
            .push("told_after, announced, announced_stage,")
            .push("CASE WHEN brief IS NULL THEN substr(coalesce(arguments, '{}'), 1, 4000) END AS start")
            .push("FROM approvals WHERE")
    }

    /// The path of its page in the console.
    pub(crate) fn path(&self) -> String {
        Self::path_of(&self.id)
    }

    pub(crate) fn path_of(id: &str) -> String {
        format!("{LIST_PATH}/{id}")
    }

    /// The rules that ask for it, by name.
    pub(crate) fn rules(&self) -> &[String] {
        if self.terms.rules.is_empty() {
            std::slice::from_ref(&self.rule)
        } else {
            &self.terms.rules
        }
    }

    /// When the caller first heard how it ended.
    pub(crate) fn told_at(&self) -> Option<Timestamp> {
        let ended_at = self.status.ended_at?.as_millis();
        Some(Timestamp::from_millis(ended_at.saturating_add(self.told_after?)))
    }

    pub(crate) fn is_told(&self) -> bool {
        self.told_after.is_some()
    }

    /// Whether an identical call gets this approval, and not a new one. Some agents only repeat their
    /// call, so a result or a no waits until they have been told.
    pub(super) fn is_shared(&self, now: Timestamp) -> bool {
        match self.status.state {
            State::Pending | State::Approved | State::Running => true,
            State::Completed | State::OutcomeUnknown => {
                self.told_at().is_none_or(|told_at| now < told_at + REPLAY_WINDOW)
            }
            State::Denied | State::Cancelled => !self.is_told(),
            State::Expired => false,
        }
    }

    /// Whether it is approved, and runs only when the agent repeats the call.
    pub(crate) fn waits_for_agent(&self) -> bool {
        self.status.state == State::Approved && !self.terms.runs_on_approval
    }

    /// Whether it was stored without its caller, as approvals once were. A wait then starts its call
    /// too, and nothing may have recorded whether its result was collected.
    pub(crate) fn has_early_terms(&self) -> bool {
        self.stored_caller.is_none()
    }

    /// The yeses that count.
    pub(crate) fn yeses(&self) -> impl Iterator<Item = &Vote> {
        self.votes.iter().filter(|vote| vote.is_standing_yes())
    }

    /// The vote that denied or withdrew it.
    pub(crate) fn no(&self) -> Option<&Vote> {
        self.votes.iter().find(|vote| !vote.approves)
    }

    /// Why the gateway or the agent cancelled it.
    pub(crate) fn cancellation_reason(&self) -> Option<&str> {
        let is_cancelled = self.status.state == State::Cancelled;
        self.status.reason.as_deref().filter(|reason| is_cancelled && !reason.is_empty())
    }

    /// Whether it is pending, and `person`'s yes would count towards it.
    pub(crate) fn waits_for(&self, person: &Profile) -> bool {
        self.status.state == State::Pending
            && self.may_approve(person)
            && self.yeses().all(|vote| vote.subject != person.subject)
    }

    /// Starts the audit entry of something that `person` does to it.
    pub(super) fn entry(&self, audit: &Arc<Audit>, person: &Profile, method: &str) -> Entry {
        let mut entry = Entry::action(audit, person, method);
        entry.target(None, self.tool.as_str());
        entry.approval(&self.id);
        entry
    }

    /// Starts the audit entry of a run that no request has started.
    pub(super) fn run_entry(
        &self,
        audit: &Arc<Audit>,
        arguments: Option<&RawJson>,
        stores_arguments: bool,
    ) -> Entry {
        let mut entry = self.entry(audit, &self.caller, "tools/call");
        if let Some(stored) = &self.stored_caller {
            entry.by(&stored.profile, stored.client_name.as_deref());
        }
        entry.rule(Some(&self.rule));
        entry.arguments(arguments, stores_arguments);
        entry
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
            && self.votes.iter().any(|vote| vote.subject == person.subject);
        let administers = match person.visibility() {
            Visibility::Own => false,
            Visibility::Organization => self.is_in_organization_of(person),
            Visibility::Everyone => true,
        };
        self.may_deny(person) || decided_it || administers
    }

    /// The people whose yes counts and who still have access, with the roles that they have now.
    pub(super) async fn current_approvers(
        &self,
        standing: &Standing<'_>,
    ) -> store::Result<Vec<Profile>> {
        let mut approvers = Vec::new();
        for vote in self.yeses() {
            let (subject, roles) = (vote.subject.clone(), vote.roles());
            let then = Profile { subject, roles, name: None, ..self.caller.clone() };
            approvers.extend(standing.of_person(&then).await?);
        }
        Ok(approvers)
    }

    /// Whether `approvers` are enough, and the right people, to approve it under `terms`.
    pub(super) fn is_approved_under(&self, terms: &Terms, approvers: &[Profile]) -> bool {
        let counts = |person: &&Profile| self.would_accept(terms, &person.subject, &person.roles);
        approvers.iter().filter(counts).count() >= terms.people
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

    pub(crate) fn is_owned_by(&self, person: &Profile) -> bool {
        person.realm == self.caller.realm && person.subject == self.owner
    }

    fn is_in_organization_of(&self, person: &Profile) -> bool {
        person.realm == self.caller.realm && person.org == self.caller.org
    }
}
