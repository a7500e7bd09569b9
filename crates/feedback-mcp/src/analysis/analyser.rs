//! The choice between a model and the built-in word lists.

use llm::{Model, ModelError};
use service::Settings;

use super::{built_in, input::AnalysisInput, model};
use crate::item::Analysis;

/// What analyses feedback: the built-in word lists, or a language model.
pub(crate) enum Analyser {
    BuiltIn,
    Model(Box<Model>),
}

impl Analyser {
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Self> {
        let model = Model::from_settings(settings, "FEEDBACK_LLM_MODEL")?;
        Ok(model.map_or(Self::BuiltIn, |model| Self::Model(model.into())))
    }

    /// Returns the name that is stored with each analysis.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::BuiltIn => "built-in",
            Self::Model(model) => model.name(),
        }
    }

    /// Describes the analyser in one line, for the operator.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::BuiltIn => "built-in analyser; for a model, set LLM_MODEL with LLM_BASE_URL or \
                OLLAMA_HOST"
                .to_owned(),
            Self::Model(model) => format!("analysed by {}", model.name()),
        }
    }

    /// Analyses a sample, which tests the model's address, key, name and output together.
    pub(crate) async fn check(&self) -> anyhow::Result<String> {
        let sample =
            AnalysisInput { feedback: "The search timed out.".into(), ..AnalysisInput::default() };
        match self.analyse(sample).await {
            Ok(_) => Ok(format!("`{}` analysed a sample", self.name())),
            Err(error) => anyhow::bail!(
                "`{}`: {error} Check `LLM_MODEL`, and `LLM_BASE_URL` or `OLLAMA_HOST`.",
                self.name()
            ),
        }
    }

    pub(super) async fn analyse(&self, input: AnalysisInput) -> Result<Analysis, ModelError> {
        match self {
            Self::BuiltIn => Ok(built_in::analyse(&input)),
            Self::Model(model) => model::analyse(model, input).await,
        }
    }
}
