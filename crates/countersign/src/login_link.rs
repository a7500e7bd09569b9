//! `countersign login-link`.

use std::{process::ExitCode, time::Duration};

use anyhow::ensure;
use countersign_gateway::{Installation, InstallationFlags};
use identity::LOCAL_REALM;

use crate::token::{PersonFlags, lifetime};

#[derive(clap::Args)]
pub(crate) struct LoginLink {
    #[command(flatten)]
    person: PersonFlags,
    /// How long the link can wait to be opened
    #[arg(long, env = "COUNTERSIGN_LINK_TTL", default_value = "15m", value_parser = lifetime)]
    ttl: Duration,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl LoginLink {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let installation = Installation::locate(&self.installation)?;
        let (people, person) = (installation.people().await?, self.person.profile(LOCAL_REALM));
        ensure!(
            !people.is_blocked(LOCAL_REALM, &person.subject).await?,
            "`{}` is blocked; `person unblock` lets them in again",
            person.subject
        );
        let public_url = installation.public_url(&people).await?;
        crate::output::print(people.login_link(&public_url, &person, self.ttl).await?)?;
        Ok(ExitCode::SUCCESS)
    }
}
