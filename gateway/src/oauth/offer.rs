//! The page, after a person's consent, that offers the servers at which they have no account yet.
//!
//! Nothing is granted until they go on, because an authorization code would not outlast their visits.

use std::collections::BTreeSet;

use axum::{
    Extension,
    extract::RawQuery,
    response::{IntoResponse, Response},
};
use maud::html;
use serde::{Deserialize, Serialize};
use web::{
    ExternalRedirect, Problem, reveal,
    widgets::{Tone, badge},
};

use super::{AUTHORIZE_PATH, scopes};
use crate::{
    connections::{Holder, OAuthServer},
    console::{OFFER_PATH, SignedInUser, connect_button},
};

/// The page's query.
#[derive(Serialize, Deserialize)]
struct Offer {
    /// The query of the authorization request.
    request: String,
    client: String,
    /// The namespaces to offer, with spaces between.
    servers: String,
    /// Whether the consent covers servers that are added later.
    covers_all: bool,
    /// That this session has consented to the rest. Going on consents again, without the details.
    proof: String,
}

impl Offer {
    fn statement(&self) -> String {
        wire::raw(&("consent", &self.request, &self.client, &self.servers, self.covers_all))
            .get()
            .to_owned()
    }
}

/// Returns the page's address, if any server among the `granted` scopes needs an account that the
/// person has not connected. `request` is the query that they have consented to.
pub(super) async fn address(
    user: &SignedInUser,
    request: &str,
    client: &str,
    granted: &BTreeSet<String>,
    covers_all: bool,
) -> Option<String> {
    let namespaces: BTreeSet<_> = granted.iter().map(|scope| scopes::namespace(scope)).collect();
    let mut unconnected = Vec::new();
    for server in servers(user, namespaces) {
        if !is_connected(user, server).await {
            unconnected.push(&*server.namespace);
        }
    }
    let mut offer = Offer {
        request: request.to_owned(),
        client: client.to_owned(),
        servers: unconnected.join(" "),
        covers_all,
        proof: String::new(),
    };
    user.proof_of(&offer.statement()).expose().clone_into(&mut offer.proof);
    (!unconnected.is_empty()).then(|| web::with_query(OFFER_PATH, &offer))
}

pub(super) async fn show(
    user: SignedInUser,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let offer = serde_urlencoded::from_str::<Offer>(&query.unwrap_or_default()).ok();
    let offer = offer.filter(|offer| user.proof_of(&offer.statement()).is(&offer.proof));
    let offer = offer.ok_or_else(|| {
        Problem::forbidden("This page is from another sign-in. Connect again from your app.")
    })?;
    let mut rows = Vec::new();
    for server in servers(&user, offer.servers.split(' ')) {
        rows.push((server, is_connected(&user, server).await));
    }

    let (here, holder) = (web::with_query(OFFER_PATH, &offer), Holder::of(&user.person));
    let is_done = rows.iter().all(|(_, is_connected)| *is_connected);
    let content = html! {
        h1 { @if is_done { "Your accounts are connected" } @else { "Connect your accounts" } }
        @if !is_done {
            p.muted { "These servers need your own account. You can skip any of them, and connect it later." }
        }
        ul.plain {
            @for (server, is_connected) in &rows {
                li.spread aria-label=(server.namespace) {
                    div { strong { (server.namespace) } br; small { (server.host()) } }
                    @if *is_connected {
                        (badge("connected", Tone::Good))
                    } @else {
                        (connect_button(&user, &server.namespace, &holder, Some(&here)))
                    }
                }
            }
        }
        form.actions method="post" action={ (AUTHORIZE_PATH) "?" (offer.request) } {
            (user.frame.csrf_field())
            @if offer.covers_all { input type="hidden" name="servers" value=(super::consent::ALL); }
            button.primary[is_done] name="decision" value="continue" { "Continue to\u{a0}" (reveal(&offer.client)) }
        }
    };
    Ok((Extension(ExternalRedirect), user.frame.dialog("Connect your accounts", &content))
        .into_response())
}

fn servers<'a, 'n>(
    user: &'a SignedInUser,
    namespaces: impl IntoIterator<Item = &'n str>,
) -> Vec<&'a OAuthServer> {
    let server = |namespace| user.snapshot.upstream(namespace)?.oauth_server();
    namespaces.into_iter().filter_map(server).collect()
}

/// A failure counts as not connected, so that it holds up no consent.
async fn is_connected(user: &SignedInUser, server: &OAuthServer) -> bool {
    matches!(server.connection_of(&Holder::of(&user.person)).await, Ok(Some(_)))
}
