//! `countersign keys`.

use std::process::ExitCode;

use countersign_gateway::{Installation, InstallationFlags, Revoke, Rotation};

use crate::output;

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
    /// Encrypt people's tokens for upstreams with a new secret key
    RotateSecret(InstallationFlags),
}

impl Keys {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let (Action::List(installation)
        | Action::Rotate(installation)
        | Action::RotateSecret(installation)
        | Action::Revoke { installation, .. }) = &self.action;
        let installation = Installation::locate(installation)?;
        let keys = installation.keys().await?;
        match self.action {
            Action::RotateSecret(_) => return rotate_secret(&installation).await,
            Action::List(_) => {}
            Action::Rotate(_) => keys.rotate().await?,
            Action::Revoke { kid: Some(kid), .. } => keys.revoke(&Revoke::Kid(kid)).await?,
            Action::Revoke { all: true, .. } => keys.revoke(&Revoke::All).await?,
            Action::Revoke { .. } => keys.revoke(&Revoke::AllButNewest).await?,
        }
        for key in keys.list().await? {
            output::print(format!("{}  {:.0}  {}", key.kid(), key.created_at, key.state))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn rotate_secret(installation: &Installation) -> anyhow::Result<ExitCode> {
    let Rotation { made_key, rows } = installation.rotate_secret_key().await?;
    let count = rows.current;
    output::print(if made_key {
        format!("Made a new key in `secret.key`, and encrypted {count} stored token(s) with it.")
    } else {
        format!(
            "The first key in `COUNTERSIGN_SECRET_KEY` now opens {count} stored token(s), and the others are no longer needed."
        )
    })?;
    if rows.lost > 0 {
        output::print_stderr(format!(
            "warning: no key opens {} more. Run this with the key that the gateway has, or have people connect again.",
            rows.lost
        ));
    }
    Ok(ExitCode::SUCCESS)
}
