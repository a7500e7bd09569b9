//! Ending a server's processes if the gateway is killed.
//!
//! A killed gateway can do nothing itself, but its pipes close. So a small shell waits on one, and
//! then signals the server's process group.

use std::process::Stdio;

use rustix::process::Pid;
use tokio::process::{Child, Command};

const SCRIPT: &str = r#"read -r line; kill -TERM "-$1" && sleep 1 && kill -KILL "-$1""#;

/// A process that ends a process group when this is dropped, or when the gateway ends in any way.
pub(super) struct Watchdog(Child);

impl Watchdog {
    /// Fails where there is no shell. That is in a container, whose processes all end with it.
    pub(super) fn start(group: Pid) -> std::io::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", SCRIPT, "watchdog", &group.as_raw_nonzero().to_string()])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    /// Ends the watchdog without a signal to the group, whose id may be used again.
    pub(super) async fn dismiss(mut self) {
        let _ = self.0.kill().await;
    }
}
