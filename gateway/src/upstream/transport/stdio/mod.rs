//! The stdio transport: one process, whose messages are lines on its stdin and stdout.

mod lines;
mod process;
mod reader;
#[cfg(unix)]
mod watchdog;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use anyhow::Context;
use identity::Profile;
use lines::write_line;
use process::{Pipes, Process};
use reader::Reader;
use service::OutputLog;
use tokio::{process::ChildStdin, time::timeout};

use super::multiplexer::{self, Channel, ChannelKind, Multiplexer, Outgoing};
use crate::{
    config::CommandTarget,
    upstream::{Fault, PersonId, SharedResources, spec::SharedTuning},
};

/// How long the last output of a process is waited for, once it takes no more input.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// What is needed to start the processes of one upstream.
pub(crate) struct Launcher {
    pub(crate) namespace: Arc<str>,
    pub(crate) target: CommandTarget,
    /// Where the target's relative paths start from.
    pub(crate) directory: PathBuf,
    pub(crate) tuning: SharedTuning,
    pub(crate) shared: SharedResources,
}

impl Launcher {
    /// Starts a process for `person`, which lives until the channel ends. `message_count` counts
    /// its lines.
    pub(crate) fn start(
        &self,
        person: &Profile,
        message_count: Arc<AtomicU64>,
    ) -> anyhow::Result<Channel> {
        let target = self.target_for(person)?;
        let (process, Pipes { stdin, stdout, stderr }) = Process::spawn(&target, &self.directory)?;
        let kind =
            if target.shared { ChannelKind::SharedProcess } else { ChannelKind::PersonalProcess };
        let (channel, multiplexer) = multiplexer::new(kind);
        let (namespace, log) =
            (Arc::clone(&self.namespace), OutputLog::new(self.namespace.clone()));
        let stderr = tokio::spawn(log.clone().follow(stderr));
        let reader = Reader {
            multiplexer: Arc::clone(&multiplexer),
            is_shared: target.shared,
            log: log.clone(),
            message_count,
            tuning: Arc::clone(&self.tuning),
            replies: self.shared.replies.clone(),
        };

        self.shared.process_tasks.spawn(async move {
            tokio::select! {
                () = write_lines(stdin, &multiplexer) => {}
                () = reader.run(stdout) => {}
                () = multiplexer.ended.cancelled() => {}
            }
            multiplexer.end(&Fault::Broken("its process ended during the call".into()));
            let status = process.stop().await;
            let _ = timeout(LAST_OUTPUT, stderr).await;
            tracing::info!(%namespace, "the process has ended ({status})");
            multiplexer.mark_stopped(Fault::ProcessFailed {
                cause: format!("its process ended ({status})").into(),
                last_lines: log.last_lines().into(),
            });
        });
        Ok(channel)
    }

    fn target_for(&self, person: &Profile) -> anyhow::Result<CommandTarget> {
        if !self.target.uses_person_dir() {
            return Ok(self.target.clone());
        }
        let directory = self.shared.person_dirs.create(&PersonId::of(person), &self.namespace)?;
        let directory = directory.to_str().context("the data directory's path must be UTF-8")?;
        Ok(self.target.with_person_dir(directory))
    }
}

/// Writes until the process takes no more, and then leaves a moment for reading its last output.
async fn write_lines(mut stdin: ChildStdin, multiplexer: &Multiplexer) {
    loop {
        let line = match multiplexer.next_outgoing().await {
            Outgoing::Message(body) => body,
            Outgoing::Request(request) => request.body,
        };
        if write_line(&mut stdin, &line).await.is_err() {
            return tokio::time::sleep(LAST_OUTPUT).await;
        }
    }
}
