//! The token and revocation endpoints.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    response::Response,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use identity::Profile;
use serde::Deserialize;
use serde_json::json;
use store::Timestamp;

use super::{
    error::OAuthError,
    http::{read_body, read_parameters, uncached_json},
    scopes,
};
use crate::{
    audit::{Entry, Outcome},
    auth::{Client, Freshness, Grant, GrantToken, GrantTokenError, GrantTokenKind, LoginError},
    snapshot::Snapshot,
    state::GatewayState,
    util::Secret,
};

#[derive(Deserialize)]
struct Parameters {
    client_id: Option<String>,
    client_secret: Option<String>,
    grant_type: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    resource: Option<String>,
    scope: Option<String>,
    /// The token to revoke.
    token: Option<String>,
}

/// Redeems an authorization code or a refresh token.
pub(super) async fn token(
    State(gateway): State<Arc<GatewayState>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, OAuthError> {
    let (snapshot, sent) =
        (gateway.snapshot(), read_parameters::<Parameters>(&read_body(body).await?)?);
    let grace_start = Timestamp::now() - snapshot.config.oauth.refresh_grace();
    let (kind, secret) = match sent.grant_type.as_deref() {
        Some("authorization_code") => (GrantTokenKind::Code, required(sent.code.as_ref(), "code")?),
        Some("refresh_token") => {
            (GrantTokenKind::Refresh, required(sent.refresh_token.as_ref(), "refresh_token")?)
        }
        Some(_) => {
            return Err(OAuthError::new(
                "unsupported_grant_type",
                "Use `authorization_code` or `refresh_token`.",
            ));
        }
        None => {
            return Err(OAuthError::invalid_request(
                "`grant_type` is missing. Send a form-encoded body.",
            ));
        }
    };
    let client = authenticate(&gateway, &snapshot, &headers, &sent).await?;
    let (tokens, token) = (&gateway.auth.grant_tokens, GrantToken { secret, kind, grace_start });
    let found = tokens.grant(&token.secret, kind).await?;
    let mut grant =
        found.filter(|grant| grant.client_id == client.id).ok_or(GrantTokenError::Unknown)?;
    check_binding(&snapshot, &grant, kind, &sent)?;
    let login = revoke_if_replayed(&gateway, &grant, tokens.login(&token).await).await?;

    // Before the token is spent, so that an outage at the provider costs the client nothing.
    let freshness = match kind {
        GrantTokenKind::Code => Freshness::Recent,
        GrantTokenKind::Refresh => Freshness::ForRefresh(&token.secret),
    };
    let person = gateway.resolve_login(&snapshot, &login, freshness).await;
    if let Err(LoginError::Ended(why)) = &person {
        record_revocation(&gateway, &grant, "oauth/token", Outcome::Denied, why).await;
    }
    let person = person?;
    let asked = sent.scope.as_deref().filter(|_| kind == GrantTokenKind::Refresh);
    let granted = scopes::of_token(&snapshot, &grant, &person, asked);

    if kind == GrantTokenKind::Code {
        let days = u64::from(snapshot.config.oauth.grant_days.get());
        grant.expires_at = Timestamp::now() + Duration::from_hours(24 * days);
    }
    let left = grant.expires_at.duration_since(Timestamp::now());
    let lifetime = snapshot.config.oauth.access_token_seconds.get().min(left);
    let profile = Profile {
        scopes: granted,
        client_id: Some(client.id),
        grant: Some(grant.id.clone()),
        toolset: grant.toolset.clone(),
        ..person
    };
    let access_token = gateway.auth.keys.mint(&profile, lifetime).await?;
    let redeemed = tokens.redeem(&token, &grant, &login).await;
    let refresh_token = revoke_if_replayed(&gateway, &grant, redeemed).await?;
    let reply = json!({
        "access_token": access_token,
        "token_type": "Bearer",
        "expires_in": lifetime.as_secs(),
        "refresh_token": refresh_token.expose(),
        "scope": identity::join_scopes(&scopes::usable(&snapshot, &profile)),
    });
    Ok(uncached_json(StatusCode::OK, &reply))
}

/// Revokes the grant of an access or refresh token, as RFC 7009 describes. An unknown token is not
/// an error.
pub(super) async fn revoke(
    State(gateway): State<Arc<GatewayState>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, OAuthError> {
    let (snapshot, sent) =
        (gateway.snapshot(), read_parameters::<Parameters>(&read_body(body).await?)?);
    let client = authenticate(&gateway, &snapshot, &headers, &sent).await?;
    let token = required(sent.token.as_ref(), "token")?;
    let caller = snapshot.verifier.verify(token.expose()).await.ok();
    let grant = match caller.and_then(|caller| caller.grant.clone()) {
        Some(id) => gateway.auth.grants.get(&id).await?,
        None => gateway.auth.grant_tokens.grant(&token, GrantTokenKind::Refresh).await?,
    };
    if let Some(grant) = grant.filter(|grant| grant.client_id == client.id) {
        gateway.auth.grants.revoke(&grant.person(), &grant.id).await?;
        record_revocation(
            &gateway,
            &grant,
            "oauth/revoke",
            Outcome::Ok,
            "The client gave up its access.",
        )
        .await;
    }
    Ok(uncached_json(StatusCode::OK, &json!({})))
}

fn required(value: Option<&String>, name: &str) -> Result<Secret, OAuthError> {
    value
        .map(|value| value.as_str().into())
        .ok_or_else(|| OAuthError::invalid_request(format!("`{name}` is missing.")))
}

async fn authenticate(
    gateway: &GatewayState,
    snapshot: &Snapshot,
    headers: &HeaderMap,
    sent: &Parameters,
) -> Result<Client, OAuthError> {
    let (id, secret) = basic_credentials(headers).unzip();
    let id = id.as_ref().or(sent.client_id.as_ref()).map_or("", String::as_str);
    let client = gateway.auth.clients.find(&snapshot.config, id).await?;
    // Clients should percent-encode the secret in the header, and many do not.
    let decoded = secret.as_deref().map(form_decoded);
    let offered = [&secret, &decoded, &sent.client_secret];
    let proves = |hash: &String| {
        offered.into_iter().flatten().any(|secret| Secret::from(&**secret).hash() == *hash)
    };
    client.filter(|client| client.secret_hash.as_ref().is_none_or(proves)).ok_or_else(|| {
        OAuthError::new(
            "invalid_client",
            "The client is unknown or has expired, or its secret is wrong. Register again.",
        )
    })
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD
        .decode(encoded.trim())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (id, secret) = str::from_utf8(&pair).ok()?.split_once(':')?;
    Some((form_decoded(id), secret.to_owned()))
}

fn form_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// Checks that the request's PKCE verifier, redirect URI and resource are those of the grant.
fn check_binding(
    snapshot: &Snapshot,
    grant: &Grant,
    kind: GrantTokenKind,
    sent: &Parameters,
) -> Result<(), OAuthError> {
    if kind == GrantTokenKind::Code {
        let verifier = required(sent.code_verifier.as_ref(), "code_verifier")?;
        if verifier.hash() != grant.code_challenge {
            return Err(OAuthError::invalid_grant("`code_verifier` does not match the challenge."));
        }
        if sent.redirect_uri.as_ref().is_some_and(|uri| uri != grant.redirect_uri.as_str()) {
            return Err(OAuthError::invalid_grant(
                "`redirect_uri` is not the one that the code was sent to.",
            ));
        }
    }
    let asked = sent.resource.as_deref().map(|resource| scopes::endpoint_name(snapshot, resource));
    let granted = grant.namespace.as_ref().or(grant.toolset.as_ref());
    match asked.transpose()? {
        Some(asked) if granted.is_some() && asked.as_ref() != granted => {
            Err(OAuthError::new("invalid_target", "The grant is for another `resource`."))
        }
        _ => Ok(()),
    }
}

/// Revokes the grant if `outcome` is a replay. Two parties then hold one token, and either may have
/// stolen it.
async fn revoke_if_replayed<T>(
    gateway: &GatewayState,
    grant: &Grant,
    outcome: Result<T, GrantTokenError>,
) -> Result<T, OAuthError> {
    if matches!(outcome, Err(GrantTokenError::Replayed)) {
        gateway.auth.grants.revoke(&grant.person(), &grant.id).await?;
        let why = GrantTokenError::Replayed.to_string();
        record_revocation(gateway, grant, "oauth/token", Outcome::Denied, &why).await;
    }
    Ok(outcome?)
}

/// Refreshes the revocation list and writes the audit row, for a grant that has just ended.
async fn record_revocation(
    gateway: &GatewayState,
    grant: &Grant,
    method: &str,
    outcome: Outcome,
    detail: &str,
) {
    gateway.apply_revocations().await;
    let person = Profile { client_id: Some(grant.client_id.clone()), ..grant.person() };
    Entry::action(&gateway.audit, &person, method).end(outcome, Some(detail));
}
