//! The embedding model that the operator has set up.

use llm::ModelError;
use service::Settings;
use store::Location;

use crate::{LocalModel, ModelFolder};

/// Turns text into vectors.
pub enum Embedder {
    Server(Box<llm::Embedder>),
    Local(LocalModel),
}

/// Why a text has no embedding.
#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error(transparent)]
    Server(#[from] ModelError),
    /// Another try would fail in the same way.
    #[error("{0:#}")]
    Local(anyhow::Error),
}

impl Embedder {
    /// Returns the configured server's model, or else the one that has been pulled, if there is one.
    pub fn choose(settings: &Settings, location: &Location) -> anyhow::Result<Option<Self>> {
        if let Some(server) = llm::Embedder::from_settings(settings)? {
            return Ok(Some(Self::Server(server.into())));
        }
        match ModelFolder::locate(settings, location) {
            Some(folder) if !folder.is_empty() => Ok(Some(Self::Local(LocalModel::open(folder)?))),
            _ => Ok(None),
        }
    }

    /// The model's name, for people.
    pub fn name(&self) -> &str {
        match self {
            Self::Server(server) => server.name(),
            Self::Local(model) => &model.name,
        }
    }

    /// What is stored with a vector. Only vectors with the same id can be compared.
    pub fn id(&self) -> &str {
        match self {
            Self::Server(server) => server.name(),
            Self::Local(model) => &model.id,
        }
    }

    /// Returns the embedding of `text`, which is finite and not all zeros.
    pub async fn embed(&self, text: &str) -> Result<Vec<f32>, EmbedError> {
        match self {
            Self::Server(server) => Ok(server.embed(text).await?),
            Self::Local(model) => model.embed(text).await.map_err(EmbedError::Local),
        }
    }

    /// Loads a local model, so that the first text need not wait for that.
    pub async fn warm_up(&self) {
        if let Self::Local(model) = self
            && let Err(error) = model.embed("").await
        {
            tracing::error!("{error:#}");
        }
    }
}
