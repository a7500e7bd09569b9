//! The table of approvals that were decided or have ended.

use maud::{Markup, html};
use web::{reveal, time};

use super::status::state_badge;
use crate::approvals::{Approval, Vote};

pub(super) fn table(approvals: &[Approval]) -> Markup {
    html! {
        table {
            thead { tr { th { "Call" } th { "Asked by" } th { "Decided by" } th { "When" } th { "State" } } }
            tbody { @for approval in approvals { (row(approval)) } }
        }
    }
}

fn row(approval: &Approval) -> Markup {
    let Approval { brief, status, .. } = approval;
    let mut deciders: Vec<_> = approval.votes.iter().map(Vote::name).collect();
    deciders.dedup();
    let fields: Vec<_> =
        brief.fields.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    html! {
        tr {
            td.main {
                a id={ "approval-" (approval.id) } href=(approval.path()) { code { (approval.tool) } }
                small.lines { (reveal(&brief.summary.clone().unwrap_or_else(|| fields.join(", ")))) }
            }
            td data-label="Asked by" { (reveal(approval.caller.display_name())) }
            td data-label="Decided by" { @if deciders.is_empty() { "Nobody" } @else { (reveal(&deciders.join(", "))) } }
            td.muted { (time(status.decided_at.or(status.ended_at).unwrap_or(approval.created_at))) }
            td { (state_badge(approval)) }
        }
    }
}
