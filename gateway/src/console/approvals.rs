//! The list of approvals.

use approval::State;
use identity::Profile;
use maud::{Markup, html};
use web::{
    Problem, reveal, time,
    widgets::{Tone, badge, empty, heading},
};

use super::SignedInUser;
use crate::approvals::Approval;

pub(super) async fn list(user: SignedInUser) -> Result<Markup, Problem> {
    let [pending, rest] = user.gateway.approvals.list(&user.person).await?;
    let (own, others): (Vec<_>, Vec<_>) =
        pending.iter().partition(|approval| approval.may_approve(&user.person));
    let content = html! {
        (heading("Approvals", "Calls that an agent cannot make until a person agrees."))
        #live.stack {
            section.stack aria-live="polite" {
                h2 { "Waiting for you" }
                @for approval in &own { (card(approval, &user.person)) }
                @if own.is_empty() { (nothing_waits(user.snapshot.policy.may_ask())) }
            }
            @if !others.is_empty() {
                section.stack {
                    h2 { "Waiting for someone else" }
                    @for approval in &others { (card(approval, &user.person)) }
                }
            }
            @if !rest.is_empty() { section.stack { h2 { "Recent" } (history(&rest)) } }
        }
    };
    let title =
        if own.is_empty() { "Approvals".to_owned() } else { format!("({}) Approvals", own.len()) };
    Ok(user.page(&title, &content))
}

pub(super) fn state_badge(state: State) -> Markup {
    let tone = match state {
        State::Pending | State::Running => Tone::Waiting,
        State::Approved | State::Completed => Tone::Good,
        State::Denied | State::OutcomeUnknown => Tone::Bad,
        State::Expired | State::Cancelled => Tone::Plain,
    };
    badge(state.name(), tone)
}

fn nothing_waits(may_ask: bool) -> Markup {
    let advice = html! {
        @if may_ask {
            "When an agent needs your approval, its call appears here by itself."
        } @else {
            "No rule asks for approval yet. The operator can add one with " code { r#"decision = "ask""# }
            " in " code { "countersign.toml" } "."
        }
    };
    empty("Nothing is waiting for you", advice)
}

fn card(approval: &Approval, viewer: &Profile) -> Markup {
    html! {
        a.card id={ "approval-" (approval.id) } href=(approval.path()) {
            .spread {
                strong { code { (approval.tool) } }
                small { "Expires " (time(approval.status.deadline)) }
            }
            @if let Some(preview) = &approval.preview { code.clipped.muted { (reveal(preview)) } }
            small {
                (reveal(approval.caller.display_name()))
                @if let Some(client) = &approval.client { ", through " (reveal(client)) }
                @if !approval.may_approve(viewer) { ". Needs " bdi { (approval.approvers()) } "." }
            }
        }
    }
}

fn history(approvals: &[Approval]) -> Markup {
    html! {
        table {
            thead { tr { th { "Tool" } th { "Asked by" } th { "Decided by" } th { "Asked at" } th { "State" } } }
            tbody {
                @for approval in approvals {
                    tr {
                        td { a id={ "approval-" (approval.id) } href=(approval.path()) { code { (approval.tool) } } }
                        td data-label="Asked by" { bdi { (approval.caller.display_name()) } }
                        td data-label="Decided by" { bdi { (approval.decider.as_ref().map_or("Nobody", |decider| &decider.name)) } }
                        td.muted { (time(approval.created_at)) }
                        td { (state_badge(approval.status.state)) }
                    }
                }
            }
        }
    }
}
