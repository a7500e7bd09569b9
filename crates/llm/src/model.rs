//! Asking a model for an answer of a given shape.

use serde_json::{Map, Value, json};
use service::Settings;

use crate::{
    ModelError, ModelServer, Structured, endpoint::Api, ollama, openai, server, structured,
};

const WORKFLOWAI_MODEL: &str = "gpt-4o-mini-latest";

/// A model that gives structured answers.
#[derive(Debug)]
pub struct Model {
    server: ModelServer,
    name: String,
}

/// A request for a structured answer.
#[derive(Debug, Default)]
pub struct Prompt<'a> {
    pub system: &'a str,
    /// Questions with their answers, sent as earlier turns. Small models follow these best.
    pub examples: &'a [(String, Value)],
    pub user: &'a str,
    /// Labels for the run. Only WorkflowAI gets them.
    pub metadata: Map<String, Value>,
}

impl Model {
    /// Returns the configured model, if any. `own_model` names the setting that overrides
    /// `LLM_MODEL`.
    pub fn from_settings(settings: &Settings, own_model: &str) -> anyhow::Result<Option<Self>> {
        let name = settings.text(own_model).or_else(|| settings.text("LLM_MODEL"));
        // Ollama's users have `OLLAMA_HOST` set for other reasons.
        if name.is_none()
            && settings.text("LLM_BASE_URL").or(settings.text("WORKFLOWAI_API_URL")).is_none()
        {
            return Ok(None);
        }
        let Some(server) = ModelServer::from_settings(settings)? else {
            anyhow::bail!(
                "a model is named but no server is; set `LLM_BASE_URL` or `OLLAMA_HOST`, or unset \
                 `LLM_MODEL` and `{own_model}`"
            );
        };
        let name = name.or((server.endpoint.api == Api::WorkflowAi).then_some(WORKFLOWAI_MODEL));
        Ok(name.map(|name| Self { server, name: name.to_owned() }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Asks for a `T`. A wrong answer is shown back to the model once, since at temperature 0 the
    /// same question would only get it again.
    pub async fn ask<T: Structured>(&self, prompt: &Prompt<'_>) -> Result<T, ModelError> {
        let message = |role: &str, content: &str| json!({ "role": role, "content": content });
        let mut messages = vec![message("system", prompt.system)];
        for (question, answer) in prompt.examples {
            messages.extend([message("user", question), message("assistant", &answer.to_string())]);
        }
        messages.push(message("user", prompt.user));
        let answer = self.complete::<T>(&messages, prompt).await?;
        let error = match structured::parse(&answer) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };

        let correction =
            format!("That is not usable: {error}. Send the corrected JSON object only.");
        messages.extend([message("assistant", &answer), message("user", &correction)]);
        structured::parse(&self.complete::<T>(&messages, prompt).await?)
            .map_err(|error| ModelError::BadAnswer(structured::without_quotes(&error)))
    }

    async fn complete<T: Structured>(
        &self,
        messages: &[Value],
        prompt: &Prompt<'_>,
    ) -> Result<String, ModelError> {
        let Self { server, name } = self;
        if !server.is_ollama() {
            let metadata = (server.endpoint.api == Api::WorkflowAi).then_some(&prompt.metadata);
            let reply = self.send(&openai::request::<T>(name, messages, metadata)).await?;
            return openai::content(&reply).map(Into::into);
        }
        let read =
            |request| async move { ollama::content(&self.send(&request).await?).map(String::from) };
        let text =
            server.with_thinking_if_empty(name, ollama::request::<T>(name, messages), read).await?;
        if text.is_empty() { Err(ModelError::BadAnswer("it was empty".into())) } else { Ok(text) }
    }

    async fn send(&self, request: &Map<String, Value>) -> Result<Value, ModelError> {
        let reading =
            async { server::read(self.server.complete(&self.name, request).await?).await };
        let reply = tokio::time::timeout(self.server.endpoint.timeout, reading)
            .await
            .map_err(|_| ModelError::TimedOut)??;
        reply.map_err(|rejection| self.server.log_rejection(&rejection))
    }
}

#[cfg(test)]
mod tests {
    use super::Model;

    fn name(pairs: &[(&str, &str)]) -> anyhow::Result<Option<String>> {
        Ok(Model::from_settings(&pairs.iter().copied().collect(), "OWN_MODEL")?
            .map(|model| model.name))
    }

    #[test]
    fn a_server_can_have_its_own_model() {
        let settings = [("OLLAMA_HOST", "box"), ("LLM_MODEL", "shared"), ("OWN_MODEL", "own")];
        assert_eq!(name(&settings).unwrap().unwrap(), "own");
    }

    #[test]
    fn a_server_needs_no_model_but_a_model_needs_a_server() {
        assert_eq!(name(&[("OLLAMA_HOST", "box")]).unwrap(), None);
        assert_eq!(name(&[("LLM_BASE_URL", "http://h/v1")]).unwrap(), None);
        assert!(
            name(&[("LLM_MODEL", "m")])
                .unwrap_err()
                .to_string()
                .contains("set `LLM_BASE_URL` or `OLLAMA_HOST`")
        );
    }
}
