//! The hosted server's authorization server.

use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Json, Router,
    extract::{RawQuery, State as Extract},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use super::{Fields, Grant, Shared, State};

type Refusal = (u16, Value);

pub(super) fn router(shared: Shared) -> Router {
    Router::new()
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/register", post(register))
        .route("/authorize", get(authorize))
        .route("/token", post(token))
        .route("/revoke", post(revoke))
        .with_state(shared)
}

fn origin(headers: &HeaderMap) -> String {
    format!("http://{}", headers["host"].to_str().unwrap())
}

fn fields(encoded: &str) -> Fields {
    url::form_urlencoded::parse(encoded.as_bytes()).into_owned().collect()
}

fn refusal(status: u16, error: &str) -> Refusal {
    (status, json!({ "error": error }))
}

fn respond(outcome: Result<Value, Refusal>) -> Response {
    let (status, body) = outcome.map_or_else(|refusal| refusal, |body| (200, body));
    let wait = (status == 429).then_some([("retry-after", "3")]);
    (StatusCode::from_u16(status).unwrap(), wait, Json(body)).into_response()
}

async fn metadata(Extract(shared): Extract<Shared>, headers: HeaderMap) -> Json<Value> {
    let origin = origin(&headers);
    let mut metadata = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post", "none"],
        "authorization_response_iss_parameter_supported": true,
    });
    let all = metadata.as_object_mut().unwrap();
    all.extend(shared.lock().unwrap().metadata.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    Json(metadata)
}

async fn register(Extract(shared): Extract<Shared>, Json(mut client): Json<Value>) -> Response {
    let id = uuid::Uuid::new_v4().to_string();
    client["client_id"] = json!(id);
    let mut state = shared.lock().unwrap();
    client["client_secret"] = json!(state.new_secret());
    state.clients.insert(id, client.clone());
    (StatusCode::CREATED, Json(client)).into_response()
}

async fn authorize(
    Extract(shared): Extract<Shared>,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Response {
    let (mut state, mut request) = (shared.lock().unwrap(), fields(&query.unwrap()));
    assert_eq!([&request["response_type"], &request["code_challenge_method"]], ["code", "S256"]);
    assert_eq!(request["resource"], state.resource);
    let Some(client) = state.clients.get(&request["client_id"]) else {
        return (StatusCode::BAD_REQUEST, "Unknown client").into_response();
    };
    if let Some(uris) = client["redirect_uris"].as_array() {
        assert!(uris.contains(&json!(request["redirect_uri"])));
    }
    if let Some(registered) = client["scope"].as_str() {
        assert!(
            request["scope"].split(' ').all(|scope| registered.split(' ').any(|own| own == scope))
        );
    }

    let mut back: url::Url = request["redirect_uri"].parse().unwrap();
    back.query_pairs_mut()
        .append_pair("state", &request["state"])
        .append_pair("iss", &origin(&headers));
    if state.account.is_empty() {
        back.query_pairs_mut().append_pair("error", "access_denied");
    } else if state.forbidden_scope.as_ref().is_some_and(|scope| request["scope"].contains(scope)) {
        back.query_pairs_mut().append_pair("error", "invalid_scope");
    } else {
        let code = state.new_secret();
        back.query_pairs_mut().append_pair("code", &code);
        request.insert("account".into(), state.account.clone());
        state.codes.insert(code, request);
    }
    Redirect::to(back.as_str()).into_response()
}

async fn token(Extract(shared): Extract<Shared>, headers: HeaderMap, body: String) -> Response {
    let (outcome, delay) = {
        let mut state = shared.lock().unwrap();
        (state.issue(&headers, &fields(&body)), state.delay)
    };
    tokio::time::sleep(delay).await;
    respond(outcome)
}

async fn revoke(Extract(shared): Extract<Shared>, headers: HeaderMap, body: String) -> Response {
    let (mut state, sent) = (shared.lock().unwrap(), fields(&body));
    respond(state.authenticate(&headers, &sent).map(|client| {
        let by_access = state.access_tokens.get(&sent["token"]).map(|&(grant, _)| grant);
        // A spent refresh token is no longer known, so only the newest will do.
        let by_refresh = state.refresh_tokens.get(&sent["token"]).filter(|(_, is_spent)| !is_spent);
        if let Some(&(grant, _)) = by_refresh {
            assert_eq!(state.grants[grant].client, client);
            state.grants[grant].is_revoked = true;
        } else if by_access.is_some() {
            state.access_tokens.remove(&sent["token"]);
        }
        json!({})
    }))
}

impl State {
    fn new_secret(&mut self) -> String {
        self.secrets.push(format!("hosted-{}", uuid::Uuid::new_v4()));
        self.secrets.last().unwrap().clone()
    }

    /// Returns the id of the client, which must use the method that it registered.
    fn authenticate(&self, headers: &HeaderMap, sent: &Fields) -> Result<String, Refusal> {
        if let Some(outage) = &self.outage {
            return Err(outage.clone());
        }
        let (id, secret, method) = match headers.get("authorization") {
            Some(header) => {
                let pair = BASE64_STANDARD.decode(&header.as_bytes()["Basic ".len()..]).unwrap();
                let pair = String::from_utf8(pair).unwrap().replace(':', "=");
                let (id, secret) = fields(&pair).into_iter().next().unwrap();
                (id, json!(secret), "client_secret_basic")
            }
            None => match sent.get("client_secret") {
                Some(secret) => (sent["client_id"].clone(), json!(secret), "client_secret_post"),
                None => (sent["client_id"].clone(), Value::Null, "none"),
            },
        };
        let is_right = |client: &Value| {
            client["client_secret"] == secret && client["token_endpoint_auth_method"] == method
        };
        if self.clients.get(&id).is_some_and(is_right) {
            Ok(id)
        } else {
            Err(refusal(401, "invalid_client"))
        }
    }

    fn issue(&mut self, headers: &HeaderMap, sent: &Fields) -> Result<Value, Refusal> {
        self.refreshes += usize::from(sent["grant_type"] == "refresh_token");
        let client = self.authenticate(headers, sent)?;
        let grant = match &*sent["grant_type"] {
            "refresh_token" => self.spend(&sent["refresh_token"])?,
            "client_credentials" => self.add_grant(&client, &client, sent),
            _ => {
                let request =
                    self.codes.remove(&sent["code"]).ok_or(refusal(400, "invalid_grant"))?;
                let challenge = BASE64_URL_SAFE_NO_PAD
                    .encode(digest(&SHA256, sent["code_verifier"].as_bytes()));
                assert_eq!(
                    [&challenge, &client],
                    [&request["code_challenge"], &request["client_id"]]
                );
                assert_eq!(sent["redirect_uri"], request["redirect_uri"]);
                self.add_grant(&request["account"], &client, &request)
            }
        };
        assert_eq!([&sent["resource"], &client], [&self.resource, &self.grants[grant].client]);

        let (access_token, seconds) = (self.new_secret(), self.token_seconds);
        self.access_tokens
            .insert(access_token.clone(), (grant, Instant::now() + Duration::from_secs(seconds)));
        let scope = Vec::from_iter(self.grants[grant].scopes.clone()).join(" ");
        let mut tokens = json!({ "access_token": access_token, "token_type": "Bearer", "expires_in": seconds, "scope": scope });
        if self.gives_refresh_tokens && sent["grant_type"] != "client_credentials" {
            let refresh_token = self.new_secret();
            self.refresh_tokens.insert(refresh_token.clone(), (grant, false));
            tokens["refresh_token"] = json!(refresh_token);
        }
        Ok(tokens)
    }

    fn add_grant(&mut self, account: &str, client: &str, request: &Fields) -> usize {
        let scopes =
            request.get("scope").into_iter().flat_map(|all| all.split(' ')).map(String::from);
        let (account, client) = (account.to_owned(), client.to_owned());
        self.grants.push(Grant { account, client, scopes: scopes.collect(), is_revoked: false });
        self.grants.len() - 1
    }

    /// Uses up a refresh token, and returns its grant. Like some real servers, it quotes a bad one.
    fn spend(&mut self, token: &str) -> Result<usize, Refusal> {
        let refused = (
            400,
            json!({ "error": "invalid_grant", "error_description": format!("Invalid refresh token: {token}") }),
        );
        let (grant, is_spent) = self.refresh_tokens.get_mut(token).ok_or(refused.clone())?;
        self.grants[*grant].is_revoked |= std::mem::replace(is_spent, true);
        if self.grants[*grant].is_revoked { Err(refused) } else { Ok(*grant) }
    }
}
