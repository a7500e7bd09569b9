//! The OAuth 2.1 authorization server for the gateway's own endpoint.

mod authorize;
mod consent;
mod error;
mod http;
mod offer;
mod register;
mod scopes;
mod token;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use register::AUTH_METHODS;
use serde_json::{Value, json};

use crate::{
    connections::{CLIENT_DOCUMENT_PATH, client_document},
    console::OFFER_PATH,
    state::GatewayState,
};

const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
const AUTHORIZE_PATH: &str = "/oauth/authorize";

/// Builds the routes that clients call. None reads a cookie, so any origin may call them.
pub(crate) fn endpoints() -> Router<Arc<GatewayState>> {
    Router::new()
        .route(METADATA_PATH, get(metadata))
        .route(CLIENT_DOCUMENT_PATH, get(own_client_document))
        .route("/oauth/register", post(register::register))
        .route("/oauth/token", post(token::token))
        .route("/oauth/revoke", post(token::revoke))
}

/// Builds the routes of the consent page and the one that follows it.
pub(crate) fn pages() -> Router<Arc<GatewayState>> {
    Router::new()
        .route(AUTHORIZE_PATH, get(authorize::show).post(authorize::decide))
        .route(OFFER_PATH, get(offer::show))
}

/// Serves the authorization server's metadata, as RFC 8414 describes.
async fn metadata(State(gateway): State<Arc<GatewayState>>) -> Json<Value> {
    let snapshot = gateway.snapshot();
    let (url, config) = (&snapshot.public_url, &snapshot.config.oauth);
    let scopes =
        snapshot.namespaces().iter().flat_map(|name| [name.clone(), format!("{name}:read")]);
    let mut metadata = json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}{AUTHORIZE_PATH}"),
        "token_endpoint": format!("{url}/oauth/token"),
        "revocation_endpoint": format!("{url}/oauth/revoke"),
        "jwks_uri": format!("{url}/.well-known/jwks.json"),
        // Every grant has a refresh token, and some hosts use one only if this is listed.
        "scopes_supported": scopes.chain(["offline_access".to_owned()]).collect::<Vec<_>>(),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": config.client_documents,
    });
    if let (Value::Object(fields), true) = (&mut metadata, config.dynamic_registration) {
        fields.insert("registration_endpoint".into(), format!("{url}/oauth/register").into());
    }
    Json(metadata)
}

/// Serves the document that describes the gateway as a client of upstreams' authorization servers.
async fn own_client_document(State(gateway): State<Arc<GatewayState>>) -> Json<Value> {
    Json(client_document(&gateway.snapshot().public_url))
}
