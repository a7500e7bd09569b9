//! `countersign login-link`.

use std::{process::ExitCode, time::Duration};

use anyhow::ensure;
use countersign_gateway::{Installation, InstallationFlags};
use identity::LOCAL_REALM;
use store::Owner;

use crate::flags::{ProfileFlags, lifetime};

#[derive(clap::Args)]
pub(crate) struct LoginLink {
    #[command(flatten)]
    person: ProfileFlags,
    /// How long the link can wait to be opened
    #[arg(long, env = "COUNTERSIGN_LINK_TTL", default_value = "15m", value_parser = lifetime)]
    ttl: Duration,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl LoginLink {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let installation = Installation::locate(&self.installation)?;
        let (stores, person) = (installation.stores().await?, self.person.profile(LOCAL_REALM));
        ensure!(
            !stores.auth.blocks.is_blocked(&Owner::of(&person)).await?,
            "`{}` is blocked; `person unblock` lets them in again",
            person.subject
        );
        let public_url = installation.public_url(&stores).await?;
        crate::output::print(
            stores.auth.login_links.create(&public_url, &person, self.ttl).await?,
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
