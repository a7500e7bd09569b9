use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Json, Router,
    extract::{RawQuery, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use crate::{Algorithm, LocalServer, TestIssuer, TestKey};

/// The registered clients, which have the same secret.
const CLIENTS: [&str; 2] = ["gateway", "another"];

type Fields = HashMap<String, String>;
type Shared = Arc<Mutex<Directory>>;

/// An OpenID Connect provider with one account, which is always signed in. It insists on PKCE and
/// the client's secret, and each code and refresh token works once.
pub struct FakeProvider {
    server: LocalServer,
    directory: Shared,
}

pub struct Directory {
    /// The account's claims. Null once it is disabled.
    pub account: Value,
    /// Laid over each ID token's claims.
    pub forgery: Value,
    pub down: bool,
    /// The answer to a wrong client secret. Auth0's `error` is `access_denied`.
    pub wrong_secret_answer: Value,
    pub gives_refresh_tokens: bool,
    /// The `error` for a good token of a disabled account.
    pub disabled_error: &'static str,
    /// The answer to a code or a refresh token that it does not have.
    pub unknown_grant_answer: Value,
    /// The refusal that every refresh gets.
    pub refresh_answer: Option<Value>,
    /// Whether a sign-in ends the refresh tokens of earlier ones, as at Dex.
    pub keeps_one_refresh_token: bool,
    /// A scope that the client may not have, and the `error` and `error_description` for it.
    pub refused_scope: Option<[&'static str; 3]>,
    /// The client's redirect URI. `None` takes any.
    pub redirect_uri: Option<String>,
    /// The `prompt` of the last sign-in.
    pub prompt: String,
    /// By path: the status that it answers with, in place of doing its work.
    pub faults: HashMap<&'static str, u16>,
    /// By path: how long each answer takes, after the work is done.
    pub delays: HashMap<&'static str, Duration>,
    /// The path of each request so far.
    pub requests: Vec<String>,
    key: TestKey,
    /// Each with the authorization request that it stems from.
    tickets: HashMap<String, Fields>,
}

impl FakeProvider {
    pub async fn start(account: Value) -> Self {
        let key = TestKey::new(Algorithm::Es256);
        let directory = Directory {
            account,
            forgery: json!({}),
            down: false,
            wrong_secret_answer: json!({ "error": "invalid_client" }),
            gives_refresh_tokens: true,
            disabled_error: "invalid_grant",
            unknown_grant_answer: json!({ "error": "invalid_grant" }),
            refresh_answer: None,
            keeps_one_refresh_token: false,
            refused_scope: None,
            redirect_uri: None,
            prompt: String::new(),
            faults: HashMap::new(),
            delays: HashMap::new(),
            requests: Vec::new(),
            key,
            tickets: HashMap::new(),
        };
        let directory = Arc::new(Mutex::new(directory));
        let keys = async |State(shared): State<Shared>| {
            Json(json!({ "keys": [shared.lock().unwrap().key.jwk()] }))
        };
        let user_info =
            async |State(shared): State<Shared>| Json(shared.lock().unwrap().account.clone());
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(metadata))
            .route("/keys", get(keys))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/me", get(user_info))
            .layer(middleware::from_fn_with_state(Arc::clone(&directory), disturb))
            .with_state(Arc::clone(&directory));
        Self { server: LocalServer::start(router).await, directory }
    }

    pub fn url(&self) -> String {
        self.server.url("")
    }

    /// The `[sign_in]` table, continued by `rest`.
    pub fn table(&self, rest: &str) -> String {
        format!(
            "[sign_in]\nissuer = '{}'\nclient_id = 'gateway'\nclient_secret = 'a+b c'\n{rest}\n",
            self.url()
        )
    }

    pub fn directory(&self) -> MutexGuard<'_, Directory> {
        self.directory.lock().unwrap()
    }

    /// How many requests `path` has had.
    pub fn count(&self, path: &str) -> usize {
        self.directory().requests.iter().filter(|asked| *asked == path).count()
    }
}

async fn disturb(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    let (fault, delay) = {
        let (mut directory, path) = (shared.lock().unwrap(), request.uri().path());
        directory.requests.push(path.to_owned());
        (directory.faults.get(path).copied(), directory.delays.get(path).copied())
    };
    let response = match fault {
        Some(status) => StatusCode::from_u16(status).unwrap().into_response(),
        None => next.run(request).await,
    };
    tokio::time::sleep(delay.unwrap_or_default()).await;
    response
}

fn issuer(headers: &HeaderMap) -> String {
    format!("http://{}", headers["host"].to_str().unwrap())
}

fn fields(encoded: &str) -> Fields {
    url::form_urlencoded::parse(encoded.as_bytes()).into_owned().collect()
}

async fn metadata(headers: HeaderMap) -> Json<Value> {
    let issuer = issuer(&headers);
    Json(json!({
        "issuer": issuer,
        "jwks_uri": format!("{issuer}/keys"),
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "userinfo_endpoint": format!("{issuer}/me"),
        "scopes_supported": ["openid", "email", "profile", "offline_access"],
    }))
}

async fn authorize(State(shared): State<Shared>, RawQuery(query): RawQuery) -> Response {
    let (request, code) = (fields(&query.unwrap()), uuid::Uuid::new_v4().to_string());
    let mut directory = shared.lock().unwrap();
    assert_eq!([&request["response_type"], &request["code_challenge_method"]], ["code", "S256"]);
    if directory.redirect_uri.as_ref().is_some_and(|uri| *uri != request["redirect_uri"]) {
        return (StatusCode::BAD_REQUEST, "Invalid parameter: redirect_uri").into_response();
    }
    let scopes: Vec<_> = request["scope"].split(' ').collect();
    directory.prompt = request.get("prompt").cloned().unwrap_or_default();
    assert!(scopes.contains(&"openid"));
    assert!(directory.prompt.contains("consent") || !scopes.contains(&"offline_access"));

    let mut answer = vec![("state", &*request["state"])];
    match directory.refused_scope.filter(|[scope, ..]| scopes.contains(scope)) {
        Some([_, error, description]) => {
            answer.extend([("error", error), ("error_description", description)]);
        }
        None => answer.push(("code", &code)),
    }
    let back = url::Url::parse_with_params(&request["redirect_uri"], answer).unwrap();
    directory.tickets.insert(code, request);
    Redirect::to(back.as_str()).into_response()
}

async fn token(
    State(shared): State<Shared>,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let (mut directory, sent) = (shared.lock().unwrap(), fields(&body));
    let refuse = |status, error: &str| (status, Json(json!({ "error": error })));
    if directory.down {
        return refuse(StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable");
    }
    let is_sender = |client: &&str| {
        headers["authorization"]
            == format!("Basic {}", BASE64_STANDARD.encode(format!("{client}:a%2Bb+c")))
    };
    let Some(client) = CLIENTS.into_iter().find(is_sender) else {
        return (StatusCode::UNAUTHORIZED, Json(directory.wrong_secret_answer.clone()));
    };
    let is_code = sent["grant_type"] == "authorization_code";
    if let Some(answer) = directory.refresh_answer.clone().filter(|_| !is_code) {
        return (StatusCode::BAD_REQUEST, Json(answer));
    }
    let request = directory
        .tickets
        .remove(&sent[if is_code { "code" } else { "refresh_token" }])
        .filter(|request| request["client_id"] == client)
        .filter(|request| {
            let challenge =
                || BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, sent["code_verifier"].as_bytes()));
            !is_code
                || (challenge() == request["code_challenge"]
                    && sent["redirect_uri"] == request["redirect_uri"])
        });
    let Some(request) = request else {
        return (StatusCode::BAD_REQUEST, Json(directory.unknown_grant_answer.clone()));
    };
    if is_code && directory.keeps_one_refresh_token {
        directory.tickets.retain(|ticket, _| !ticket.starts_with("provider-refresh-"));
    }
    if directory.account.is_null() {
        return refuse(StatusCode::BAD_REQUEST, directory.disabled_error);
    }
    // As the standard has it, everything else about the person is at the user info endpoint.
    let mut claims = json!({
        "iss": issuer(&headers), "aud": client, "sub": directory.account["sub"],
        "exp": TestIssuer::now() + 600, "nonce": request["nonce"],
    });
    claims.as_object_mut().unwrap().extend(directory.forgery.as_object().unwrap().clone());
    let mut tokens = json!({ "access_token": "opaque", "id_token": directory.key.sign(&claims) });
    if directory.gives_refresh_tokens {
        let refresh_token = format!("provider-refresh-{}", uuid::Uuid::new_v4());
        tokens["refresh_token"] = json!(refresh_token);
        directory.tickets.insert(refresh_token, request);
    }
    (StatusCode::OK, Json(tokens))
}
