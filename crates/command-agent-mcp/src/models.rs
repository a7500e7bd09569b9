//! Which models people can choose, and how each proposes commands.

use std::time::Duration;

use anyhow::{anyhow, bail};
use llm::{Chat, Message, ModelError, ModelServer};
use serde_json::json;
use service::Settings;

use crate::config::Config;

const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest reply to the chat that `doctor` sends.
const CHECK_TOKENS: usize = 64;

/// The model server, and the models on it that people may use.
pub(crate) struct Models {
    pub(crate) server: ModelServer,
    default_model: Option<String>,
    /// The models that people may choose. Empty allows all that the server has.
    allowed: Vec<String>,
    /// Whether native tool calling is switched off for every model.
    prefers_text: bool,
}

impl Models {
    /// Reads the settings. Returns `None` if they name no model server.
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let Some(server) = ModelServer::from_settings(settings)? else { return Ok(None) };
        let default_model =
            settings.text("AGENT_LLM_MODEL").or(settings.text("LLM_MODEL")).map(str::to_owned);
        let listed = settings
            .text("AGENT_MODELS")
            .unwrap_or_default()
            .split([',', ' '])
            .filter(|name| !name.is_empty());
        let mut allowed: Vec<_> = listed.map(str::to_owned).collect();
        // A server that needs a key probably charges, and more for some models than for others.
        if !allowed.is_empty() || server.has_key() {
            allowed.retain(|name| Some(name) != default_model.as_ref());
            allowed.splice(..0, default_model.clone());
        }
        let prefers_text = match settings.text("AGENT_TOOL_CALLS").unwrap_or("auto") {
            "auto" => false,
            "text" => true,
            _ => bail!("`AGENT_TOOL_CALLS` must be `auto` or `text`"),
        };
        Ok(Some(Self { server, default_model, allowed, prefers_text }))
    }

    /// Returns the line that the operator sees at start-up.
    pub(crate) fn describe(&self) -> String {
        format!("chat with {}", self.default_model.as_deref().unwrap_or("any installed model"))
    }

    /// Lists the models that people may choose, the default first. The error says what to fix.
    pub(crate) async fn available(&self) -> Result<Vec<String>, String> {
        if !self.allowed.is_empty() {
            return Ok(self.allowed.clone());
        }
        let mut installed = match (self.installed().await, &self.default_model) {
            (Ok(installed), _) => installed,
            // Not every server lists its models.
            (Err(ModelError::NotFound), Some(_)) => Vec::new(),
            (Err(error), _) => return Err(self.explain(&error, "")),
        };
        installed.retain(|name| {
            self.default_model.as_ref().is_none_or(|default| !is_same(name, default))
        });
        installed.splice(..0, self.default_model.clone());
        if installed.is_empty() {
            return Err("The model server has no model that can chat. With Ollama, install one that can call tools: `ollama pull qwen3`.".into());
        }
        Ok(installed)
    }

    /// Returns the model that `wanted` names, or the default for `None`. The error says which
    /// models are available.
    pub(crate) async fn choose(&self, wanted: Option<&str>) -> Result<String, String> {
        if let Some(default) = self
            .default_model
            .as_ref()
            .filter(|default| wanted.is_none_or(|wanted| is_same(wanted, default)))
        {
            return Ok(default.clone());
        }
        let available = self.available().await?;
        let found = available
            .iter()
            .find(|name| wanted.is_none_or(|wanted| is_same(wanted, name)))
            .cloned();
        found.ok_or_else(|| {
            format!(
                "The model `{:.100}` is not on offer. Choose one of: {:.500}.",
                wanted.unwrap_or_default(),
                available.join(", ")
            )
        })
    }

    /// Checks whether to offer `model` native tool calling.
    pub(crate) fn has_native_tools(&self, model: &str) -> bool {
        !self.prefers_text && self.server.takes_tools(model)
    }

    /// Describes an error for the person, with the fix where it is known.
    pub(crate) fn explain(&self, error: &ModelError, model: &str) -> String {
        match (error, self.server.is_ollama()) {
            (ModelError::Unreachable, true) => "Ollama is not answering. Start it with `ollama serve`, or correct `OLLAMA_HOST`.".into(),
            (ModelError::Unreachable, false) => "The model server is not answering. Start it, or correct `LLM_BASE_URL`.".into(),
            (ModelError::NotFound, true) if !model.is_empty() => format!("Ollama does not have that model. Install it with `ollama pull {model}`, or choose another."),
            (ModelError::TooLong, _) => "This does not fit the model's context. Send less at once, or have the operator correct `AGENT_CONTEXT_TOKENS`.".into(),
            _ => error.to_string(),
        }
    }

    /// Sends the default model one chat with a tool, for `countersign doctor`.
    pub(crate) async fn check(&self, config: &Config) -> anyhow::Result<String> {
        let model = &self.choose(None).await.map_err(|advice| anyhow!(advice))?;
        let parameters =
            json!({ "type": "object", "properties": { "city": { "type": "string" } } });
        let tool = json!({ "name": "get_time", "description": "Get the time in a city.", "parameters": parameters });
        loop {
            let is_native = self.has_native_tools(model);
            let chat = Chat {
                model,
                messages: &[Message::User("What time is it in Oslo?".into())],
                tools: if is_native { std::slice::from_ref(&tool) } else { &[] },
                schema: None,
                temperature: 0.0,
                context_tokens: config.context_tokens,
                reply_tokens: CHECK_TOKENS,
            };
            let reading = async {
                let mut reply = self.server.chat(&chat).await?;
                while reply.advance().await? {}
                Ok(())
            };
            match reading.await {
                Err(ModelError::NoTools) if is_native => {}
                // The chat repairs such a call.
                Ok(()) | Err(ModelError::BadToolCall) => {
                    let way = if is_native { "takes tools" } else { "proposes commands in text" };
                    return Ok(format!("{model}, the usual model, answers and {way}"));
                }
                Err(error) => bail!("{model}: {}", self.explain(&error, model)),
            }
        }
    }

    async fn installed(&self) -> Result<Vec<String>, ModelError> {
        tokio::time::timeout(LIST_TIMEOUT, self.server.chat_models())
            .await
            .unwrap_or(Err(ModelError::Unreachable))
    }
}

/// Compares two model names. Ollama's tag `:latest` is optional.
fn is_same(one: &str, other: &str) -> bool {
    one.trim_end_matches(":latest") == other.trim_end_matches(":latest")
}
