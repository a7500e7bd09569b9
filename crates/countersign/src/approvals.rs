//! `countersign approvals`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use countersign_gateway::{Installation, InstallationFlags, verify_receipt};
use serde_json::Value;

use crate::output::{self, escape};

#[derive(clap::Subcommand)]
pub(crate) enum Approvals {
    /// Show the latest approvals, oldest first
    List {
        /// Only those that have not ended
        #[arg(long, env = "COUNTERSIGN_OPEN")]
        open: bool,
        /// How many to show
        #[arg(long, env = "COUNTERSIGN_LIMIT", default_value_t = 100)]
        limit: u32,
        /// Print each as a line of JSON
        #[arg(long, env = "COUNTERSIGN_JSON")]
        json: bool,
        #[command(flatten)]
        installation: InstallationFlags,
    },
    /// Print the signed receipt of an approval that has ended
    Receipt {
        /// The approval's id, or its link
        id: String,
        #[command(flatten)]
        installation: InstallationFlags,
    },
    /// Check a receipt's signature, and print what it says
    Verify {
        file: PathBuf,
        /// A file with the gateway's keys. With it, no installation is needed
        #[arg(long, env = "COUNTERSIGN_JWKS", value_name = "FILE")]
        jwks: Option<PathBuf>,
        #[command(flatten)]
        installation: InstallationFlags,
    },
}

impl Approvals {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::List { open, limit, json, installation } => {
                let stores = Installation::locate(&installation)?.stores().await?;
                for facts in stores.latest_approvals(open, limit).await? {
                    output::print(if json { facts.to_string() } else { escape(&line(&facts)) })?;
                }
            }
            Self::Receipt { id, installation } => {
                let stores = Installation::locate(&installation)?.stores().await?;
                output::print(
                    stores.receipt(id.trim().rsplit('/').next().unwrap_or_default()).await?,
                )?;
            }
            Self::Verify { file, jwks, installation } => {
                output::print(format!(
                    "{:#}",
                    verify(&file, jwks.as_deref(), &installation).await?
                ))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn line(facts: &Value) -> String {
    let columns = ["/id", "/created_at", "/state", "/caller/subject", "/tool", "/summary"];
    let texts = columns.iter().filter_map(|pointer| facts.pointer(pointer)?.as_str());
    texts.collect::<Vec<_>>().join("  ")
}

async fn verify(
    file: &Path,
    jwks: Option<&Path>,
    installation: &InstallationFlags,
) -> anyhow::Result<Value> {
    let receipt = service::read_text(file)?;
    let keys = match jwks {
        Some(path) => service::read_text(path)?,
        None => Installation::locate(installation)?.stores().await?.receipt_keys().await?,
    };
    verify_receipt(&receipt, &keys).with_context(|| format!("`{}` does not verify", file.display()))
}
