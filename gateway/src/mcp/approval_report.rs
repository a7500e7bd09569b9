//! Telling a caller how their approval stands.

use std::time::Duration;

use approval::State;
use serde_json::{Value, json};
use store::Timestamp;
use wire::{RawJson, RawObject, raw};

use super::approval_tools::{AWAIT_TOOL, CANCEL_TOOL};
use crate::{approvals::Approval, audit::Outcome, call::advice_result, protocol::append_text};

/// A repeated call that comes this long after the run is told that its result is not new.
const LATE: Duration = Duration::from_mins(1);

/// An approval, as one request reports it.
pub(super) struct Report<'a> {
    pub(super) approval: &'a Approval,
    pub(super) link: String,
    pub(super) caller_may_approve: bool,
    /// Why nobody can approve it, if nobody can.
    pub(super) obstacle: Option<String>,
    pub(super) request_id: &'a str,
}

impl Report<'_> {
    /// The value of `countersign/approval`.
    fn facts(&self, is_replayed: bool) -> Value {
        let approval = self.approval;
        json!({
            "id": approval.id,
            "state": approval.status.state.name(),
            "url": self.link,
            "caller_may_approve": self.caller_may_approve,
            "has_preview": approval.terms.preview.is_some(),
            "needs_repeat": approval.waits_for_agent(),
            "replayed": is_replayed,
        })
    }

    /// Marks a completed call's result. A repeated call that may be meant as a new one also gets a note.
    pub(super) fn mark(&self, result: &mut RawObject, is_replayed: bool, is_repeated_call: bool) {
        let ended_at = self.approval.status.ended_at.unwrap_or(self.approval.created_at);
        result.set_meta(wire::APPROVAL_META, raw(&self.facts(is_replayed)));
        if is_repeated_call && (is_replayed || ended_at + LATE < Timestamp::now()) {
            let text = format!(
                "Note from the gateway: this is the earlier result of the identical call, which ran at \
                 {ended_at:.0}. Nothing was run again. To run it anew, repeat the call after a minute."
            );
            append_text(result, &text);
        }
    }

    /// Marks a completed call's JSON-RPC error, in its `data`. Any `data` that is no object moves to
    /// `data.value`.
    pub(super) fn mark_error(&self, error: &mut RawObject, is_replayed: bool) {
        let wrap =
            |data: RawJson| data.object().unwrap_or_else(|| RawObject::from([("value", data)]));
        let mut data = error.remove("data").map(wrap).unwrap_or_default();
        data.set(wire::APPROVAL_META, raw(&self.facts(is_replayed)));
        error.set("data", data.to_json());
    }

    /// The result that says why there is no result of the call's own, and how that is audited. With
    /// `is_wait`, an approval that is still open is no error.
    pub(super) fn without_result(&self, is_wait: bool) -> (Outcome, RawObject) {
        let (outcome, text) = self.in_words();
        (outcome, self.result(outcome, &text, !(is_wait && self.approval.status.state.is_open())))
    }

    /// The result of `gateway_cancel_approval`, and how that is audited.
    pub(super) fn of_withdrawal(&self) -> (Outcome, RawObject) {
        let Approval { id, tool, status, .. } = self.approval;
        let too_late = |what: &str| {
            format!(
                "It is too late to withdraw `{tool}`: {what}. For its result, {}.",
                self.wait_again()
            )
        };
        let (outcome, text) = match status.state {
            State::Denied | State::Expired | State::Cancelled => {
                let state = status.state.name();
                (
                    Outcome::Ok,
                    format!(
                        "Approval {id} is {state}. `{tool}` was not run, and will not be.{}",
                        self.reason()
                    ),
                )
            }
            State::OutcomeUnknown => self.in_words(),
            State::Completed => (Outcome::Denied, too_late("it has run")),
            State::Pending | State::Approved | State::Running => {
                (Outcome::Denied, too_late("it has started"))
            }
        };
        (outcome, self.result(outcome, &text, outcome != Outcome::Ok))
    }

    fn result(&self, outcome: Outcome, text: &str, is_error: bool) -> RawObject {
        // A cancelled approval, unlike a cancelled call, is known not to have run.
        let outcome = if outcome == Outcome::Cancelled { Outcome::Denied } else { outcome };
        let mut result = advice_result(outcome, text, self.request_id);
        result.set("isError", raw(&is_error));
        result.set_meta(wire::APPROVAL_META, raw(&self.facts(false)));
        result
    }

    fn wait_again(&self) -> String {
        format!(r#"call `{AWAIT_TOOL}` with {{"approval_id": "{}"}}"#, self.approval.id)
    }

    fn reason(&self) -> String {
        let given = self.approval.no().and_then(|vote| vote.reason.as_deref());
        let reason = given.or(self.approval.cancellation_reason());
        reason.map(|reason| format!(" The reason given: {reason}")).unwrap_or_default()
    }

    fn in_words(&self) -> (Outcome, String) {
        let approval = self.approval;
        let (Approval { id, tool, .. }, again, reason) =
            (approval, self.wait_again(), self.reason());
        let failure = approval.last_failure.as_ref().map(|why| format!(" The last try: {why}"));
        let failure = failure.unwrap_or_default();
        match (approval.status.state, approval.no()) {
            (State::Pending, _) => (Outcome::ApprovalPending, self.pending()),
            (State::Approved, _) if approval.waits_for_agent() => (
                Outcome::ApprovalPending,
                format!(
                    "`{tool}` has NOT been run. It is approved, and runs when you repeat the original call unchanged.{failure}"
                ),
            ),
            (State::Approved, _) => (
                Outcome::ApprovalPending,
                format!(
                    "`{tool}` has NOT been run yet. The approval still holds, and the gateway sends the \
                     call as soon as it can. For its result, {again}.{failure}"
                ),
            ),
            (State::Running | State::Completed, _) => (
                Outcome::ApprovalPending,
                format!(
                    "`{tool}` is approved and running, and has NOT finished. For its result, {again}."
                ),
            ),
            (State::OutcomeUnknown, _) => (
                Outcome::OutcomeUnknown,
                format!(
                    "`{tool}` may have run, but no answer was kept (outcome unknown). Approval \
                     {id} will not run it again. Check whether it took effect before you ask anew."
                ),
            ),
            (State::Denied, no) => (
                Outcome::Denied,
                format!(
                    "`{tool}` was denied by {}, so nothing was run. Do not ask again unless they say so.{reason}",
                    no.map_or("someone", |vote| vote.name())
                ),
            ),
            (State::Cancelled, Some(no)) => (
                Outcome::Cancelled,
                format!(
                    "`{tool}` was approved, but {} withdrew it, so nothing was run. Do not ask again unless they say so.{reason}",
                    no.name()
                ),
            ),
            (State::Cancelled, None) => (
                Outcome::Cancelled,
                format!(
                    "Approval {id} was cancelled, so `{tool}` was not run. Make the call again to ask anew.{reason}"
                ),
            ),
            (State::Expired, _) => (
                Outcome::Expired,
                format!(
                    "Approval {id} has expired, so `{tool}` was not run. Make the call again to ask anew.{failure}"
                ),
            ),
        }
    }

    fn pending(&self) -> String {
        let (approval, link, again) = (self.approval, &self.link, self.wait_again());
        let minutes =
            approval.status.deadline.duration_since(Timestamp::now()).as_millis().div_ceil(60_000);
        let so_far = match approval.yeses().count() {
            0 => String::new(),
            given => format!(" {given} of {} have approved.", approval.terms.people),
        };
        let next = if approval.terms.runs_on_approval {
            format!("The approval runs it. To wait for its result, {again}")
        } else {
            format!(
                "To wait for the decision, {again}. Once it is approved, repeat this call unchanged to run it"
            )
        };
        let obstacle = self
            .obstacle
            .as_ref()
            .map(|why| format!("\nTell the person: {why}"))
            .unwrap_or_default();
        format!(
            "Approval required: `{}` has NOT been run. Approval {} is pending, for up to {minutes} min \
             more.{so_far} Give the person this link, where {} can decide:\n{link}\n{next}. If it is no \
             longer wanted, withdraw it with `{CANCEL_TOOL}`.{obstacle}",
            approval.tool,
            approval.id,
            approval.approvers(),
        )
    }
}
