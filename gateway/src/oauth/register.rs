//! Dynamic client registration, RFC 7591.

use std::sync::Arc;

use axum::{body::Body, extract::State, http::StatusCode, response::Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    error::OAuthError,
    http::{read_body, uncached_json},
};
use crate::{
    auth::{Client, ClientKind},
    config::RedirectUri,
    state::GatewayState,
    util::Secret,
};

/// The ways in which a client can authenticate.
pub(super) const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
const MAX_REDIRECT_URIS: usize = 10;

#[derive(Deserialize)]
struct Registration {
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    grant_types: Option<Vec<String>>,
}

/// Registers a client. Its `scope` is ignored, because clients register with the first scope that
/// they see and need more later.
pub(super) async fn register(
    State(gateway): State<Arc<GatewayState>>,
    body: Body,
) -> Result<Response, OAuthError> {
    let bad_metadata = |why: String| OAuthError::new("invalid_client_metadata", why);
    let (snapshot, body) = (gateway.snapshot(), read_body(body).await?);
    if !snapshot.config.oauth.dynamic_registration {
        return Err(OAuthError::new(
            "access_denied",
            "Registration is off. Ask the operator for a client id.",
        ));
    }
    let sent: Registration = serde_json::from_slice(&body)
        .map_err(|error| bad_metadata(format!("The metadata does not fit: {error:.200}.")))?;
    let method = sent.token_endpoint_auth_method.as_deref().unwrap_or("client_secret_basic");
    if !AUTH_METHODS.contains(&method) {
        return Err(bad_metadata(format!(
            "`token_endpoint_auth_method` must be one of: {}.",
            AUTH_METHODS.join(", ")
        )));
    }
    if sent.grant_types.is_some_and(|types| !types.iter().any(|kind| kind == "authorization_code"))
    {
        return Err(bad_metadata("`grant_types` must have `authorization_code`. Without a person, use a service credential.".into()));
    }
    let redirect_uris = match sent.redirect_uris.len() {
        1..=MAX_REDIRECT_URIS => {
            sent.redirect_uris.iter().cloned().map(RedirectUri::try_from).collect()
        }
        _ => Err(format!("Give from 1 to {MAX_REDIRECT_URIS} `redirect_uris`.")),
    };
    let redirect_uris =
        redirect_uris.map_err(|why| OAuthError::new("invalid_redirect_uri", why))?;
    snapshot
        .rate_limits
        .admit_registration()
        .map_err(|exceeded| OAuthError::new("too_many_requests", exceeded.message))?;

    let name = Client::clean_name(sent.client_name.as_deref());
    let secret = (method != "none").then(Secret::generate);
    let secret_hash = secret.as_ref().map(Secret::hash);
    let client = Client {
        id: readable_id(&name),
        name,
        redirect_uris,
        secret_hash,
        kind: ClientKind::Registered,
    };
    gateway.auth.clients.register(&client, snapshot.config.limits.unused_clients.get()).await?;

    let fields = [
        ("client_id", json!(client.id)),
        ("client_id_issued_at", json!(jiff::Timestamp::now().as_second())),
        ("client_name", json!(client.name)),
        ("redirect_uris", json!(sent.redirect_uris)),
        ("token_endpoint_auth_method", json!(method)),
        ("grant_types", json!(["authorization_code", "refresh_token"])),
        ("response_types", json!(["code"])),
    ];
    let secret = secret.iter().flat_map(|secret| {
        [("client_secret", json!(secret.expose())), ("client_secret_expires_at", json!(0))]
    });
    Ok(uncached_json(StatusCode::CREATED, &fields.into_iter().chain(secret).collect::<Value>()))
}

/// Generates a client id. It starts with the client's name, because the audit shows only the id.
fn readable_id(name: &str) -> String {
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{:.24}.{:016x}", words.join("-").to_lowercase(), uuid::Uuid::new_v4().as_u64_pair().1)
}
