//! The layout around a page's content.

use axum::http::HeaderValue;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use maud::{DOCTYPE, Markup, html};
use serde::{Deserialize, Serialize};

use crate::assets::VERSION;

/// The header that carries the console's [`Frame`] to a server, so that its pages look like the
/// rest.
pub const FRAME_HEADER: &str = "x-countersign-frame";
pub const PREFIX_HEADER: &str = "x-forwarded-prefix";
pub const CSRF_HEADER: &str = "x-csrf-token";
pub const CSRF_FIELD: &str = "csrf";
/// The experimental capability by which a server says that it has pages, and gives their `title`.
pub const PAGES_CAPABILITY: &str = "countersign/pages";

/// What a page's layout needs to know: its path prefix, its navigation and who is signed in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// What the browser sees in front of this part's own paths, such as `/console/feedback`.
    pub prefix: String,
    pub links: Vec<Link>,
    /// The name of whoever is signed in.
    pub person: Option<String>,
    /// Where to post to sign out.
    pub sign_out: Option<String>,
    pub csrf: Option<String>,
}

/// An entry in the navigation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub label: String,
    pub href: String,
    pub current: bool,
}

impl Frame {
    /// Makes a frame without navigation, for someone who may not be signed in.
    pub fn bare(prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..Self::default() }
    }

    pub fn to_header(&self) -> Option<HeaderValue> {
        BASE64.encode(serde_json::to_vec(self).ok()?).try_into().ok()
    }

    pub fn from_header(value: &HeaderValue) -> Option<Self> {
        serde_json::from_slice(&BASE64.decode(value).ok()?).ok()
    }

    /// Adds the prefix to one of this part's own paths, as the browser must ask for it.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    /// Renders the hidden CSRF field, which every form that posts must include.
    pub fn csrf_field(&self) -> Markup {
        html! { @if let Some(token) = &self.csrf { input type="hidden" name=(CSRF_FIELD) value=(token); } }
    }

    /// Renders a whole page, with the navigation above `content`.
    pub fn page(&self, title: &str, content: &Markup) -> Markup {
        let home = self.links.first().map_or("/", |link| &link.href);
        self.document(
            title,
            &html! {
                a.skip href="#content" { "Skip to the content" }
                header.bar {
                    a.brand href=(home) { (self.brand()) }
                    nav aria-label="Main" {
                        @for link in &self.links {
                            a href=(link.href) aria-current=[link.current.then_some("page")] { (link.label) }
                        }
                    }
                    .account {
                        @if let Some(person) = &self.person { bdi { (person) } }
                        @if let Some(action) = &self.sign_out {
                            form method="post" action=(action) { (self.csrf_field()) button.quiet { "Sign out" } }
                        }
                    }
                }
                main #content { (content) }
            },
        )
    }

    /// Renders a whole page for one question or one message, without the navigation.
    pub fn dialog(&self, title: &str, content: &Markup) -> Markup {
        self.document(
            title,
            &html! { main.dialog { p.brand { (self.brand()) } .card { (content) } } },
        )
    }

    fn brand(&self) -> Markup {
        html! { img src=(self.asset("icon.svg")) alt="" width="24" height="24"; "Countersign" }
    }

    fn asset(&self, name: &str) -> String {
        format!("{}/assets/{name}?v={:x}", self.prefix, *VERSION)
    }

    fn document(&self, title: &str, body: &Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · Countersign" }
                    link rel="icon" href=(self.asset("icon.svg"));
                    link rel="stylesheet" href=(self.asset("page.css"));
                    script type="module" src=(self.asset("page.js")) {}
                }
                body { (body) }
            }
        }
    }
}
