//! `countersign init`.

use std::{
    fs::OpenOptions,
    io::{ErrorKind, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::anyhow;
use countersign_gateway::{CONFIG_FILE, TEMPLATE};

use crate::{
    ask_rule::{self, AskFlag},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Init {
    /// Where to write it
    #[arg(long, env = "COUNTERSIGN_CONFIG", value_name = "FILE", default_value = CONFIG_FILE)]
    config: PathBuf,
    #[command(flatten)]
    ask: AskFlag,
    /// Accepted as by the other commands; nothing is stored yet
    #[arg(long, env = "COUNTERSIGN_DATA_DIR", value_name = "DIR", hide = true)]
    data_dir: Option<PathBuf>,
}

impl Init {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let path = self.config.display();
        let mut text = TEMPLATE.to_owned();
        if !self.ask.no_ask {
            let comment =
                "## The writes of every server that you add wait for their caller's approval.";
            text = format!("{text}\n{comment}\n[[rules]]\n{}", ask_rule::for_added_servers());
        }
        let mut options = OpenOptions::new();
        // People will put keys in it.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&self.config);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            match error.kind() {
                ErrorKind::AlreadyExists => {
                    anyhow!("`{path}` already exists; edit it, or move it away first")
                }
                _ => anyhow!("cannot write `{path}`: {error}"),
            }
        })?;
        output::print(format!("Wrote `{path}`. Everything in it is optional."))?;
        if !self.ask.no_ask {
            output::print(
                "Its one active rule (writes) asks for approval of every write to a server that you add, unless it has a built-in server's name.",
            )?;
            output::print(ask_rule::ADVICE)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
