//! The markup that several pages share.

use maud::{Markup, html};
use serde::Deserialize;
use web::reveal;

use super::SignedInUser;

/// What a button for one row posts, such as [`revoke_button`].
#[derive(Deserialize)]
pub(super) struct IdForm {
    pub(super) id: String,
}

pub(super) fn scope_tags<'a>(scopes: impl IntoIterator<Item = &'a str>) -> Markup {
    html! { .tags { @for scope in scopes { span.tag { (scope) } } } }
}

pub(super) fn revoke_button(user: &SignedInUser, action: &str, id: &str, name: &str) -> Markup {
    html! {
        form method="post" action=(action) {
            (user.frame.csrf_field())
            button.danger name="id" value=(id) aria-label={ "Revoke " (name) } { "Revoke" }
        }
    }
}

/// Renders a text line by line, and colours the lines if it is a diff.
pub(super) fn lines(text: &str, is_diff: bool) -> Markup {
    html! { .diff dir="ltr" { @for text in text.split_terminator('\n') { (line(text, is_diff)) } } }
}

fn line(text: &str, is_diff: bool) -> Markup {
    // Tabs are everyday text in a file, and a mark for each would hide the change.
    let shown = html! { @for (place, piece) in text.split('\t').enumerate() { @if place > 0 { "\t" } (reveal(piece)) } };
    match text.chars().next().filter(|_| is_diff) {
        Some('+') => html! { ins { (shown) } },
        Some('-') => html! { del { (shown) } },
        Some('@' | '\\') => html! { span.muted { (shown) } },
        _ => html! { span { (shown) } },
    }
}
