//! `countersign token`.

use std::{process::ExitCode, time::Duration};

use countersign_gateway::{Installation, InstallationFlags};
use identity::LOCAL_REALM;

use crate::flags::{ProfileFlags, lifetime};

#[derive(clap::Args)]
pub(crate) struct Token {
    #[command(flatten)]
    person: ProfileFlags,
    /// How long it lasts, such as 90s, 15m, 12h or 30d
    #[arg(long, env = "COUNTERSIGN_TTL", default_value = "1h", value_parser = lifetime)]
    ttl: Duration,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Token {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let stores = Installation::locate(&self.installation)?.stores().await?;
        let person = self.person.profile(LOCAL_REALM);
        crate::output::print(stores.auth.printed_tokens.issue("token", &person, self.ttl).await?)?;
        Ok(ExitCode::SUCCESS)
    }
}
