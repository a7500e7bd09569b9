//! The start and end of a process: `.env`, logs and the exit code.

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use tokio::runtime::{Builder, Runtime};
use tracing_subscriber::EnvFilter;

use crate::env_file;

/// The allocator, chosen because a call makes many small allocations, and often frees them on
/// another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs a program's asynchronous `main` with `.env` loaded, and prints its error for a person.
pub fn run_main(main: impl Future<Output = anyhow::Result<ExitCode>>) -> ExitCode {
    // Every open call holds two sockets, and the usual soft limit is 1,024 files.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    // `.env` changes the environment, which is only sound before the runtime starts its threads.
    let outcome = env_file::load().and_then(|()| {
        let runtime = runtime()?;
        let outcome = runtime.block_on(main);
        // A read of stdin blocks its thread for good, and a plain drop would wait for it.
        runtime.shutdown_background();
        crate::trace::flush();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Builds the runtime. It has a single thread where there is only one core, as in a small
/// container.
fn runtime() -> std::io::Result<Runtime> {
    let has_one_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let mut builder =
        if has_one_core { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.enable_all().build()
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    /// Sends logs to stderr. `RUST_LOG` chooses what is logged.
    pub fn install(self) {
        // At lower levels rmcp and sqlx log every request, with users' text.
        let filter = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| EnvFilter::new("info,rmcp=off,sqlx=error"));
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .log_internal_errors(false);
        match self {
            Self::Text => logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).init(),
            Self::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        }
    }
}

/// The `--data-dir` flag.
#[derive(Clone, Debug, clap::Args)]
pub struct DataDir {
    /// Where the SQLite files live [default: `countersign` in the platform's data directory]
    #[arg(long, env = "COUNTERSIGN_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DataDir {
    /// Returns the directory. Returns `None` if none was given and the platform has none, as in a
    /// bare container.
    pub fn path(&self) -> Option<PathBuf> {
        let Some(given) = &self.data_dir else { return Self::platform_default() };
        // No shell expands a `~` in `.env`.
        given
            .strip_prefix("~")
            .map_or(Some(given.clone()), |rest| Some(dirs::home_dir()?.join(rest)))
    }

    pub fn platform_default() -> Option<PathBuf> {
        Some(dirs::data_local_dir()?.join("countersign"))
    }
}
