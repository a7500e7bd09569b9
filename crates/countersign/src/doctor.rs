//! `countersign doctor`.

use std::process::ExitCode;

use anyhow::Context;
use countersign_gateway::{Finding, Installation, InstallationFlags, diagnose};
use server_kit::Setup;
use store::{Location, backup::Checked};

use crate::{output, servers};

#[derive(clap::Args)]
pub(crate) struct Doctor {
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Doctor {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        // A stdio server's stderr, or a model server's refusal, is often the real explanation.
        service::LogFormat::Text.install();
        let installation = Installation::locate(&self.installation)?;
        let data = check_data(installation.location()).await;
        // A broken configuration is reported below, and the servers are still checked.
        let taken = servers::taken(&installation).unwrap_or_default();
        let servers = servers::set_up(&installation, &taken, "").await;
        let mut findings =
            diagnose(&installation, &servers::names(), &servers::tools_of(&servers)).await;
        findings.extend(data);
        for (blueprint, setup) in servers {
            let name = blueprint.name;
            match setup {
                Err(error) => findings.push(Finding::of(Err(error))),
                Ok(Setup::Off(advice)) => {
                    findings.push(Finding::Passed(format!("{name}: off; {advice}")));
                }
                Ok(Setup::On(server)) => {
                    findings.extend(server.run_checks().await.into_iter().map(|check| {
                        Finding::of(check.map(|found| format!("{name}: {found}")).context(name))
                    }));
                }
            }
        }

        for finding in &findings {
            let (mark, text) = match finding {
                Finding::Passed(text) => ("ok", text),
                Finding::Warning(text) => ("warn", text),
                Finding::Failed(text) => ("FAIL", text),
            };
            // Indented, so that a server's own lines cannot pass for findings.
            let text = output::escape_lines(text).replace('\n', "\n        ");
            output::print(format!("{mark:4}  {text}"))?;
        }
        Ok(output::exit_code(!findings.iter().any(|finding| matches!(finding, Finding::Failed(_)))))
    }
}

/// Checks the data of every part that has run here, even one that is off now.
async fn check_data(location: &Location) -> Vec<Finding> {
    let mut findings = Vec::new();
    for part in servers::parts() {
        let name = format!("data of {}", part.name);
        let found = match store::backup::check(location, part).await {
            Ok(Checked::NeverRun) => continue,
            Ok(Checked::Intact { rows }) => Ok(format!("{name}: all {rows} rows can be read")),
            Ok(Checked::Forbidden) => Ok(format!("{name}: not checked, as another role owns it")),
            Err(error) => Err(error.context(name)),
        };
        findings.push(Finding::of(found));
    }
    findings
}
