//! The models that the operator has configured.

use llm::{Embedder, Model, ModelError};
use service::Settings;
use store::jobs::Failure;

use super::prompts::MAX_SUMMARY_CHARS;

/// The chat model and the embedding model. The backend works without either.
pub(super) struct Models {
    pub(super) chat: Option<Model>,
    pub(super) embedder: Option<Embedder>,
}

impl Models {
    pub(super) fn from_settings(settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            chat: Model::from_settings(settings, "INTENT_LLM_MODEL")?,
            embedder: Embedder::from_settings(settings)?,
        })
    }

    /// Returns the model that should summarise `payload`, if it is long enough to need one.
    pub(super) fn summariser_for(&self, payload: &str) -> Option<&Model> {
        self.chat.as_ref().filter(|_| payload.chars().count() >= MAX_SUMMARY_CHARS)
    }

    /// Returns true if `payload` can be given a summary or an embedding.
    pub(super) fn can_enrich(&self, payload: &str) -> bool {
        self.embedder.is_some() || self.summariser_for(payload).is_some()
    }
}

/// Classifies a model's error as a transient or permanent failure of a job.
pub(super) fn job_failure(error: &ModelError) -> Failure {
    match (error.retry_after(), error) {
        // The same question gets the same answer, and each try may take minutes.
        (None, _) | (_, ModelError::BadAnswer(_) | ModelError::CutOff | ModelError::TimedOut) => {
            Failure::Permanent { reason: error.to_string() }
        }
        (Some(not_before), _) => Failure::Transient { reason: error.to_string(), not_before },
    }
}
