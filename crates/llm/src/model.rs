//! Asking a model.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::header::AUTHORIZATION;
use serde_json::{Map, Value, json};
use service::{BodyError, Settings};

use crate::{
    ModelError, Structured,
    endpoint::{Api, Endpoint},
    error::Rejection,
    ollama, openai, structured,
};

const MAX_REPLY_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Model {
    endpoint: Endpoint,
    client: reqwest::Client,
    /// Learned from the first refusal, which spares us a list of reasoning models.
    refuses_temperature: AtomicBool,
}

#[derive(Debug, Default)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub user: &'a str,
    /// Labels for the run. Only WorkflowAI gets them.
    pub metadata: Map<String, Value>,
}

impl Model {
    /// The configured model, if any. `own_model` names the setting that overrides `LLM_MODEL`.
    pub fn from_settings(settings: &Settings, own_model: &str) -> anyhow::Result<Option<Self>> {
        let Some(endpoint) = Endpoint::from_settings(settings, own_model)? else { return Ok(None) };
        // Model servers drop idle connections, and a new one costs nothing beside a completion.
        let client = service::http_client(&endpoint.chat_url).pool_max_idle_per_host(0);
        let client = client.timeout(endpoint.timeout).build()?;
        Ok(Some(Self { endpoint, client, refuses_temperature: AtomicBool::new(false) }))
    }

    pub fn name(&self) -> &str {
        &self.endpoint.model
    }

    /// Asks for a `T`. A wrong answer is shown back to the model once, since at temperature 0 the
    /// same question would only get it again.
    pub async fn ask<T: Structured>(&self, prompt: &Prompt<'_>) -> Result<T, ModelError> {
        let message = |role: &str, content: &str| json!({ "role": role, "content": content });
        let mut messages = vec![message("system", prompt.system), message("user", prompt.user)];
        let answer = self.complete::<T>(&messages, prompt).await?;
        let fault = match structured::parse(&answer) {
            Ok(parsed) => return Ok(parsed),
            Err(fault) => fault,
        };

        let correction =
            format!("That is not usable: {fault}. Send the corrected JSON object only.");
        messages.extend([message("assistant", &answer), message("user", &correction)]);
        structured::parse(&self.complete::<T>(&messages, prompt).await?)
            .map_err(|fault| ModelError::BadAnswer(structured::without_quotes(&fault)))
    }

    async fn complete<T: Structured>(
        &self,
        messages: &[Value],
        prompt: &Prompt<'_>,
    ) -> Result<String, ModelError> {
        let Endpoint { api, model, .. } = &self.endpoint;
        loop {
            let temperature = (!self.refuses_temperature.load(Ordering::Relaxed)).then_some(0.0);
            let metadata = (*api == Api::WorkflowAi).then_some(&prompt.metadata);
            let request = match api {
                Api::Ollama => ollama::request::<T>(model, messages),
                _ => openai::request::<T>(model, messages, temperature, metadata),
            };
            match self.post(&request).await? {
                Ok(reply) if *api == Api::Ollama => return ollama::content(&reply).map(Into::into),
                Ok(reply) => return openai::content(&reply).map(Into::into),
                Err(rejection) if temperature.is_some() && rejection.is_about_temperature() => {
                    self.refuses_temperature.store(true, Ordering::Relaxed);
                }
                Err(rejection) => {
                    let said = self.endpoint.without_key(rejection.message());
                    tracing::warn!(
                        said = format!("{said:.300}"),
                        "the model server refused a call"
                    );
                    return Err(rejection.classify());
                }
            }
        }
    }

    async fn post(&self, body: &Value) -> Result<Result<Value, Rejection>, ModelError> {
        let mut request = self.client.post(self.endpoint.chat_url.clone()).json(body);
        if let Some(authorization) = &self.endpoint.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let response = request.send().await.map_err(|error| transport_error(&error))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body =
            service::read_body(response, MAX_REPLY_BYTES).await.map_err(|error| match error {
                BodyError::TooLong(_) => ModelError::BadAnswer(error.to_string()),
                BodyError::Broken(error) => transport_error(&error),
            })?;

        let reply = serde_json::from_slice(&body).unwrap_or(Value::Null);
        match Rejection::find(status, &headers, &reply) {
            Some(rejection) => Ok(Err(rejection)),
            None if reply.is_object() => Ok(Ok(reply)),
            None => Err(ModelError::BadAnswer("the server's reply was not JSON".into())),
        }
    }
}

fn transport_error(error: &reqwest::Error) -> ModelError {
    tracing::warn!("a model call failed: {}", service::root_cause(error));
    if error.is_timeout() && !error.is_connect() {
        ModelError::TimedOut
    } else {
        ModelError::Unreachable
    }
}
