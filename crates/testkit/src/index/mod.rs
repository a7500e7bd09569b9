//! Index Network as it was: its protocol server, and the OAuth service that trades tokens for Privy's.

mod discover;
mod intents;
mod sign_in;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, patch, post},
};
use serde_json::{Value, json};
pub use sign_in::Generation;

use crate::{Algorithm, LocalServer, TestIssuer, TestKey};

type Shared = Arc<Mutex<Network>>;

pub struct FakeIndex {
    server: LocalServer,
    network: Shared,
}

pub struct Network {
    pub generation: Generation,
    /// How long the Privy tokens that it hands out have left.
    pub privy_seconds: i64,
    pub exchanges: usize,
    /// What its model finds.
    pub inferred: Vec<String>,
    pub inference_time: Duration,
    /// How many searches find nothing before the matches are there.
    pub lag: usize,
    /// How many pages come empty before the matches.
    pub empty_pages: u64,
    /// Replies for the next requests, as a status and a body.
    pub faults: VecDeque<(u16, String)>,
    /// The path of each request that passed authentication.
    pub requests: Vec<String>,
    pub payloads: Vec<String>,
    /// Each one's name and text.
    pub files: Vec<(String, String)>,
    pub crawled: Vec<String>,
    intents: Vec<Value>,
    key: TestKey,
}

/// Whom a Privy token names.
#[derive(Clone)]
struct User(String);

impl FakeIndex {
    pub async fn start() -> Self {
        let network = Arc::new(Mutex::new(Network {
            generation: Generation::Rewrite,
            privy_seconds: 3600,
            exchanges: 0,
            inferred: Vec::new(),
            inference_time: Duration::ZERO,
            lag: 0,
            empty_pages: 0,
            faults: VecDeque::new(),
            requests: Vec::new(),
            payloads: Vec::new(),
            files: Vec::new(),
            crawled: Vec::new(),
            intents: Vec::new(),
            key: TestKey::new(Algorithm::Es256),
        }));
        let api = Router::new()
            .route("/discover/new", post(discover::new))
            .route("/discover/filter", post(discover::filter))
            .route("/intents", post(intents::create))
            .route("/intents/list", post(intents::list))
            .route("/intents/{id}", get(intents::read).put(intents::update))
            .route("/intents/{id}/{action}", patch(intents::archive))
            .layer(middleware::from_fn_with_state(Arc::clone(&network), authenticate))
            .layer(DefaultBodyLimit::disable());
        let router = Router::new()
            .nest("/api", api)
            .nest("/oauth", sign_in::router())
            .fallback(async || error(404, "Route not found"));
        Self { server: LocalServer::start(router.with_state(Arc::clone(&network))).await, network }
    }

    pub fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    pub fn network(&self) -> MutexGuard<'_, Network> {
        self.network.lock().unwrap()
    }

    /// The gateway's table for its OAuth service.
    pub fn issuer_table(&self) -> String {
        let issuer = self.url("/oauth");
        format!(
            "[[issuers]]\nissuer = '{issuer}'\naudiences = ['{}']\njwks_url = '{issuer}/keys'\n",
            TestIssuer::AUDIENCE
        )
    }

    /// An access token of its OAuth service, with `changes` on top of the usual claims.
    pub fn token(&self, subject: &str, changes: Value) -> String {
        let mut claims = json!({ "iss": self.url("/oauth"), "aud": TestIssuer::AUDIENCE, "sub": subject, "exp": TestIssuer::now() + 600,
            "scope": "intent test privy:token:exchange", "name": subject.to_uppercase(), "email": format!("{subject}@example.org") });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.network().key.sign(&claims)
    }

    /// Does what its background jobs would: puts every intent into a community.
    pub fn settle(&self) {
        self.network().intents.iter_mut().for_each(|intent| intent["indexed"] = true.into());
    }
}

async fn authenticate(State(network): State<Shared>, mut request: Request, next: Next) -> Response {
    let Some(token) = sign_in::bearer(request.headers()) else {
        return error(401, "Access token required");
    };
    let claims = TestIssuer::read(token);
    if claims["iss"] != "privy.io" || claims["exp"].as_u64() <= Some(TestIssuer::now()) {
        return error(403, "Invalid or expired access token");
    }
    let fault = {
        let mut network = network.lock().unwrap();
        network.requests.push(request.uri().path().to_owned());
        network.faults.pop_front()
    };
    if let Some((status, body)) = fault {
        return (StatusCode::from_u16(status).unwrap(), body).into_response();
    }
    request.extensions_mut().insert(User(claims["sub"].as_str().unwrap().to_owned()));
    next.run(request).await
}

fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

fn error(status: u16, message: &str) -> Response {
    reply(status, json!({ "error": message }))
}

/// Validation has a shape of its own.
fn invalid(path: &str) -> Response {
    reply(
        400,
        json!({ "errors": [{ "type": "field", "msg": "Invalid value", "path": path, "location": "body" }] }),
    )
}
