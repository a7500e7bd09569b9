//! A hosted MCP server that takes only OAuth tokens: the fixture, behind its own authorization server.
//!
//! It insists on PKCE, the resource indicator and the client's secret. Each code and refresh token
//! works once, and a second use of a refresh token revokes its whole grant. A session serves only
//! the account that opened it.

mod authorization;
mod resource;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::middleware;
use serde_json::{Value, json};

use crate::{
    LocalServer,
    fixture::{Dialect, Fixture},
};

/// The id and secret of a client that the operator has registered.
pub const PRESET_CLIENT: (&str, &str) = ("preset", "a+b c");

type Shared = Arc<Mutex<State>>;
type Fields = HashMap<String, String>;

pub struct HostedServer {
    pub fixture: Fixture,
    shared: Shared,
    authorization: LocalServer,
}

/// What the server has seen, and what tests may change about it.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
pub struct State {
    /// The account that signs in next. If it is empty, the person declines.
    pub account: String,
    /// Laid over the authorization server's metadata. A `null` removes a field.
    pub metadata: Value,
    /// The authorization server that the resource's metadata names.
    pub issuer: String,
    pub token_seconds: u64,
    pub gives_refresh_tokens: bool,
    /// The status and body that the token and revocation endpoints answer with, in place of working.
    pub outage: Option<(u16, Value)>,
    /// How long the token endpoint's answer takes, after the work is done.
    pub delay: Duration,
    /// Whether every token gets a 401.
    pub refuses_tokens: bool,
    /// Whether each call, once it is served, is answered with a bare 404.
    pub relays_404: bool,
    /// Whether requests with a good token get no answer.
    pub hangs: bool,
    /// A scope that no client may ask for.
    pub forbidden_scope: Option<String>,
    /// Each client's metadata, by its id.
    pub clients: HashMap<String, Value>,
    pub grants: Vec<Grant>,
    /// How many refreshes were asked for.
    pub refreshes: usize,
    /// The account and method of each request that reached the fixture.
    pub served: Vec<(String, String)>,
    /// Every code and token so far.
    pub secrets: Vec<String>,
    /// A prompt that every account has besides its own.
    pub extra_prompt: Option<&'static str>,
    resource: String,
    /// Each with the authorization request that it stems from.
    codes: HashMap<String, Fields>,
    /// Each with its grant's place, and its end.
    access_tokens: HashMap<String, (usize, Instant)>,
    /// Each with its grant's place, and whether it is spent.
    refresh_tokens: HashMap<String, (usize, bool)>,
    /// Each session's account.
    sessions: HashMap<String, String>,
}

pub struct Grant {
    pub account: String,
    pub client: String,
    pub scopes: BTreeSet<String>,
    pub is_revoked: bool,
}

impl HostedServer {
    pub async fn start(dialect: Dialect) -> Self {
        let preset = json!({ "client_secret": PRESET_CLIENT.1, "token_endpoint_auth_method": "client_secret_basic" });
        let shared = Arc::new(Mutex::new(State {
            metadata: json!({}),
            token_seconds: 3600,
            gives_refresh_tokens: true,
            clients: [(PRESET_CLIENT.0.to_owned(), preset)].into(),
            ..State::default()
        }));
        let authorization = LocalServer::start(authorization::router(Arc::clone(&shared))).await;
        let fixture = Fixture::start_within(dialect, |routes| {
            let guard = middleware::from_fn_with_state(Arc::clone(&shared), resource::guard);
            routes.layer(guard).merge(resource::metadata(Arc::clone(&shared)))
        })
        .await;
        let server = Self { fixture, shared, authorization };
        server.state().issuer = server.authorization.url("");
        server.state().resource = server.fixture.url();
        server
    }

    /// Its table, as the namespace `notes`, with `oauth` as that key's fields.
    pub fn table(&self, oauth: &str) -> String {
        format!("[upstreams.notes]\nurl = '{}'\noauth = {{ {oauth} }}\n", self.fixture.url())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock().unwrap()
    }

    /// The account of each tool call so far.
    pub fn callers(&self) -> Vec<String> {
        let state = self.state();
        let calls = state.served.iter().filter(|(_, method)| method == "tools/call");
        calls.map(|(account, _)| account.clone()).collect()
    }

    /// The accounts whose grants are not revoked.
    pub fn live_accounts(&self) -> Vec<String> {
        let state = self.state();
        state
            .grants
            .iter()
            .filter(|grant| !grant.is_revoked)
            .map(|grant| grant.account.clone())
            .collect()
    }

    /// Ends every access token early, so that each gets a 401.
    pub fn end_access_tokens(&self) {
        self.state().access_tokens.clear();
    }
}
