//! `countersign explain`.

use std::process::ExitCode;

use countersign_gateway::{Access, Explanation, Installation, InstallationFlags};
use identity::{Caller, LOCAL_REALM};

use crate::{client, flags::ProfileFlags, output, servers};

#[derive(clap::Args)]
pub(crate) struct Explain {
    /// The tool's name at /mcp, with its namespace
    tool: String,
    /// Its arguments, as a JSON object; `-` reads them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    #[command(flatten)]
    person: ProfileFlags,
    /// Their provider's issuer URL, if they have one
    #[arg(long, env = "COUNTERSIGN_REALM", default_value = LOCAL_REALM)]
    realm: String,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Explain {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let arguments = wire::raw(&client::read_arguments(self.arguments)?);
        let installation = Installation::locate(&self.installation)?;
        let mut servers = servers::set_up(&installation, &servers::taken(&installation)?, "").await;
        let built_in = servers::tools_of(&servers);
        servers.drain(..).try_for_each(|(_, setup)| setup.map(drop))?;

        let caller = Caller::assumed(self.person.profile(&self.realm));
        let Explanation { access, reason } =
            installation.explain(&built_in, &caller, &self.tool, Some(&arguments)).await?;
        output::print(format!("{access}: {}", output::escape(&reason)))?;
        Ok(output::exit_code(access == Access::Allowed))
    }
}
