//! The page on which a person lets a client act for them.

use std::collections::BTreeSet;

use axum::{
    Extension,
    response::{IntoResponse, Response},
};
use maud::html;
use web::{ExternalRedirect, reveal};

use super::scopes;
use crate::{
    auth::{Client, ClientKind},
    config::RedirectUri,
    console::{SignedInUser, other_account_path},
    snapshot::Endpoint,
};

/// The value of the field `servers` that also covers the servers that are added later.
pub(super) const ALL: &str = "all";

/// Renders the consent page. `action` is the request's own URL, which the decision is posted back
/// to.
pub(super) fn page(
    user: &SignedInUser,
    client: &Client,
    redirect_uri: &RedirectUri,
    wanted: &BTreeSet<String>,
    endpoint: Endpoint,
    action: &str,
) -> Response {
    let SignedInUser { person, frame, snapshot, .. } = user;
    let granted = scopes::within(wanted, person);
    let content = html! {
        h1 { "Let " (reveal(&client.name)) " act for you?" }
        p.muted {
            @match &client.kind {
                ClientKind::Preset => "The operator set this client up.",
                ClientKind::Document(url) => { "This client is described by " strong { (url.host_str().unwrap_or_default()) } "." }
                ClientKind::Registered => "This client registered itself, and chose its own name.",
            }
            " Allow it only if you have just asked it to connect."
        }
        dl.facts {
            dt { "You are" }
            dd { bdi { (person.display_name()) } " " small { a href=(other_account_path(action)) { "Not you?" } } }
            dt { "Access goes to" }
            dd { strong { (redirect_uri.destination()) } br; small { code { (redirect_uri.as_str()) } } }
            dt { "It may" }
            dd {
                ul.plain {
                    @for scope in &granted {
                        @let namespace = scopes::namespace(scope);
                        li { (if namespace == scope { "Read and change things in " } else { "Only read from " }) strong { (namespace) } }
                    }
                }
                @if let Some(name) = endpoint.toolset() { p.muted { "But only with the tools in the toolset " strong { (name) } "." } }
                @if granted.is_empty() { "Nothing: you have no access to what it asks for. The operator can grant you a scope." }
            }
            dt { "For" }
            dd { (snapshot.config.oauth.grant_days) " days, or until you revoke it in the console" }
        }
        form.actions method="post" action=(action) {
            (frame.csrf_field())
            @if !granted.is_empty() && scopes::is_everything(snapshot, wanted, endpoint) {
                fieldset.wide {
                    legend.unseen { "Which servers" }
                    label.check { input type="radio" name="servers" value=(ALL) checked; "Whatever I may use, now or later" }
                    label.check { input type="radio" name="servers" value="listed"; "Only the servers listed here" }
                }
            }
            @if !granted.is_empty() { button.primary name="decision" value="allow" { "Allow" } }
            button name="decision" value="deny" { "Deny" }
        }
    };
    (Extension(ExternalRedirect), frame.dialog("Connect a client", &content)).into_response()
}
