mod stream;
mod vendors;

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    http::{HeaderMap, HeaderName, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

pub use self::vendors::ATTACHED;
use crate::LocalServer;

/// Ollama's models, each with its capabilities.
const INSTALLED: [(&str, &[&str]); 3] = [
    ("granite-retriever:latest", &["embedding"]),
    ("plain:latest", &["completion"]),
    ("able:latest", &["completion", "tools"]),
];

#[derive(Clone)]
pub enum ModelReply {
    /// A completion with this content, in the shape of whichever API was called.
    Says(String),
    Raw {
        status: u16,
        headers: Vec<(&'static str, &'static str)>,
        body: String,
    },
    /// Only in a stream, as is the next.
    Calls(Vec<(String, Value)>),
    CutOff(String),
    Hangs,
    After(Duration, Box<ModelReply>),
}

impl ModelReply {
    pub fn json(value: Value) -> Self {
        Self::Says(value.to_string())
    }

    #[must_use]
    pub fn after(self, time: Duration) -> Self {
        Self::After(time, self.into())
    }

    pub fn status(status: u16, body: Value) -> Self {
        Self::Raw { status, headers: Vec::new(), body: body.to_string() }
    }
}

/// A model server that is as strict as OpenAI at `/v1`, takes `metadata` like WorkflowAI at
/// `/workflowai/v1`, and speaks Ollama's own API at `/api/chat`. The models `gpt`, `gemini`,
/// `deepseek`, `routed` and `gpt-oss` have their vendors' quirks.
pub struct FakeModel {
    pub server: LocalServer,
    state: Arc<Mutex<State>>,
}

type Answerer = Box<dyn Fn(&str) -> ModelReply + Send>;

#[derive(Default)]
struct State {
    answerers: HashMap<&'static str, Answerer>,
    script: VecDeque<ModelReply>,
    requests: Vec<(HeaderMap, Value)>,
    objections: usize,
}

impl FakeModel {
    /// Gives the replies in order, and the last one from then on.
    pub async fn start(script: impl IntoIterator<Item = ModelReply>) -> Self {
        let state = Arc::new(Mutex::new(State {
            script: script.into_iter().collect(),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let chat = post(async move |uri: Uri, headers: HeaderMap, Json(request): Json<Value>| {
            if let Err(message) = check(uri.path(), &request) {
                let error = json!({ "message": message, "type": "invalid_request_error", "param": null, "code": null });
                return (StatusCode::BAD_REQUEST, Json(json!({ "error": error }))).into_response();
            }
            if let Some(objection) = vendors::objection(&request) {
                shared.lock().unwrap().objections += 1;
                return respond(uri.path(), &request, objection).await;
            }
            let reply = {
                let mut state = shared.lock().unwrap();
                state.requests.push((headers, request.clone()));
                let schema =
                    request["response_format"]["json_schema"]["name"].as_str().unwrap_or_default();
                if let Some(answerer) = state.answerers.get(schema) {
                    Some(answerer(FakeModel::question(&request)))
                } else if state.script.len() > 1 {
                    state.script.pop_front()
                } else {
                    state.script.front().cloned()
                }
            };
            respond(uri.path(), &request, reply.unwrap()).await
        });
        let paths = ["/v1/chat/completions", "/workflowai/v1/chat/completions", "/api/chat"];
        let router =
            paths.into_iter().fold(Router::new(), |router, path| router.route(path, chat.clone()));
        let router = router.route("/v1/embeddings", post(embed)).route("/api/embed", post(embed));
        let installed = INSTALLED.map(|(name, _)| json!({ "name": name }));
        let router = router.route("/api/tags", get(Json(json!({ "models": installed }))));
        let router = router.route("/api/show", post(show));
        Self { server: LocalServer::start(router).await, state }
    }

    pub fn script(&self, script: impl IntoIterator<Item = ModelReply>) {
        self.state.lock().unwrap().script = script.into_iter().collect();
    }

    /// Answers, apart from the script, each question whose schema has this name.
    pub fn answer(
        &self,
        schema: &'static str,
        answerer: impl Fn(&str) -> ModelReply + Send + 'static,
    ) {
        self.state.lock().unwrap().answerers.insert(schema, Box::new(answerer));
    }

    /// The last user turn of a request, which comes after any examples.
    pub fn question(request: &Value) -> &str {
        request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }

    pub fn requests(&self) -> Vec<(HeaderMap, Value)> {
        self.state.lock().unwrap().requests.clone()
    }

    /// How many requests have met a vendor's quirk. They are not among the [`Self::requests`].
    pub fn objections(&self) -> usize {
        self.state.lock().unwrap().objections
    }
}

async fn show(Json(request): Json<Value>) -> Json<Value> {
    let (_, capabilities) = INSTALLED.iter().find(|(name, _)| request["model"] == *name).unwrap();
    Json(json!({ "capabilities": capabilities }))
}

/// The model `topics` knows dogs from music.
async fn embed(uri: Uri, Json(request): Json<Value>) -> Response {
    if request["model"] != "topics" {
        return (StatusCode::NOT_FOUND, Json(json!({ "error": "model not found" })))
            .into_response();
    }
    let text = request["input"][0].as_str().unwrap().to_lowercase();
    let about =
        |words: &[&str]| if words.iter().any(|word| text.contains(word)) { 0.7 } else { 0.01 };
    let vector = [about(&["dog", "puppy", "hound"]), about(&["piano", "cello"])];
    Json(match uri.path() {
        "/api/embed" => json!({ "embeddings": [vector] }),
        _ => json!({ "data": [{ "index": 0, "embedding": vector }] }),
    })
    .into_response()
}

fn check(path: &str, request: &Value) -> Result<(), String> {
    if request["stream"] == true {
        return stream::check(path == "/api/chat", request);
    }
    if path == "/api/chat" {
        return (request["stream"] == false)
            .then_some(())
            .ok_or("Ollama streams unless it is told not to".into());
    }
    let known = |key: &str| {
        matches!(key, "model" | "messages" | "response_format" | "temperature")
            || (key == "metadata" && path.starts_with("/workflowai"))
    };
    if let Some(key) = request.as_object().unwrap().keys().find(|key| !known(key)) {
        return Err(format!("Unrecognized request argument supplied: {key}"));
    }
    request.pointer("/response_format/json_schema/schema").map_or(Ok(()), check_strict)
}

fn check_strict(schema: &Value) -> Result<(), String> {
    let allowed =
        ["type", "properties", "required", "additionalProperties", "items", "enum", "description"];
    if let Some(keyword) =
        schema.as_object().unwrap().keys().find(|key| !allowed.contains(&key.as_str()))
    {
        return Err(format!("`{keyword}` is not permitted in a strict schema"));
    }
    if let Some(properties) = schema["properties"].as_object() {
        if schema["additionalProperties"] != false
            || schema["required"] != json!(properties.keys().collect::<Vec<_>>())
        {
            return Err("every property must be required, and no other allowed".into());
        }
        properties.values().try_for_each(check_strict)?;
    }
    schema.get("items").map_or(Ok(()), check_strict)
}

async fn respond(path: &str, request: &Value, reply: ModelReply) -> Response {
    let (is_ollama, streams) = (path == "/api/chat", request["stream"] == true);
    match reply {
        ModelReply::Says(text) if streams => {
            stream::respond(is_ollama, stream::text(&text), "stop")
        }
        ModelReply::CutOff(text) => stream::respond(is_ollama, stream::text(&text), "length"),
        ModelReply::Calls(calls) => {
            let attached = vendors::attachments(request["model"].as_str().unwrap());
            stream::respond(
                is_ollama,
                [attached, stream::calls(is_ollama, &calls)].concat(),
                "stop",
            )
        }
        ModelReply::After(time, reply) => {
            tokio::time::sleep(time).await;
            Box::pin(respond(path, request, *reply)).await
        }
        ModelReply::Hangs => std::future::pending().await,
        ModelReply::Raw { status, headers, body } => {
            let headers = headers
                .into_iter()
                .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
            (StatusCode::from_u16(status).unwrap(), headers.collect::<HeaderMap>(), body)
                .into_response()
        }
        ModelReply::Says(content) => {
            let message = json!({ "role": "assistant", "content": content });
            Json(match path {
                "/api/chat" => json!({ "message": message, "done": true, "done_reason": "stop" }),
                _ => json!({ "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }] }),
            })
            .into_response()
        }
    }
}
