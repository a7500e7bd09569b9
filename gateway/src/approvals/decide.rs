//! A person's decision on an approval.

use approval::State;
use identity::Profile;
use serde::Deserialize;
use wire::raw;

use super::{Approval, Approvals, record::Decider};
use crate::audit::{Entry, Outcome};

/// The longest reason, in characters.
pub(crate) const MAX_REASON: usize = 2000;

/// Which button a person pressed.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Choice {
    Approve,
    /// Denies a pending approval, or withdraws an approved one whose call has not started.
    Deny,
}

/// A person's choice, with what came with it.
#[derive(Clone, Copy)]
pub(crate) struct Decision<'a> {
    pub(crate) choice: Choice,
    pub(crate) reason: Option<&'a str>,
    /// The digest of the call as the person saw it, from a page that showed the call itself.
    pub(crate) shown_digest: Option<&'a str>,
}

/// Why a decision changed nothing.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DecideError {
    #[error("There is no such approval.")]
    NotFound,
    #[error("This call is for {approvers} to decide.")]
    NotPermitted { approvers: String },
    #[error("Go back and shorten the reason to {MAX_REASON} characters.")]
    ReasonTooLong,
    #[error("This is not the call that you were shown, so nothing was decided.")]
    NotTheCallShown,
    #[error("It had already been decided or run, or had expired, so your choice changed nothing.")]
    Closed,
    #[error(transparent)]
    Store(#[from] store::Error),
}

impl Approvals {
    /// Applies `person`'s decision, if it is theirs to make, and audits it. Repeating it is no error.
    pub(crate) async fn decide(
        &self,
        id: &str,
        person: &Profile,
        decision: Decision<'_>,
    ) -> Result<(), DecideError> {
        let approval = self.get_for(id, person).await?.ok_or(DecideError::NotFound)?;
        let approves = decision.choice == Choice::Approve;
        let method = if approves { "approval/approve" } else { "approval/deny" };
        let mut entry = Entry::action(&self.audit, person, method);
        entry.target(None, approval.tool.as_str());
        entry.approval(id);

        if !(if approves { approval.may_approve(person) } else { approval.may_deny(person) }) {
            entry.end(Outcome::Denied, Some("not theirs to decide"));
            return Err(DecideError::NotPermitted { approvers: approval.approvers() });
        }
        if decision.reason.is_some_and(|reason| reason.chars().count() > MAX_REASON) {
            return Err(DecideError::ReasonTooLong);
        }
        if let Some(shown) = decision.shown_digest
            && shown
                != wire::call_digest(approval.tool.as_str(), self.arguments(id).await?.as_ref())
        {
            entry.end(Outcome::Denied, Some("not the call that was shown"));
            return Err(DecideError::NotTheCallShown);
        }
        if self.record_decision(&approval, person, decision).await? {
            entry.end(Outcome::Ok, decision.reason);
            return Ok(());
        }

        // Repeating the same decision, as a double click does, succeeds.
        let current = self.get_for(id, person).await?.ok_or(DecideError::NotFound)?.status;
        let is_refused = matches!(current.state, State::Denied | State::Cancelled);
        let is_repeat =
            current.decided_by.as_ref() == Some(&person.subject) && is_refused != approves;
        if is_repeat { Ok(()) } else { Err(DecideError::Closed) }
    }

    /// Stores a decision. False if the approval was past the state in which it could be made.
    async fn record_decision(
        &self,
        approval: &Approval,
        person: &Profile,
        decision: Decision<'_>,
    ) -> store::Result<bool> {
        let decider =
            Decider { name: person.display_name().to_owned(), roles: person.roles.clone() };
        let stored = approval::Decision {
            by: &person.subject,
            reason: decision.reason,
            also: vec![("decider", raw(&decider).get().into())],
        };
        match decision.choice {
            Choice::Approve => {
                self.ledger.approve(&approval.id, stored, approval.terms.expiry).await
            }
            Choice::Deny => {
                let withdrawal = withdrawal(approval, person, decision.reason);
                Ok(self.ledger.deny(&approval.id, stored).await?
                    || self.ledger.cancel(&approval.id, withdrawal.trim()).await?)
            }
        }
    }
}

/// The reason that is stored when `person` withdraws an approval. It names them only if the call or
/// the decision is theirs, because erasure would not find anyone else in this row.
fn withdrawal(approval: &Approval, person: &Profile, reason: Option<&str>) -> String {
    let involved = [Some(&approval.caller.subject), approval.status.decided_by.as_ref()];
    if involved.contains(&Some(&person.subject)) {
        format!("{} withdrew it. {}", person.display_name(), reason.unwrap_or_default())
    } else {
        "Another person withdrew it. The audit says who, and why.".to_owned()
    }
}
