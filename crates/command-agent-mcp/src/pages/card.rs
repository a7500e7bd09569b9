//! The card that shows one command.

use maud::{Markup, html};
use serde_json::Value;
use web::{
    reveal,
    widgets::{Tone, badge},
};

use crate::command::{Command, GatewayApproval, Outcome, Status};

/// Renders a command's card. Only a command with no follow-up `is_last`, and gets buttons.
pub(super) fn render(command: &Command, is_last: bool) -> Markup {
    let (proposal, status) = (&command.proposal, command.status);
    let arguments = format!("{:#}", Value::from(proposal.arguments.clone()));
    let is_waiting = command.approval.as_ref().is_some_and(|approval| !approval.is_given);
    let tone = match status {
        Status::Completed => Tone::Good,
        Status::Pending | Status::Running => Tone::Waiting,
        Status::Cancelled | Status::Expired => Tone::Plain,
        Status::Error | Status::OutcomeUnknown => Tone::Bad,
    };
    html! {
        section.command #(format!("command-{}", command.id)) data-command=(command.id) data-status=(status.name()) aria-label={ "Command " (proposal.tool.name) } {
            header.spread {
                code { span.muted aria-hidden="true" { "$ " } strong { (proposal.tool.name) } }
                .tags {
                    @if status == Status::Pending { span.tag { (if proposal.tool.is_read_only { "Reads only" } else { "May change things" }) } }
                    @if status == Status::Running && !is_waiting { span.spinner aria-hidden="true" {} }
                    (badge(if is_waiting { "needs_approval" } else { status.name() }, tone))
                }
            }
            @if !proposal.arguments.is_empty() { pre.arguments dir="ltr" { (reveal(&arguments)) } }
            @if let Some(description) = &proposal.description { p.muted { "The model says: " bdi { (description) } } }
            @if !command.progress.is_empty() { pre.output.muted { (command.progress) } }
            @if let Some(approval) = &command.approval {
                p.muted {
                    (if approval.is_given { "It has its " } else { "It has not run. A rule puts it under an " })
                    a href=(approval.path()) target="_blank" data-call=[approval.is_on_card().then(|| command.call_digest())] { "approval" }
                    @match (approval.is_given, approval.caller_may_approve) {
                        (false, true) if approval.has_preview => ", where you can see what it would change.",
                        (false, false) => " by someone else.",
                        _ => ".",
                    }
                }
            }
            @if let Some(outcome) = &command.outcome { (result(outcome)) }
            @if is_last { (buttons(command, &arguments)) }
        }
    }
}

fn result(outcome: &Outcome) -> Markup {
    let json = serde_json::from_str::<Value>(&outcome.text).ok().filter(|_| outcome.is_structured);
    html! {
        pre.output.failure[outcome.status != Status::Completed].whole[outcome.confirmation.is_some()] tabindex="0" {
            @match json {
                Some(json) => (outline(&json, "").trim_start()),
                None if outcome.text.is_empty() => "(no output)",
                None => (outcome.text),
            }
        }
        @for (name, url) in &outcome.links { p { span.muted { (name) ": " } a href=(url) target="_blank" rel="noreferrer" { (url) } } }
    }
}

/// Formats JSON without its punctuation, one member to a line.
fn outline(json: &Value, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    let lines: Vec<_> = match json {
        Value::Object(members) if !members.is_empty() => members
            .iter()
            .map(|(name, member)| format!("\n{indent}{name}: {}", outline(member, &deeper)))
            .collect(),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .map(|item| format!("\n{indent}- {}", outline(item, &deeper).trim_start()))
            .collect(),
        Value::String(text) => return text.replace('\n', &format!("\n{indent}")),
        other => return other.to_string(),
    };
    lines.concat()
}

fn buttons(command: &Command, arguments: &str) -> Markup {
    let button = |action, class, label| html! { button type="button" class=(class) data-action=(action) { (label) } };
    let edit = button("edit", "quiet", "Edit");
    html! {
        .actions {
            @match command.status {
                Status::Pending => { (button("run", "primary", "Run")) (button("cancel", "", "Cancel")) (edit) }
                Status::Running => {
                    @if command.approval.as_ref().is_some_and(GatewayApproval::is_on_card) { (button("approve", "primary", "Approve")) }
                    (button("cancel", "danger", "Stop"))
                }
                Status::Completed if command.confirmation().is_some() => { (button("confirm", "primary", "Confirm")) (edit) }
                Status::Completed => {}
                Status::Error => { (button("retry", "", "Retry")) (edit) }
                // It was not wanted, so it is only proposed again.
                Status::Cancelled | Status::Expired => { (button("propose", "quiet", "Retry")) (edit) }
                // It may have taken effect.
                Status::OutcomeUnknown => (edit),
            }
        }
        form.editor hidden {
            label { "Arguments, as JSON" textarea name="arguments" rows=(arguments.lines().count().clamp(3, 14)) spellcheck="false" { (arguments) } }
            .actions { button.primary { "Save as a new command" } (button("edit", "quiet", "Back")) }
        }
    }
}
