//! `countersign doctor`.

use std::process::ExitCode;

use anyhow::Context;
use countersign_gateway::{Finding, Installation, InstallationFlags};
use server_kit::Setup;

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
        let servers =
            servers::set_up(&installation, &installation.namespaces().unwrap_or_default(), "")
                .await;
        let mut findings = installation.examine(&servers::tools_of(&servers)).await;
        for (blueprint, setup) in servers {
            let name = blueprint.name;
            match setup {
                Err(error) => findings.push(Finding::of(Err(error))),
                Ok(Setup::Off(advice)) => {
                    findings.push(Finding::Fine(format!("{name}: off; {advice}")));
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
                Finding::Fine(text) => ("ok", text),
                Finding::Doubtful(text) => ("warn", text),
                Finding::Broken(text) => ("FAIL", text),
            };
            output::print(format!("{mark:4}  {}", output::inert(text)))?;
        }
        Ok(output::exit_code(!findings.iter().any(|finding| matches!(finding, Finding::Broken(_)))))
    }
}
