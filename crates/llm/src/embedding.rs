//! Turning text into vectors.

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use service::Settings;

use crate::{ModelError, ModelServer, endpoint::Route};

/// An embedding model on a model server.
#[derive(Debug)]
pub struct Embedder {
    server: ModelServer,
    name: String,
}

impl Embedder {
    /// Returns the model that `LLM_EMBEDDING_MODEL` names, if any.
    pub fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let Some(name) = settings.text("LLM_EMBEDDING_MODEL") else { return Ok(None) };
        let server = ModelServer::from_settings(settings)?.context(
            "`LLM_EMBEDDING_MODEL` is set but no server is; set `LLM_BASE_URL` or `OLLAMA_HOST`",
        )?;
        Ok(Some(Self { server, name: name.to_owned() }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the embedding of `text`. A vector that is all zeros or not finite is an error.
    pub async fn embed(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        let reply = self
            .server
            .post(Route::Embeddings, &json!({ "model": self.name, "input": [text] }))
            .await?;
        let vector = reply.pointer(if self.server.is_ollama() {
            "/embeddings/0"
        } else {
            "/data/0/embedding"
        });
        let vector = vector.and_then(|vector| Vec::<f32>::deserialize(vector).ok());
        vector
            .filter(|vector| {
                vector.iter().all(|part| part.is_finite())
                    && vector.iter().any(|part| part.is_normal())
            })
            .ok_or(ModelError::BadAnswer("it holds no embedding".into()))
    }
}
