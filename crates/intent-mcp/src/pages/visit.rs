//! One person's request for a page, and the parts that all of the pages share.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
    response::Redirect,
};
use identity::Caller;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use web::{Frame, Problem, reveal, widgets::heading};

use super::TITLE;
use crate::{
    backend::{Page, RequestContext},
    embedded::Embedded,
    introduction::MAX_CONTACT_CHARS,
};

pub(super) struct Visit {
    pub(super) backend: Arc<Embedded>,
    pub(super) caller: Caller,
    pub(super) frame: Frame,
    pub(super) query: ListQuery,
    headers: HeaderMap,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct ListQuery {
    page: Option<u16>,
    pub(super) archived: Option<bool>,
}

impl FromRequestParts<Arc<Embedded>> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        backend: &Arc<Embedded>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            backend: Arc::clone(backend),
            caller: parts.extensions.remove().ok_or_else(Problem::not_found)?,
            frame: parts.extensions.get().cloned().ok_or_else(Problem::not_found)?,
            query: web::read_form(parts.uri.query().unwrap_or_default().as_bytes())?,
            headers: parts.headers.clone(),
        })
    }
}

impl Visit {
    pub(super) fn context(&self) -> RequestContext<'_> {
        RequestContext { caller: &self.caller, headers: &self.headers }
    }

    pub(super) fn list_page(&self) -> Page {
        Page::numbered(self.query.page)
    }

    pub(super) fn go_to(&self, path: &str) -> Redirect {
        Redirect::to(&self.frame.url(path))
    }

    /// Renders a form that posts to `path`.
    pub(super) fn form(&self, class: &str, path: &str, fields: &Markup) -> Markup {
        html! { form class=(class) method="post" action=(self.frame.url(path)) { (self.frame.csrf_field()) (fields) } }
    }

    /// Renders the page at `path`, with the tabs above `content` and the links to other pages below.
    pub(super) async fn page(
        &self,
        path: &str,
        content: Markup,
        next_page: Option<u16>,
    ) -> Result<Markup, Problem> {
        let waiting = self.backend.introductions.count_waiting(&self.caller).await?;
        let tabs = [
            ("/", "My intents", 0),
            ("/matches", "Matches", 0),
            ("/introductions", "Introductions", waiting),
        ];
        let previous = self.list_page().number().checked_sub(1).filter(|page| *page > 0);
        let link = |page| {
            web::with_query(&self.frame.url(path), &ListQuery { page: Some(page), ..self.query })
        };
        let content = html! {
            .stack.narrow {
                (heading(TITLE, "Say what you seek or offer, and meet the people who fit."))
                nav.tabs aria-label=(TITLE) {
                    @for (target, label, count) in tabs {
                        a href=(self.frame.url(target)) aria-current=[(target == path).then_some("page")] {
                            (label) @if count > 0 { " " span.tag.waiting { (count) } }
                        }
                    }
                }
                (content)
                .actions {
                    @if let Some(page) = previous { a.button href=(link(page)) { "Previous page" } }
                    @if let Some(page) = next_page { a.button href=(link(page)) { "Next page" } }
                }
            }
        };
        Ok(self.frame.page(TITLE, &content))
    }

    /// Renders the field for the contact that the person shares. Their email address is a suggestion.
    pub(super) fn contact_field(&self) -> Markup {
        html! {
            label.wide {
                "How they can reach you, once you have both agreed"
                input name="contact" required maxlength=(MAX_CONTACT_CHARS) value=[&self.caller.email];
            }
        }
    }
}

/// Renders another person's name, or else their subject.
pub(super) fn person(name: Option<&String>, subject: &str) -> Markup {
    html! { bdi { (reveal(name.map_or(subject, String::as_str))) } }
}
