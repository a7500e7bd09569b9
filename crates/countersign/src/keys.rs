//! `countersign keys`.

use std::process::ExitCode;

use countersign_gateway::{Installation, InstallationFlags, Revoke};

#[derive(clap::Args)]
pub(crate) struct Keys {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each key and its state
    List(InstallationFlags),
    /// Publish a new key, which signs from ten seconds on; older tokens stay valid
    Rotate(InstallationFlags),
    /// Withdraw keys, and with them their tokens, within five seconds
    Revoke {
        /// The key's id [default: every key but the newest]
        #[arg(allow_hyphen_values = true)]
        kid: Option<String>,
        /// Every key; a new one takes over
        #[arg(long, env = "COUNTERSIGN_KEYS_REVOKE_ALL", conflicts_with = "kid")]
        all: bool,
        #[command(flatten)]
        installation: InstallationFlags,
    },
}

impl Keys {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let (Action::List(installation)
        | Action::Rotate(installation)
        | Action::Revoke { installation, .. }) = &self.action;
        let keys = Installation::locate(installation)?.keys().await?;
        match self.action {
            Action::List(_) => {}
            Action::Rotate(_) => keys.rotate().await?,
            Action::Revoke { kid: Some(kid), .. } => keys.revoke(&Revoke::Kid(kid)).await?,
            Action::Revoke { all: true, .. } => keys.revoke(&Revoke::All).await?,
            Action::Revoke { .. } => keys.revoke(&Revoke::AllButNewest).await?,
        }
        for key in keys.list().await? {
            crate::output::print(format!("{}  {:.0}  {}", key.kid(), key.created_at, key.state))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
