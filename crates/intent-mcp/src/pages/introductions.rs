//! The requests to meet that the person has sent or received.

use axum::{body::Bytes, extract::Path, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use web::{
    Problem, reveal,
    widgets::{Tone, badge, empty},
};

use super::{
    matches::dismiss_button,
    visit::{Visit, person},
};
use crate::introduction::{Direction, Introduction, State};

#[derive(Deserialize)]
struct AnswerForm {
    accept: bool,
    #[serde(default)]
    contact: String,
}

pub(super) async fn show(visit: Visit) -> Result<Markup, Problem> {
    let list = visit.backend.introductions.list(&visit.caller, visit.list_page()).await?;
    let content = html! {
        @if list.introductions.is_empty() {
            (empty("No introductions yet", "Ask one of your matches to meet. You see each other's contact only after a yes."))
        }
        @for introduction in &list.introductions { (card(&visit, introduction)) }
    };
    visit.page("/introductions", content, list.next_page).await
}

pub(super) async fn answer(
    Path(id): Path<String>,
    visit: Visit,
    body: Bytes,
) -> Result<Redirect, Problem> {
    let AnswerForm { accept, contact } = web::read_form(&body)?;
    visit.backend.introductions.answer(&visit.caller, &id, accept.then_some(&contact)).await?;
    Ok(visit.go_to("/introductions"))
}

fn card(visit: &Visit, introduction: &Introduction) -> Markup {
    let Introduction { id, direction, state, name, subject, about, note, contact, .. } =
        introduction;
    let (is_sent, name) = (*direction == Direction::Sent, person(name.as_ref(), subject));
    let tone = match state {
        State::Waiting => Tone::Waiting,
        State::Accepted => Tone::Good,
        State::Declined => Tone::Plain,
    };
    let answer = html! {
        (visit.contact_field())
        .actions.wide {
            button.primary name="accept" value="true" { "Accept" }
            @if *state == State::Waiting { button name="accept" value="false" formnovalidate { "Decline" } }
        }
        small.wide { "They are not told if you decline." }
    };
    html! {
        article.card {
            .spread {
                h2 { @if is_sent { "You asked " (name) } @else { (name) " would like to meet" } }
                (badge(state.as_ref(), tone))
            }
            dl.facts {
                dt { "Their intent" } dd.prose { (reveal(about)) }
                dt { (if is_sent { "Your note" } else { "Their note" }) } dd.prose { (reveal(note)) }
                @if let Some(contact) = contact { dt { "Their contact" } dd { strong { (reveal(contact)) } } }
            }
            @match (state, direction) {
                (State::Accepted, _) => {}
                (_, Direction::Sent) => (dismiss_button(visit, subject, "Withdraw and dismiss")),
                (_, Direction::Received) => (visit.form("fields", &format!("/introductions/{id}"), &answer)),
            }
        }
    }
}
