//! The person's matches, each with its reason, to ask or to dismiss.

use axum::{body::Bytes, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use web::{
    Problem, reveal,
    widgets::{Tone, badge, empty},
};

use super::visit::{Visit, person};
use crate::{
    backend::{Backend, Filter},
    embedded::Request,
    intent::{Fit, Match},
    introduction::{Dismissal, MAX_NOTE_CHARS},
};

#[derive(Deserialize)]
struct AskForm {
    subject: String,
    #[serde(default)]
    note: String,
    #[serde(default)]
    contact: String,
}

#[derive(Deserialize)]
struct DismissForm {
    subject: String,
    restore: Option<bool>,
}

pub(super) async fn show(visit: Visit) -> Result<Markup, Problem> {
    let filter = Filter { page: visit.list_page(), ..Filter::default() };
    let found = visit.backend.matches(visit.context(), filter).await?;
    let dismissed = visit.backend.introductions.dismissed(&visit.caller).await?;
    let content = html! {
        @if found.matches.is_empty() {
            (empty("Nobody new matches so far", "People appear here when their intent fits one of your ten newest that others can see."))
        }
        @for found in &found.matches { (card(&visit, found)) }
        @if !dismissed.is_empty() {
            details {
                summary { "Dismissed (" (dismissed.len()) ")" }
                @for dismissal in &dismissed { (dismissed_row(&visit, dismissal)) }
            }
        }
    };
    visit.page("/matches", content, found.next_page).await
}

pub(super) async fn ask(visit: Visit, body: Bytes) -> Result<Redirect, Problem> {
    let AskForm { subject, note, contact } = &web::read_form(&body)?;
    let request = Request { subject, intent_ids: &[], note, contact };
    visit.backend.introductions.request(&visit.caller, request).await?;
    Ok(visit.go_to("/introductions"))
}

pub(super) async fn dismiss(visit: Visit, body: Bytes) -> Result<Redirect, Problem> {
    let DismissForm { subject, restore } = web::read_form(&body)?;
    let Visit { backend, caller, .. } = &visit;
    if restore.unwrap_or_default() {
        backend.introductions.restore(caller, &subject).await?;
    } else {
        backend.introductions.dismiss(caller, &subject, &[]).await?;
    }
    Ok(visit.go_to("/matches"))
}

/// Renders a button that dismisses someone.
pub(super) fn dismiss_button(visit: &Visit, subject: &str, label: &str) -> Markup {
    visit.form(
        "actions",
        "/matches/dismiss",
        &html! { button.quiet name="subject" value=(subject) { (label) } },
    )
}

fn card(visit: &Visit, found: &Match) -> Markup {
    let ask = html! {
        input type="hidden" name="subject" value=(found.subject);
        label.wide { "Your note" textarea name="note" rows="2" required maxlength=(MAX_NOTE_CHARS) {} }
        (visit.contact_field())
        .actions.wide { button.primary { "Send the request" } }
    };
    html! {
        article.card {
            .spread {
                h2 { (person(found.name.as_ref(), &found.subject)) }
                @if found.fit == Some(Fit::Strong) { (badge("strong_fit", Tone::Good)) }
                (dismiss_button(visit, &found.subject, "Dismiss"))
            }
            @if let Some(about) = &found.about { p.prose { (reveal(about)) } }
            p.muted { (reveal(&found.reason)) }
            details { summary { "Ask to meet" } (visit.form("fields", "/matches/ask", &ask)) }
        }
    }
}

fn dismissed_row(visit: &Visit, Dismissal { name, subject, .. }: &Dismissal) -> Markup {
    let fields = html! {
        (person(name.as_ref(), subject))
        input type="hidden" name="subject" value=(subject);
        button.quiet name="restore" value="true" { "Bring back" }
    };
    visit.form("spread", "/matches/dismiss", &fields)
}
