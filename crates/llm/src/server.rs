//! Requests to a model server.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::{RequestBuilder, Response, header::AUTHORIZATION};
use serde_json::Value;
use service::{BodyError, Settings};

use crate::{
    ModelError,
    endpoint::{Api, Endpoint, Route},
    error::Rejection,
};

const MAX_REPLY_BYTES: usize = 4 << 20;

/// A client for one model server.
#[derive(Debug)]
pub struct ModelServer {
    pub(crate) endpoint: Endpoint,
    client: reqwest::Client,
    /// Whether the server has refused a `temperature`. Learning this from the first refusal spares
    /// us a list of reasoning models.
    refuses_temperature: AtomicBool,
}

impl ModelServer {
    /// Returns the configured server, if any.
    pub fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let Some(endpoint) = Endpoint::from_settings(settings)? else { return Ok(None) };
        // Model servers drop idle connections, and a new one costs nothing beside a completion.
        let client = service::http_client(&endpoint.chat_url).pool_max_idle_per_host(0);
        let client = client.read_timeout(endpoint.timeout).build()?;
        Ok(Some(Self { endpoint, client, refuses_temperature: AtomicBool::new(false) }))
    }

    pub fn is_ollama(&self) -> bool {
        self.endpoint.api == Api::Ollama
    }

    pub fn has_key(&self) -> bool {
        self.endpoint.authorization.is_some()
    }

    /// Lists the names of the server's models.
    pub async fn models(&self) -> Result<Vec<String>, ModelError> {
        let reply =
            read(self.send(self.client.get(self.endpoint.url(Route::Models))).await?).await?;
        let (list, key) = if self.is_ollama() { ("models", "name") } else { ("data", "id") };
        let reply = reply.map_err(|rejection| self.log_rejection(&rejection))?;
        let entries = reply.get(list).and_then(Value::as_array).into_iter().flatten();
        Ok(entries.filter_map(|entry| Some(entry.get(key)?.as_str()?.to_owned())).collect())
    }

    /// Posts a request whose reply is not streamed.
    pub(crate) async fn post(&self, route: Route, body: &Value) -> Result<Value, ModelError> {
        let request = self.request(route, body).timeout(self.endpoint.timeout);
        read(self.send(request).await?).await?.map_err(|rejection| self.log_rejection(&rejection))
    }

    /// Posts the chat request that `body` builds, and returns a response whose status is a success.
    /// `body` gets `None` for the temperature if the server takes none.
    pub(crate) async fn complete(
        &self,
        temperature: f64,
        body: impl Fn(Option<f64>) -> Value,
    ) -> Result<Response, ModelError> {
        loop {
            let temperature =
                (!self.refuses_temperature.load(Ordering::Relaxed)).then_some(temperature);
            let response = self.send(self.request(Route::Chat, &body(temperature))).await?;
            if response.status().is_success() {
                return Ok(response);
            }
            match read(response).await? {
                Err(rejection) if temperature.is_some() && rejection.is_about_temperature() => {
                    self.refuses_temperature.store(true, Ordering::Relaxed);
                }
                Err(rejection) => return Err(self.log_rejection(&rejection)),
                Ok(_) => return Err(ModelError::Unreachable),
            }
        }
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
