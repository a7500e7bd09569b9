//! How an approval stands, in a badge and in words.

use approval::State;
use maud::{Markup, html};
use web::{
    reveal, time,
    widgets::{Tone, badge},
    with_code,
};

use crate::approvals::{Approval, Via, Vote};

pub(super) fn tone(approval: &Approval) -> Tone {
    match approval.status.state {
        State::Completed if approval.failed => Tone::Bad,
        State::Approved if approval.last_failure.is_some() => Tone::Waiting,
        State::Pending | State::Running => Tone::Waiting,
        State::Approved | State::Completed => Tone::Good,
        State::Denied | State::OutcomeUnknown => Tone::Bad,
        State::Expired | State::Cancelled => Tone::Plain,
    }
}

pub(super) fn state_badge(approval: &Approval) -> Markup {
    let name = match approval.status.state {
        State::Completed if approval.failed => "failed",
        State::Cancelled if approval.no().is_some() => "withdrawn",
        state => state.name(),
    };
    badge(name, tone(approval))
}

/// Renders a vote, with its reason.
pub(super) fn vote(approval: &Approval, vote: &Vote) -> Markup {
    let verb = match (vote.approves, approval.status.state) {
        (true, _) => "Approved by ",
        (false, State::Denied) => "Denied by ",
        (false, _) => "Withdrawn by ",
    };
    html! {
        p {
            (verb) strong { (reveal(vote.name())) }
            @if vote.via == Via::Slack { " in Slack" }
            ", " (time(vote.created_at))
            @if vote.has_lapsed { ". This no longer counts, because their access has ended." }
        }
        @if let Some(reason) = &vote.reason { blockquote.prose { (reason) } }
    }
}

/// Says what has become of an approval that is no longer pending.
pub(super) fn outcome(approval: &Approval) -> Markup {
    let deadline = time(approval.status.deadline);
    html! {
        p {
            @match approval.status.state {
                State::Pending => {}
                State::Approved if approval.waits_for_agent() => {
                    "It has not run yet. It waits for the agent to repeat its call, until " (deadline) "."
                }
                State::Approved if approval.last_failure.is_some() => {
                    "It has not run yet. The gateway keeps trying until " (deadline) "."
                }
                State::Approved => "It is starting.",
                State::Running => "It is running.",
                State::Completed => {
                    (if approval.failed { "It ran once, and the server reported a failure. " } else { "It ran once. " })
                    @match approval.told_at() {
                        _ if approval.is_example() || approval.has_early_terms() => {}
                        Some(at) => { "The agent collected the result at " (time(at)) "." }
                        None => "The agent has not collected the result yet.",
                    }
                }
                State::OutcomeUnknown => "It was sent, but no answer was kept. It will not run again; check whether it took effect.",
                State::Expired => "Its time ran out. Nothing was run.",
                State::Denied | State::Cancelled => {
                    @if let Some(reason) = approval.cancellation_reason() { (with_code(reason)) " " }
                    "Nothing was run."
                }
            }
        }
        @if let (Some(why), State::Approved | State::Expired) = (&approval.last_failure, approval.status.state) {
            p.muted { "The last try: " (with_code(why)) }
        }
    }
}
