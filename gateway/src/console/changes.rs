//! What servers have changed, for admins to read and the operator to accept.

use std::collections::BTreeSet;

use axum::{http::StatusCode, response::Redirect};
use identity::Visibility;
use maud::{Markup, html};
use serde::Deserialize;
use web::{
    Problem, time,
    widgets::{Tone, badge, empty, heading},
};

use super::{Posted, SignedInUser, widgets::lines};
use crate::review::{CHANGES_PATH, Change};

/// The most changes on the page. The rest follow as these are accepted.
const PAGE: usize = 100;

#[derive(Deserialize)]
pub(super) struct AcceptForm {
    /// The ids of the changes, with spaces between.
    changes: String,
}

pub(super) async fn list(user: SignedInUser) -> Result<Markup, Problem> {
    user.require_admin()?;
    let mut changes = visible(&user).await?;
    changes.sort_by_key(|change| !change.is_held);
    let hidden = changes.len().saturating_sub(PAGE);
    changes.truncate(PAGE);
    let may_accept = user.person.visibility() == Visibility::Everyone;
    let content = html! {
        (heading("Changes", "What servers have added, changed or removed since the last review."))
        @if changes.is_empty() {
            (empty("Nothing has changed", "A server's new, changed and removed tools appear here."))
        } @else if !may_accept {
            p.notice.waiting { "Only the operator can accept changes." }
        }
        @for change in &changes { (card(&user, change, may_accept)) }
        @if hidden > 0 { p.muted { (hidden) " more follow once these are accepted." } }
        @if may_accept && changes.len() > 1 {
            form.actions method="post" action=(CHANGES_PATH) {
                (user.frame.csrf_field())
                button.primary name="changes" value=(changes.iter().map(Change::id).collect::<Vec<_>>().join(" ")) {
                    "Accept all " (changes.len())
                }
            }
        }
    };
    Ok(user.page("Changes", &content))
}

pub(super) async fn accept(Posted(user, form): Posted<AcceptForm>) -> Result<Redirect, Problem> {
    if user.person.visibility() != Visibility::Everyone {
        return Err(Problem::forbidden("Only the operator can accept changes."));
    }
    let ids: BTreeSet<_> = form.changes.split_whitespace().map(str::to_owned).collect();
    let accepted = user.gateway.reviews().accept(&ids, &user.person).await?;
    user.gateway.follow_acceptance().await;
    if accepted.len() < ids.len() {
        let advice = format!(
            "{} of {} accepted. The rest has changed again since you opened the page, or someone else has accepted it.",
            accepted.len(),
            ids.len()
        );
        let problem = Problem::new(StatusCode::CONFLICT, "That is no longer the latest", advice);
        return Err(problem.with_link("See what is open", CHANGES_PATH));
    }
    Ok(Redirect::to(CHANGES_PATH))
}

/// Returns the open changes that an admin may see. Only the operator sees what was read through
/// someone's own account.
pub(super) async fn visible(user: &SignedInUser) -> store::Result<Vec<Change>> {
    let mut changes = user.gateway.reviews().open(&user.snapshot.config).await?;
    if user.person.visibility() != Visibility::Everyone {
        changes
            .retain(|change| !change.is_personal && user.person.may_use(&change.namespace, true));
    }
    Ok(changes)
}

fn card(user: &SignedInUser, change: &Change, may_accept: bool) -> Markup {
    html! {
        section.card aria-label=(change.name()) {
            .spread {
                div { h2 { code { (change.name()) } } small { (web::label(&change.summary())) ", " (time(change.time.to_jiff())) } }
                (if change.is_held { badge("held", Tone::Waiting) } else { badge("in_effect", Tone::Plain) })
            }
            (lines(&change.diff(), true))
            @if may_accept {
                form.actions method="post" action=(CHANGES_PATH) {
                    (user.frame.csrf_field())
                    button name="changes" value=(change.id()) aria-label={ "Accept " (change.name()) } { "Accept" }
                }
            }
        }
    }
}
