//! The clients that people have let act for them, and the tokens that commands have printed.

use axum::response::Redirect;
use identity::Visibility;
use maud::{Markup, html};
use store::Owner;
use web::{
    Problem, reveal, time,
    widgets::{empty, heading},
};

use super::{
    Posted, SignedInUser,
    widgets::{IdForm, revoke_button, scope_tags},
};
use crate::{
    audit::Outcome,
    auth::{Grant, PrintedToken},
};

const PATH: &str = "/console/clients";
pub(super) const WIDEN_PATH: &str = "/console/clients/widen";

pub(super) async fn list(user: SignedInUser) -> Result<Markup, Problem> {
    let grants = user.gateway.auth.grants.list(&user.person).await?;
    let tokens = user.gateway.auth.printed_tokens.list(&user.person).await?;
    let shows_others = user.person.visibility() != Visibility::Own;
    let content = html! {
        (heading("Connected clients", "Apps and printed tokens that may act for a person. Revoking one ends its access within seconds. Widening one takes effect when it next renews its token."))
        @if grants.is_empty() && tokens.is_empty() {
            (empty("No client is connected", html! {
                "Add " code { (user.snapshot.public_url) "/mcp" } " to Claude, ChatGPT or Cursor, and it will ask you to sign in."
            }))
        } @else {
            table {
                thead { tr {
                    th { "Client" } @if shows_others { th { "Acts for" } } th { "Scopes" } th { "Last renewed" } th { "Ends" } th { span.unseen { "Actions" } }
                } }
                tbody {
                    @for grant in &grants { (grant_row(&user, grant, shows_others)) }
                    @for token in &tokens { (token_row(&user, token, shows_others)) }
                }
            }
        }
    };
    Ok(user.page("Clients", &content))
}

pub(super) async fn revoke(
    Posted(user, IdForm { id }): Posted<IdForm>,
) -> Result<Redirect, Problem> {
    let auth = &user.gateway.auth;
    let revoked = if let Some(grant) = auth.grants.get(&id).await? {
        auth.grants.revoke(&user.person, &id).await?.then_some((grant.client_id, grant.owner))
    } else {
        let token = auth.printed_tokens.revoke(&user.person, &id).await?;
        token.map(|token| (format!("printed token {id}"), token.owner))
    };
    if let Some((client, owner)) = revoked {
        user.gateway.apply_revocations().await;
        let detail = format!("{client}, for {}", owner.subject);
        user.audit("console/revoke_client").about(owner).end(Outcome::Ok, Some(&detail));
    }
    Ok(Redirect::to(PATH))
}

pub(super) async fn widen(
    Posted(user, IdForm { id }): Posted<IdForm>,
) -> Result<Redirect, Problem> {
    if !user.gateway.auth.grants.widen(&user.person, &id).await? {
        return Err(Problem::not_found());
    }
    user.audit("console/widen_client").end(Outcome::Ok, Some(&format!("grant {id}")));
    Ok(Redirect::to(PATH))
}

fn grant_row(user: &SignedInUser, grant: &Grant, shows_person: bool) -> Markup {
    html! {
        tr {
            td { strong { (reveal(&grant.client_name)) } small { (grant.redirect_uri.destination()) } }
            @if shows_person { td data-label="Acts for" { bdi { (grant.person_name) } } }
            td { (reach(user, grant)) }
            td data-label="Last renewed" { @if let Some(used_at) = grant.used_at { (time(used_at)) } }
            td data-label="Ends" { (time(grant.expires_at)) }
            td.end { (revoke_button(user, PATH, &grant.id, &grant.client_name)) }
        }
    }
}

/// What a grant covers, and how to widen it if that is less than its person may use.
fn reach(user: &SignedInUser, grant: &Grant) -> Markup {
    let (person, scopes) = (&user.person, grant.scopes());
    let is_own = grant.owner == Owner::of(person);
    let endpoint = user.snapshot.endpoint(grant.toolset.as_deref());
    let usable = user.snapshot.namespaces().iter().filter(|name| is_own && endpoint.reaches(name));
    let held = usable.filter_map(|name| person.scope_for(name));
    let lacking: Vec<_> = held.filter(|scope| !scopes.contains(scope)).collect();
    html! {
        @if grant.covers_all {
            (if is_own { "Whatever you may use" } else { "Whatever they may use" })
        } @else {
            (scope_tags(scopes.iter().map(String::as_str)))
        }
        @if let Some(name) = &grant.toolset { small { "Only the toolset " (name) } }
        @if !grant.covers_all && !lacking.is_empty() {
            small { "It lacks " (lacking.join(", ")) "." }
            @if grant.namespace.is_some() {
                small { "To widen it, connect the client to " code { "/mcp" } "." }
            } @else {
                form method="post" action=(WIDEN_PATH) {
                    (user.frame.csrf_field())
                    button.quiet name="id" value=(grant.id) aria-label={ "Widen " (grant.client_name) } { "Allow whatever I may use" }
                }
            }
        }
    }
}

fn token_row(user: &SignedInUser, token: &PrintedToken, shows_person: bool) -> Markup {
    let name = format!("the token of {}", token.person_name);
    html! {
        tr {
            td { strong { "Token" } small { "printed by " code { "countersign " (token.command) } } }
            @if shows_person { td data-label="Acts for" { bdi { (token.person_name) } } }
            td { (scope_tags(token.scopes.split_whitespace())) }
            td data-label="Last renewed" { (time(token.created_at)) }
            td data-label="Ends" { (time(token.expires_at)) }
            td.end { (revoke_button(user, PATH, &token.id, &name)) }
        }
    }
}
