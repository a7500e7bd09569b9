//! Starting and stopping a stdio server's process.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, ensure};
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

#[cfg(unix)]
use super::watchdog::Watchdog;
use crate::config::CommandTarget;

const GRACE: Duration = Duration::from_secs(2);

/// The variables that a process inherits. The official SDKs pass on the same ones.
#[cfg(unix)]
const INHERITED: &[&str] = &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// A server's process, with its descendants: behind a launcher such as `npx`, the server is a
/// grandchild.
pub(super) struct Process {
    child: Child,
    #[cfg(unix)]
    group: Pid,
    #[cfg(unix)]
    watchdog: Option<Watchdog>,
}

pub(super) struct Pipes {
    pub(super) stdin: ChildStdin,
    pub(super) stdout: ChildStdout,
    pub(super) stderr: ChildStderr,
}

impl Process {
    /// Starts the command. `directory` is where its relative paths start from.
    pub(super) fn spawn(target: &CommandTarget, directory: &Path) -> anyhow::Result<(Self, Pipes)> {
        let directory = target.cwd.as_ref().map_or(directory.into(), |cwd| directory.join(cwd));
        ensure!(directory.is_dir(), "`{}` is not a directory; check `cwd`", directory.display());
        let env = environment(target);
        let program = find(&target.program, env.get("PATH"), &directory)?;
        let mut command = Command::new(&program);
        // In a group of its own, Ctrl-C reaches only the gateway, which still has calls to finish.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command
            .args(&target.arguments)
            .env_clear()
            .envs(env)
            .current_dir(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start `{}`", program.display()))?;

        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the process has no pipes")?;
        #[cfg(unix)]
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        #[cfg(unix)]
        let group = group.context("the process has no id")?;
        let process = Self {
            child,
            #[cfg(unix)]
            group,
            #[cfg(unix)]
            watchdog: Watchdog::start(group)
                .inspect_err(|error| tracing::warn!(%error, "cannot start `/bin/sh` as a watchdog"))
                .ok(),
        };
        Ok((process, Pipes { stdin, stdout, stderr }))
    }

    /// Gives a process whose stdin has closed a moment to end by itself, and then ends its whole
    /// group. Returns how it ended.
    pub(super) async fn stop(mut self) -> String {
        let status = tokio::time::timeout(GRACE, self.child.wait()).await;
        #[cfg(unix)]
        {
            if kill_process_group(self.group, Signal::TERM).is_ok() {
                tokio::time::sleep(GRACE / 2).await;
                let _ = kill_process_group(self.group, Signal::KILL);
            }
            if let Some(watchdog) = self.watchdog {
                watchdog.dismiss().await;
            }
        }
        let _ = self.child.kill().await;
        match status.ok().and_then(Result::ok) {
            Some(status) => {
                status.code().map_or(status.to_string(), |code| format!("exit code {code}"))
            }
            None => "stopped by the gateway".to_owned(),
        }
    }
}

fn environment(target: &CommandTarget) -> BTreeMap<&str, OsString> {
    let inherited = INHERITED.iter().filter_map(|&name| Some((name, std::env::var_os(name)?)));
    inherited.chain(target.env.iter().map(|(name, value)| (&**name, value.into()))).collect()
}

fn find(
    program: &str,
    search_path: Option<&OsString>,
    directory: &Path,
) -> anyhow::Result<PathBuf> {
    // The error leaves out what follows a space, which may be a secret.
    which::which_in(program, search_path, directory).ok().with_context(|| {
        match program.split_once(' ') {
            Some((start, _)) => format!(
                "`{start} …` is not an executable; name only the program in `command`, and put its \
             arguments in `args`"
            ),
            None => format!(
                "`{program}` is not an executable on `PATH`; install it, or give its full path"
            ),
        }
    })
}
