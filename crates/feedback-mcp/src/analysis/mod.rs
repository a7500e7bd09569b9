//! Analysing feedback, with a model or with the built-in word lists.

mod built_in;
mod job;
mod model;
mod sentiment;

pub(crate) use job::AnalysisJob;
use llm::{Model, ModelError};
use service::Settings;

use crate::item::{Analysis, Kind};

pub(crate) enum Analyser {
    BuiltIn,
    Model(Box<Model>),
}

/// What an analyser is given.
#[derive(Debug, Default)]
struct AnalysisInput {
    feedback: String,
    context: Option<String>,
    tool_name: Option<String>,
    kind: Option<Kind>,
    task_completed: Option<bool>,
    organization: Option<String>,
    user_email: Option<String>,
    user_agent: Option<String>,
}

impl Analyser {
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Self> {
        let model = Model::from_settings(settings, "FEEDBACK_LLM_MODEL")?;
        Ok(model.map_or(Self::BuiltIn, |model| Self::Model(model.into())))
    }

    /// What is stored with each analysis.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::BuiltIn => "built-in",
            Self::Model(model) => model.name(),
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::BuiltIn => "built-in analyser; for a model, set LLM_MODEL with LLM_BASE_URL or \
                OLLAMA_HOST"
                .to_owned(),
            Self::Model(model) => format!("analysed by {}", model.name()),
        }
    }

    /// Analyses a sample, which tries the model's address, key, name and output together.
    pub(crate) async fn check(&self) -> anyhow::Result<String> {
        let sample =
            AnalysisInput { feedback: "The search timed out.".into(), ..AnalysisInput::default() };
        match self.analyse(&sample).await {
            Ok(_) => Ok(format!("`{}` analysed a sample", self.name())),
            Err(error) => anyhow::bail!(
                "`{}`: {error} Check `LLM_MODEL`, and `LLM_BASE_URL` or `OLLAMA_HOST`.",
                self.name()
            ),
        }
    }

    async fn analyse(&self, input: &AnalysisInput) -> Result<Analysis, ModelError> {
        match self {
            Self::BuiltIn => Ok(built_in::analyse(input)),
            Self::Model(model) => model::analyse(model, input).await,
        }
    }
}

/// The id under which WorkflowAI files the analyses.
pub(crate) const AGENT_ID: &str = "mcp-feedback-processing-agent";

/// `text` on one line, cut to `limit` characters with an ellipsis.
fn one_line(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit { line } else { format!("{line:.0$}…", limit - 1) }
}
