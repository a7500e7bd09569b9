//! `countersign init`.

use std::{
    fs::OpenOptions,
    io::{ErrorKind, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::anyhow;
use countersign_gateway::{CONFIG_FILE, TEMPLATE};

#[derive(clap::Args)]
pub(crate) struct Init {
    /// Where to write it
    #[arg(long, env = "COUNTERSIGN_CONFIG", value_name = "FILE", default_value = CONFIG_FILE)]
    config: PathBuf,
    /// Accepted as by the other commands; nothing is stored yet
    #[arg(long, env = "COUNTERSIGN_DATA_DIR", value_name = "DIR", hide = true)]
    data_dir: Option<PathBuf>,
}

impl Init {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let path = self.config.display();
        let mut options = OpenOptions::new();
        // People will put keys in it.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&self.config);
        file.and_then(|mut file| file.write_all(TEMPLATE.as_bytes())).map_err(
            |error| match error.kind() {
                ErrorKind::AlreadyExists => {
                    anyhow!("`{path}` already exists; edit it, or move it away first")
                }
                _ => anyhow!("cannot write `{path}`: {error}"),
            },
        )?;
        crate::output::print(format!("Wrote `{path}`. Everything in it is optional."))?;
        Ok(ExitCode::SUCCESS)
    }
}
