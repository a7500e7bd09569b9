//! The dashboard and the inbox.

mod chart;
mod export;
mod inbox;
mod overview;
mod triage;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
use maud::{Markup, html};
use web::{Frame, Problem, widgets::heading};

use crate::inbox::{Error, Inbox};

pub(crate) const TITLE: &str = "Feedback";

pub(crate) fn router(inbox: Arc<Inbox>) -> Router {
    Router::new()
        .route("/", get(overview::show))
        .route("/inbox", get(inbox::show))
        .route("/inbox/{id}", post(triage::save))
        .route("/export.csv", get(export::download))
        .with_state(inbox)
}

/// `current` is the path of one of the two pages.
fn page(frame: &Frame, current: &str, content: &Markup) -> Markup {
    let pages = [("Overview", "/"), ("Inbox", "/inbox")]
        .map(|(label, path)| (label, frame.url(path), path == current));
    let content = html! {
        .spread { (heading(TITLE, "What agents report about the tools that they use.")) (tabs("Feedback", pages)) }
        (content)
    };
    frame.page(TITLE, &content)
}

/// Each with its label, its target and whether it is the current one.
fn tabs<'a>(name: &str, tabs: impl IntoIterator<Item = (&'a str, String, bool)>) -> Markup {
    html! {
        nav.tabs aria-label=(name) {
            @for (label, href, current) in tabs { a href=(href) aria-current=[current.then_some("true")] { (label) } }
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(advice) => Self::bad_input(advice),
            Error::Database(cause) => Self::internal(cause),
        }
    }
}
