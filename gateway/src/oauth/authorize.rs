//! The authorization endpoint. It stores nothing until a person consents.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    extract::{FromRequestParts, RawQuery, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use identity::Profile;
use serde::Deserialize;
use web::Problem;

use super::{consent, error::OAuthError, http::read_parameters, offer, scopes};
use crate::{
    audit::{Entry, Outcome},
    auth::{Client, ClientKind, Consent},
    config::RedirectUri,
    console::{Posted, SignedInUser},
    limits::PersonKey,
    snapshot::Snapshot,
    state::GatewayState,
};

#[derive(Deserialize)]
struct Parameters {
    client_id: Option<String>,
    redirect_uri: Option<String>,
    response_type: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    scope: Option<String>,
    resource: Option<String>,
    state: Option<String>,
}

/// A request that has passed every check.
struct Authorization {
    client: Client,
    redirect_uri: RedirectUri,
    wanted: BTreeSet<String>,
    /// The server or the toolset that it is for.
    endpoint_name: Option<String>,
    code_challenge: String,
    state: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ConsentForm {
    decision: String,
    /// `all` also covers the servers that are added later.
    servers: Option<String>,
}

/// Checks an authorization request and shows its consent page.
pub(super) async fn show(
    State(gateway): State<Arc<GatewayState>>,
    mut parts: Parts,
) -> Result<Response, Response> {
    let snapshot = gateway.snapshot();
    let (sent, client) = find_client(&gateway, &snapshot, parts.uri.query())
        .await
        .map_err(IntoResponse::into_response)?;
    // A mistake is reported before the sign-in, but only a known person can make us fetch a URL.
    let (user, request) = if matches!(client.kind, ClientKind::Document(_)) {
        let user = SignedInUser::from_request_parts(&mut parts, &gateway).await?;
        let request = fetch_and_check(&user, sent, client).await?;
        (user, request)
    } else {
        let request = check(&snapshot, sent, client).map_err(|refusal| *refusal)?;
        (SignedInUser::from_request_parts(&mut parts, &gateway).await?, request)
    };
    let Authorization { client, redirect_uri, wanted, endpoint_name, .. } = &request;
    let endpoint = snapshot.endpoint(endpoint_name.as_deref());
    Ok(consent::page(&user, client, redirect_uri, wanted, endpoint, &parts.uri.to_string()))
}

/// Takes the person's decision, and redirects to the client with a code or an error.
pub(super) async fn decide(
    RawQuery(query): RawQuery,
    Posted(user, form): Posted<ConsentForm>,
) -> Result<Response, Response> {
    let SignedInUser { gateway, snapshot, person, login, .. } = &user;
    let (sent, client) = find_client(gateway, snapshot, query.as_deref())
        .await
        .map_err(IntoResponse::into_response)?;
    let request = fetch_and_check(&user, sent, client).await?;
    let Authorization { client, redirect_uri, endpoint_name, code_challenge, state, .. } = &request;
    let endpoint = user.snapshot.endpoint(endpoint_name.as_deref());
    let scopes = &scopes::within(&request.wanted, person);
    let covers_all = form.servers.as_deref() == Some(consent::ALL)
        && scopes::is_everything(snapshot, &request.wanted, endpoint);
    if form.decision == "allow"
        && let Some(page) =
            offer::address(&user, &query.unwrap_or_default(), &client.name, scopes, covers_all)
                .await
    {
        return Ok(Redirect::to(&page).into_response());
    }
    let actor = Profile { client_id: Some(client.id.clone()), ..person.clone() };
    let mut entry = Entry::action(&gateway.audit, &actor, "oauth/consent");

    let target = if matches!(&*form.decision, "allow" | "continue") && !scopes.is_empty() {
        let consent = Consent {
            person,
            login,
            client,
            redirect_uri,
            namespace: endpoint.namespace(),
            toolset: endpoint.toolset(),
            scopes,
            covers_all,
            code_challenge,
        };
        let code = gateway
            .auth
            .grants
            .create(consent)
            .await
            .map_err(|error| Problem::internal(error).into_response())?;
        let later = if covers_all { " and later servers" } else { "" };
        let detail =
            format!("{}{later} to {}", identity::join_scopes(scopes), redirect_uri.as_str());
        entry.end(Outcome::Ok, Some(&detail));
        redirect_url(snapshot, redirect_uri, state.as_deref(), &[("code", code.expose())])
    } else {
        entry.end(Outcome::Denied, None);
        redirect_url(snapshot, redirect_uri, state.as_deref(), &[("error", "access_denied")])
    };
    Ok(Redirect::to(&target).into_response())
}

/// Parses the request and finds its client.
async fn find_client(
    gateway: &GatewayState,
    snapshot: &Snapshot,
    query: Option<&str>,
) -> Result<(Parameters, Client), Problem> {
    let sent: Parameters = read_parameters(query.unwrap_or_default().as_bytes())
        .map_err(|error| cannot_connect(error.error_description))?;
    let id = sent.client_id.as_deref().unwrap_or_default();
    let client = gateway.auth.clients.find(&snapshot.config, id).await?.ok_or_else(|| {
        cannot_connect("This client is not known here, or its registration has expired. Remove the connector from your app and add it again.".into())
    })?;
    Ok((sent, client))
}

/// Fetches the client's document if it has one, and then checks the request.
async fn fetch_and_check(
    user: &SignedInUser,
    sent: Parameters,
    mut client: Client,
) -> Result<Authorization, Response> {
    if matches!(client.kind, ClientKind::Document(_)) {
        let limits = &user.snapshot.rate_limits;
        let admitted = limits
            .admit_caller(&PersonKey::named(&user.person))
            .map_err(|exceeded| exceeded.message);
        admitted.map_err(|why| cannot_connect(why).into_response())?;
        user.gateway
            .auth
            .clients
            .load_document(&mut client)
            .await
            .map_err(|why| cannot_connect(why).into_response())?;
    }
    check(&user.snapshot, sent, client).map_err(|refusal| *refusal)
}

fn check(
    snapshot: &Snapshot,
    sent: Parameters,
    client: Client,
) -> Result<Authorization, Box<Response>> {
    let redirect_uri = match (sent.redirect_uri.clone(), client.redirect_uris.as_slice()) {
        (None, [only]) => Some(only.clone()),
        (asked, known) => asked
            .and_then(|uri| uri.try_into().ok())
            .filter(|uri| known.iter().any(|known| known.admits(uri))),
    };
    let redirect_uri = redirect_uri.ok_or_else(|| {
        let asked = sent.redirect_uri.as_deref().unwrap_or_default();
        cannot_connect(format!("The client has not registered the `redirect_uri` `{asked:.200}`, so nothing was sent there.")).into_response()
    })?;
    match check_parameters(snapshot, &sent) {
        Ok((code_challenge, endpoint_name)) => {
            let endpoint = snapshot.endpoint(endpoint_name.as_deref());
            let wanted = scopes::wanted(snapshot, sent.scope.as_deref(), endpoint);
            Ok(Authorization {
                client,
                redirect_uri,
                wanted,
                endpoint_name,
                code_challenge,
                state: sent.state,
            })
        }
        Err(OAuthError { error, error_description }) => {
            let fields = [("error", error), ("error_description", &*error_description)];
            let target = redirect_url(snapshot, &redirect_uri, sent.state.as_deref(), &fields);
            // Anyone can register a URI, and must not get a link of ours that leads there unasked.
            let is_trusted = matches!(client.kind, ClientKind::Preset) || redirect_uri.is_local();
            Err(Box::new(if is_trusted {
                Redirect::to(&target).into_response()
            } else {
                cannot_connect(format!("{error_description} ({error})")).into_response()
            }))
        }
    }
}

/// Checks the response type, PKCE and the resource. Returns the challenge and the name in the
/// resource.
fn check_parameters(
    snapshot: &Snapshot,
    sent: &Parameters,
) -> Result<(String, Option<String>), OAuthError> {
    if sent.response_type.as_deref() != Some("code") {
        return Err(OAuthError::new(
            "unsupported_response_type",
            "`response_type` must be `code`.",
        ));
    }
    let is_s256 = |challenge: &String| {
        challenge.len() == 43 && sent.code_challenge_method.as_deref() == Some("S256")
    };
    let challenge = sent.code_challenge.clone().filter(is_s256).ok_or_else(|| {
        OAuthError::invalid_request(
            "PKCE is required: send a `code_challenge`, with `code_challenge_method=S256`.",
        )
    })?;
    let name = sent
        .resource
        .as_deref()
        .map(|resource| scopes::endpoint_name(snapshot, resource))
        .transpose()?;
    Ok((challenge, name.flatten()))
}

/// Builds the URL that sends the browser back to the client with `fields`.
fn redirect_url(
    snapshot: &Snapshot,
    to: &RedirectUri,
    state: Option<&str>,
    fields: &[(&str, &str)],
) -> String {
    let state = state.map(|state| ("state", state));
    to.with(fields.iter().copied().chain(state).chain([("iss", &*snapshot.public_url)]))
}

fn cannot_connect(why: String) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "This app cannot be connected", why)
}
