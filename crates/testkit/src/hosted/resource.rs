//! The hosted server's check of each request, and what it lists for each account.

use std::time::Instant;

use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::{Request, State as Extract},
    http::{HeaderMap, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};

use super::{Shared, State};

const METADATA_PATH: &str = "/about/resource.json";
/// The one tool that needs the scope `write`. All else needs `read`.
const WRITING_TOOL: &str = "simple_text";

pub(super) fn metadata(shared: Shared) -> Router {
    let document = async |Extract(shared): Extract<Shared>| {
        let state = shared.lock().unwrap();
        Json(
            json!({ "resource": state.resource, "authorization_servers": [state.issuer], "scopes_supported": ["read"] }),
        )
    };
    Router::new().route(METADATA_PATH, get(document)).with_state(shared)
}

pub(super) async fn guard(
    Extract(shared): Extract<Shared>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let admitted = shared.lock().unwrap().admit(&parts.headers, &message);
    let account = match admitted {
        Ok(account) => account,
        Err((status, challenge)) => {
            return (status, [("www-authenticate", challenge)]).into_response();
        }
    };
    if shared.lock().unwrap().hangs {
        return std::future::pending().await;
    }
    if shared.lock().unwrap().relays_404 && message["method"] == "tools/call" {
        return (StatusCode::NOT_FOUND, Json(json!({ "message": "Not Found" }))).into_response();
    }
    let extra_prompt = shared.lock().unwrap().extra_prompt;
    if let Some(result) = own_result(&account, extra_prompt, &message) {
        return Json(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
            .into_response();
    }
    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    if let Some(session) = response.headers().get("mcp-session-id") {
        shared.lock().unwrap().sessions.insert(session.to_str().unwrap().into(), account);
    }
    response
}

impl State {
    /// Returns the request's account, or else a status and a challenge.
    fn admit(
        &mut self,
        headers: &HeaderMap,
        message: &Value,
    ) -> Result<String, (StatusCode, String)> {
        let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let token = header("authorization").strip_prefix("Bearer ").unwrap_or_default();
        let live = self
            .access_tokens
            .get(token)
            .filter(|(_, end)| *end > Instant::now() && !self.refuses_tokens);
        let Some(grant) =
            live.map(|&(grant, _)| &self.grants[grant]).filter(|grant| !grant.is_revoked)
        else {
            let challenge =
                format!(r#"Bearer resource_metadata="http://{}{METADATA_PATH}""#, header("host"));
            return Err((StatusCode::UNAUTHORIZED, challenge));
        };
        let needed = if message["params"]["name"] == WRITING_TOOL { "write" } else { "read" };
        if !grant.scopes.contains(needed) {
            return Err((
                StatusCode::FORBIDDEN,
                format!(r#"Bearer error="insufficient_scope", scope="{needed}""#),
            ));
        }
        if self.sessions.get(header("mcp-session-id")).is_some_and(|owner| *owner != grant.account)
        {
            return Err((StatusCode::FORBIDDEN, "Bearer".into()));
        }
        let method = message["method"].as_str().unwrap_or_default();
        self.served.push((grant.account.clone(), method.to_owned()));
        Ok(grant.account.clone())
    }
}

/// The answer to a request for prompts or resources, which are each account's own.
fn own_result(account: &str, extra_prompt: Option<&str>, message: &Value) -> Option<Value> {
    let (uri, text) = (format!("notes://{account}/diary"), format!("By {account}"));
    Some(match message["method"].as_str()? {
        "prompts/list" => {
            let names = [format!("letter_from_{account}")]
                .into_iter()
                .chain(extra_prompt.map(String::from));
            json!({ "prompts": names.map(|name| json!({ "name": name })).collect::<Value>() })
        }
        "prompts/get" => {
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] })
        }
        "resources/list" => json!({ "resources": [{ "uri": uri, "name": "diary" }] }),
        "resources/templates/list" => {
            json!({ "resourceTemplates": [{ "uriTemplate": format!("notes://{account}/{{page}}"), "name": "page" }] })
        }
        "resources/read" => {
            json!({ "contents": [{ "uri": message["params"]["uri"], "text": text }] })
        }
        _ => return None,
    })
}
