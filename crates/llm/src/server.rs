//! Requests to a model server.

use reqwest::{RequestBuilder, Response, header::AUTHORIZATION};
use serde_json::{Map, Value};
use service::{BodyError, Settings};

use crate::{
    ModelError,
    endpoint::{Api, Endpoint, Route},
    error::Rejection,
    quirks::{Quirk, Quirks},
};

const MAX_REPLY_BYTES: usize = 4 << 20;

/// A client for one model server.
#[derive(Debug)]
pub struct ModelServer {
    pub(crate) endpoint: Endpoint,
    client: reqwest::Client,
    pub(crate) quirks: Quirks,
}

impl ModelServer {
    /// Returns the configured server, if any.
    pub fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let Some(endpoint) = Endpoint::from_settings(settings)? else { return Ok(None) };
        // Model servers drop idle connections, and a new one costs nothing beside a completion.
        let client = service::http_client(&endpoint.chat_url).pool_max_idle_per_host(0);
        let client = client.read_timeout(endpoint.timeout).build()?;
        Ok(Some(Self { endpoint, client, quirks: Quirks::default() }))
    }

    pub fn is_ollama(&self) -> bool {
        self.endpoint.api == Api::Ollama
    }

    pub fn has_key(&self) -> bool {
        self.endpoint.authorization.is_some()
    }

    /// Checks whether `model` may take native tools, as it does until it has refused them.
    pub fn takes_tools(&self, model: &str) -> bool {
        !self.quirks.of(model).contains(&Quirk::NoTools)
    }

    pub(crate) async fn get(&self, route: Route) -> Result<Value, ModelError> {
        let response = self.send(self.client.get(self.endpoint.url(route))).await?;
        read(response).await?.map_err(|rejection| self.log_rejection(&rejection))
    }

    /// Posts a request whose reply is not streamed.
    pub(crate) async fn post(&self, route: Route, body: &Value) -> Result<Value, ModelError> {
        let request = self.request(route, body).timeout(self.endpoint.timeout);
        read(self.send(request).await?).await?.map_err(|rejection| self.log_rejection(&rejection))
    }

    /// Posts a chat request in a form that `model` takes, and returns a response whose status is a
    /// success. A quirk that can be gone around here is remembered only once that has worked.
    pub(crate) async fn complete(
        &self,
        model: &str,
        request: &Map<String, Value>,
    ) -> Result<Response, ModelError> {
        let mut quirks = self.quirks.of(model);
        loop {
            let mut adapted = request.clone();
            for quirk in &quirks {
                quirk.adapt(&mut adapted);
            }
            let adapted = Value::from(adapted);
            let response = self.send(self.request(Route::Chat, &adapted)).await?;
            if response.status().is_success() {
                self.quirks.remember(model, quirks);
                return Ok(response);
            }
            let Err(rejection) = read(response).await? else { return Err(ModelError::Unreachable) };
            match Quirk::shown_by(&rejection, &adapted) {
                Some(Quirk::NoTools) => {
                    self.quirks.remember(model, [Quirk::NoTools].into());
                    return Err(ModelError::NoTools);
                }
                Some(quirk) if quirks.insert(quirk) => {}
                _ => return Err(self.log_rejection(&rejection)),
            }
        }
    }

    /// Gets a structured answer's text through `read`. Ollama does not refuse a model that must think,
    /// so an empty answer is the only sign, and the request is then tried with thinking.
    pub(crate) async fn with_thinking_if_empty<F: Future<Output = Result<String, ModelError>>>(
        &self,
        model: &str,
        mut request: Map<String, Value>,
        read: impl Fn(Map<String, Value>) -> F,
    ) -> Result<String, ModelError> {
        let text = read(request.clone()).await?;
        if !text.is_empty()
            || !self.is_ollama()
            || self.quirks.of(model).contains(&Quirk::MustThink)
        {
            return Ok(text);
        }
        Quirk::MustThink.adapt(&mut request);
        let text = read(request).await?;
        if !text.is_empty() {
            self.quirks.remember(model, [Quirk::MustThink].into());
        }
        Ok(text)
    }

    /// Logs the server's own message, which users do not get, and returns the error that they do.
    pub(crate) fn log_rejection(&self, rejection: &Rejection) -> ModelError {
        let said = self.endpoint.without_key(rejection.message());
        tracing::warn!(said = format!("{said:.300}"), "the model server refused a call");
        rejection.classify()
    }

    fn request(&self, route: Route, body: &Value) -> RequestBuilder {
        self.client.post(self.endpoint.url(route)).json(body)
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Response, ModelError> {
        if let Some(authorization) = &self.endpoint.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        request.send().await.map_err(|error| transport_error(&error))
    }
}

/// Reads a whole JSON response. The inner error is the server's own rejection.
pub(crate) async fn read(response: Response) -> Result<Result<Value, Rejection>, ModelError> {
    let (status, headers) = (response.status(), response.headers().clone());
    let body =
        service::read_json(response, MAX_REPLY_BYTES).await.map_err(|error| match error {
            BodyError::Broken(error) => transport_error(&error),
            too_much => ModelError::BadAnswer(too_much.to_string()),
        })?;
    let reply = serde_json::from_slice(&body).unwrap_or(Value::Null);
    match Rejection::find(status, &headers, &reply) {
        Some(rejection) => Ok(Err(rejection)),
        None if reply.is_object() => Ok(Ok(reply)),
        None => Err(ModelError::BadAnswer("the server's reply was not JSON".into())),
    }
}

pub(crate) fn transport_error(error: &reqwest::Error) -> ModelError {
    tracing::warn!("a model call failed: {}", service::root_cause(error));
    if error.is_timeout() && !error.is_connect() {
        ModelError::TimedOut
    } else {
        ModelError::Unreachable
    }
}
