//! The clients that people have let act for them.

use axum::response::Redirect;
use identity::Reach;
use maud::{Markup, html};
use serde::Deserialize;
use web::{
    Problem, reveal, time,
    widgets::{empty, heading},
};

use super::{Posted, Visitor};
use crate::{audit::Outcome, oauth::Grant};

const PATH: &str = "/console/clients";

#[derive(Deserialize)]
pub(super) struct Chosen {
    pub(super) id: String,
}

pub(super) async fn list(visitor: Visitor) -> Result<Markup, Problem> {
    let grants = visitor.gateway.grants().list(&visitor.person).await?;
    let shows_others = visitor.person.reach() != Reach::Own;
    let content = html! {
        (heading("Connected clients", "Apps that may act for a person. Revoking one ends its access within seconds."))
        @if grants.is_empty() {
            (empty("No client is connected", html! {
                "Add " code { (visitor.live.public_url) "/mcp" } " to Claude, ChatGPT or Cursor, and it will ask you to sign in."
            }))
        } @else {
            table {
                thead { tr {
                    th { "Client" } @if shows_others { th { "Acts for" } } th { "Scopes" } th { "Last renewed" } th { "Ends" } th { span.unseen { "Actions" } }
                } }
                tbody { @for grant in &grants { (row(&visitor, grant, shows_others)) } }
            }
        }
    };
    Ok(visitor.page("Clients", &content))
}

pub(super) async fn revoke(
    Posted(visitor, Chosen { id }): Posted<Chosen>,
) -> Result<Redirect, Problem> {
    let grants = visitor.gateway.grants();
    if let Some(grant) = grants.get(&id).await?
        && grants.revoke(&visitor.person, &id).await?
    {
        visitor.gateway.apply_revocations().await;
        let detail = format!("{}, for {}", grant.client_id, grant.person.subject);
        visitor.audit("console/revoke_client").end(Outcome::Ok, Some(&detail));
    }
    Ok(Redirect::to(PATH))
}

pub(super) fn scope_tags<'a>(scopes: impl IntoIterator<Item = &'a str>) -> Markup {
    html! { .tags { @for scope in scopes { span.tag { (scope) } } } }
}

pub(super) fn revoke_button(visitor: &Visitor, action: &str, id: &str, name: &str) -> Markup {
    html! {
        form method="post" action=(action) {
            (visitor.frame.csrf_field())
            button.danger name="id" value=(id) aria-label={ "Revoke " (name) } { "Revoke" }
        }
    }
}

fn row(visitor: &Visitor, grant: &Grant, shows_person: bool) -> Markup {
    html! {
        tr {
            td { strong { (reveal(&grant.client_name)) } small { (grant.redirect_uri.destination()) } }
            @if shows_person { td data-label="Acts for" { bdi { (grant.person.display_name()) } } }
            td { (scope_tags(grant.scopes.iter().map(String::as_str))) }
            td data-label="Last renewed" { (time(grant.used_at.unwrap_or_default())) }
            td data-label="Ends" { (time(grant.expires_at)) }
            td.end { (revoke_button(visitor, PATH, &grant.id, &grant.client_name)) }
        }
    }
}
