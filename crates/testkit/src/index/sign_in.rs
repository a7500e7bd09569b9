//! The OAuth service: its keys, the Privy exchange, and RFC 8693 for comparison.

use std::collections::HashMap;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use serde_json::json;

use super::{Network, Shared, error, reply};
use crate::TestIssuer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generation {
    First,
    Rewrite,
}

pub(super) fn router() -> Router<Shared> {
    let privy = |generation| {
        post(async move |State(network): State<Shared>, headers: HeaderMap| {
            // Long enough for calls to overlap.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            network.lock().unwrap().privy(generation, &headers)
        })
    };
    Router::new()
        .route(
            "/keys",
            get(async |State(network): State<Shared>| {
                Json(json!({ "keys": [network.lock().unwrap().key.jwk()] }))
            }),
        )
        .route("/privy/access-token", privy(Generation::First))
        .route("/token/privy/access-token", privy(Generation::Rewrite))
        .route("/token", post(standard))
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
}

impl Network {
    fn privy(&mut self, generation: Generation, headers: &HeaderMap) -> Response {
        if generation != self.generation {
            return (StatusCode::NOT_FOUND, Html("<pre>Cannot POST</pre>")).into_response();
        }
        self.exchanges += 1;
        let claims = TestIssuer::read(bearer(headers).unwrap());
        if !claims["scope"].as_str().unwrap().contains("privy:token:exchange") {
            return error(403, "insufficient_scope");
        }
        match claims["grant"].as_str() {
            Some("lost") => return error(404, "token_not_found"),
            Some("invalid") => return error(401, "privy_token_invalid"),
            Some("broken") => return error(500, "server_error"),
            _ => {}
        }
        let expires = TestIssuer::now().saturating_add_signed(self.privy_seconds);
        let token =
            self.key.sign(&json!({ "iss": "privy.io", "sub": claims["sub"], "exp": expires }));
        // The rewrite gives the wrong token's expiry, in milliseconds.
        let expires_at =
            (generation == Generation::Rewrite).then(|| claims["exp"].as_u64().unwrap() * 1000);
        reply(
            200,
            json!({ "privyAccessToken": token, "expiresAt": expires_at, "userId": claims["sub"], "scope": [] }),
        )
    }
}

/// For the client `gateway` with the secret `a secret`.
async fn standard(State(network): State<Shared>, headers: HeaderMap, body: String) -> Response {
    let form: HashMap<_, _> = url::form_urlencoded::parse(body.as_bytes()).collect();
    if headers.get("authorization").is_none_or(|value| value != "Basic Z2F0ZXdheTphK3NlY3JldA==") {
        return error(401, "invalid_client");
    }
    let is_exchange = form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
        && form["subject_token_type"] == "urn:ietf:params:oauth:token-type:access_token";
    if !is_exchange {
        return error(400, "invalid_request");
    }
    network.lock().unwrap().exchanges += 1;
    let token = format!(
        "{}-of-{}",
        form["audience"],
        TestIssuer::read(&form["subject_token"])["sub"].as_str().unwrap()
    );
    reply(200, json!({ "access_token": token, "token_type": "Bearer", "expires_in": 300 }))
}
