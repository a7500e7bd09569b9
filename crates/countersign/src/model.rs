//! `countersign model`.

use std::process::ExitCode;

use anyhow::Context;
use countersign_gateway::{Installation, InstallationFlags};
use embedding::{DEFAULT_MODEL, ModelFolder};

use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Model {
    /// Download an embedding model, with which the built-in servers match by meaning
    Pull {
        /// A Sentence Transformers model at huggingface.co, or a folder that has one
        #[arg(default_value = DEFAULT_MODEL)]
        name: String,
        #[command(flatten)]
        installation: InstallationFlags,
    },
}

impl Model {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Pull { name, installation } = self;
        let installation = Installation::locate(&installation)?;
        let settings = installation.settings();
        let folder = ModelFolder::locate(settings, installation.location()).context(
            "there is no data directory; set `COUNTERSIGN_MODEL_DIR` to a folder for the model",
        )?;
        output::print(format!("Getting {name} ..."))?;
        embedding::pull(name.trim(), &folder, settings).await?;
        let next = match settings.text("LLM_EMBEDDING_MODEL") {
            Some(_) => "It is not used while `LLM_EMBEDDING_MODEL` is set.",
            None => {
                "Restart Countersign to use it. Stored intents are then embedded by themselves."
            }
        };
        output::print(format!("The model is in `{}`. {next}", folder.0.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
