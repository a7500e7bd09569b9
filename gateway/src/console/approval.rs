//! The page on which a person decides one call.

use approval::State;
use axum::{
    extract::{Path, RawQuery},
    http::StatusCode,
    response::Redirect,
};
use identity::{LOCAL_REALM, Profile};
use maud::{Markup, html};
use serde::Deserialize;
use web::{Problem, reveal, time};

use super::{Posted, SignedInUser, approvals::state_badge, arguments};
use crate::{
    approvals::{Approval, Choice, DecideError, Decision, MAX_REASON},
    protocol::ToolName,
};

/// The query by which an open page asks whether the state has changed.
const STATE_ONLY: &str = "state";

#[derive(Deserialize)]
pub(super) struct DecisionForm {
    decision: Choice,
    reason: Option<String>,
    /// From a page that has shown the call itself: the digest of what it showed.
    call: Option<String>,
}

pub(super) async fn show(
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
    user: SignedInUser,
) -> Result<Markup, Problem> {
    let approval = user.gateway.approvals.get_for(&id, &user.person).await?;
    let approval = approval.ok_or_else(Problem::not_found)?;
    let decision = html! {
        section #live.card aria-live="polite" data-source={ (approval.path()) "?" (STATE_ONLY) } { (decision(&user, &approval)) }
    };
    if query.as_deref() == Some(STATE_ONLY) {
        return Ok(user.page(approval.tool.as_str(), &decision));
    }
    let arguments = user.gateway.approvals.arguments(&id).await?;
    let arguments = tokio::task::spawn_blocking(move || arguments::show(arguments.as_ref()))
        .await
        .map_err(Problem::internal)?;
    let content = html! {
        .stack.narrow {
            hgroup {
                h1 { "Run " code { (approval.tool) } "?" }
                @if let Some(description) = describe_tool(&user, &approval.tool) { p { (description) } }
            }
            .card { (facts(&approval)) }
            section.card { h2 { "Arguments" } (arguments) }
            (decision)
            (choices(&user, &approval))
        }
    };
    Ok(user.page(approval.tool.as_str(), &content))
}

pub(super) async fn decide(
    Path(id): Path<String>,
    Posted(user, form): Posted<DecisionForm>,
) -> Result<Redirect, Problem> {
    let decision = Decision {
        choice: form.decision,
        reason: form.reason.as_deref(),
        shown_digest: form.call.as_deref(),
    };
    let path = Approval::path_of(&id);
    let problem = match user.gateway.approvals.decide(&id, &user.person, decision).await {
        Ok(()) => return Ok(Redirect::to(&path)),
        Err(DecideError::NotFound) => return Err(Problem::not_found()),
        Err(DecideError::Store(error)) => return Err(error.into()),
        Err(error @ (DecideError::NotPermitted { .. } | DecideError::NotTheCallShown)) => {
            Problem::forbidden(error.to_string())
        }
        Err(error @ DecideError::ReasonTooLong) => Problem::bad_input(error.to_string()),
        Err(error @ DecideError::Closed) => {
            Problem::new(StatusCode::CONFLICT, "This approval is closed", error.to_string())
        }
    };
    Err(problem.with_link("Back to the approval", path))
}

fn describe_tool(user: &SignedInUser, tool: &ToolName) -> Option<String> {
    user.snapshot.upstream(tool.namespace())?.catalog()?.tools.get(tool.local())?.summary()
}

fn facts(approval: &Approval) -> Markup {
    let Profile { realm, subject, org, .. } = &approval.caller;
    html! {
        dl.facts {
            dt { "Asked by" }
            dd {
                strong { (reveal(approval.caller.display_name())) } " "
                small {
                    @if approval.caller.display_name() != subject { (reveal(subject)) }
                    @if let Some(org) = org { " of " bdi { (org) } }
                    @if realm != LOCAL_REALM { " at " (realm) }
                }
            }
            @if approval.owner != *subject { dt { "Owner" } dd { (reveal(&approval.owner)) } }
            dt { "Through" }
            dd { (reveal(approval.client.as_deref().unwrap_or("A client that gave no name"))) }
            dt { "Asked at" }
            dd { (time(approval.created_at)) }
            dt { "Rule" }
            dd { (approval.rule) @if let Some(reason) = &approval.terms.reason { ": " (reason) } }
        }
    }
}

fn decision(user: &SignedInUser, approval: &Approval) -> Markup {
    let (status, may_approve) = (&approval.status, approval.may_approve(&user.person));
    html! {
        .spread data-state=(status.state.name()) { h2 { "Decision" } (state_badge(status.state)) }
        @if let (Some(decider), Some(at)) = (&approval.decider, status.decided_at) {
            p { (if status.state == State::Denied { "Denied by " } else { "Approved by " }) strong { bdi { (decider.name) } } ", " (time(at)) }
        }
        @if let Some(reason) = &status.reason { p.notice.prose { (reason) } }
        p.muted {
            @match status.state {
                State::Pending => {
                    @if !may_approve { "It needs the approval of " bdi { (approval.approvers()) } ". " }
                    @if !may_approve && approval.caller.realm == LOCAL_REALM { "They can sign in with a link from " code { "countersign login-link" } ". " }
                    "If approved, it runs once, with exactly these arguments. It expires at " (time(status.deadline)) "."
                }
                State::Approved => { "It runs when the agent next asks for it, until " (time(status.deadline)) ". Go back and tell the agent to go on." }
                State::Running => "It is running.",
                State::Completed if approval.failed => "It ran once, and the server reported a failure. The agent has the details.",
                State::Completed => "It ran once, and the result is with the agent.",
                State::OutcomeUnknown => "It was sent, but no answer was kept. It will not run again; check whether it took effect.",
                State::Denied | State::Expired | State::Cancelled => "Nothing was run.",
            }
        }
    }
}

/// Apart from the state, so that no link leads to the buttons without the arguments. The style
/// sheet hides them once the state has moved on.
fn choices(user: &SignedInUser, approval: &Approval) -> Markup {
    let (state, person) = (approval.status.state, &user.person);
    html! {
        @if matches!(state, State::Pending | State::Approved) && approval.may_deny(person) {
            form.card data-while=(state.name()) method="post" action=(approval.path()) {
                (user.frame.csrf_field())
                label { "Reason (optional; the agent is told it if you say no)" textarea name="reason" rows="2" maxlength=(MAX_REASON) {} }
                .actions {
                    @if state == State::Pending && approval.may_approve(person) { button.primary name="decision" value="approve" { "Approve" } }
                    button.danger name="decision" value="deny" { (if state == State::Pending { "Deny" } else { "Withdraw the approval" }) }
                }
            }
        }
    }
}
