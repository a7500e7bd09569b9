//! Starting and stopping a stdio server's process.

use std::{io::Read, path::Path, process::Stdio, time::Duration};

use anyhow::Context;
use tokio::process::{Child, Command};

use crate::config::CommandTarget;

const GRACE: Duration = Duration::from_secs(2);

/// Starts the command in `directory`, with only the environment that its table names.
pub(super) fn spawn(target: &CommandTarget, directory: &Path) -> anyhow::Result<Child> {
    let search_path = target.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    let find = |name: &str| {
        which::which_in(name, search_path.as_ref(), directory).ok().with_context(|| {
            format!("`{name}` is not an executable on `PATH`; install it, or give its full path")
        })
    };
    let program = find(&target.program)?;
    // `#!/usr/bin/env node` searches the child's `PATH`, which it does not have.
    let mut command = match interpreter_of(&program) {
        Some(interpreter) => {
            let mut command = Command::new(find(&interpreter)?);
            command.arg(&program);
            command
        }
        None => Command::new(&program),
    };
    // In a group of its own, Ctrl-C reaches only the gateway, which still has calls to finish.
    #[cfg(unix)]
    command.process_group(0);
    command
        .args(&target.arguments)
        .env_clear()
        .envs(&target.env)
        .current_dir(directory)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot start `{}`", program.display()))
}

fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(128).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let name = start.lines().next()?.strip_prefix("#!/usr/bin/env ")?.trim();
    (!name.contains(' ')).then(|| name.to_owned())
}

/// Gives a process whose stdin has closed a moment to end by itself, and then ends its whole group:
/// behind a launcher such as `npx`, the server is a grandchild.
pub(super) async fn stop(mut child: Child) -> String {
    #[cfg(unix)]
    let group = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
    let status = tokio::time::timeout(GRACE, child.wait()).await;
    #[cfg(unix)]
    if let Some(group) = group {
        use rustix::process::{Signal, kill_process_group};
        if kill_process_group(group, Signal::TERM).is_ok() {
            tokio::time::sleep(GRACE / 2).await;
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
    let _ = child.kill().await;
    status.ok().and_then(Result::ok).map_or("killed".to_owned(), |status| status.to_string())
}
