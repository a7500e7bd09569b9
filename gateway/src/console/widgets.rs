//! The markup that the lists of clients, service credentials and standing grants share.

use maud::{Markup, html};
use serde::Deserialize;

use super::SignedInUser;

/// What [`revoke_button`] posts.
#[derive(Deserialize)]
pub(super) struct RevokeForm {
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
