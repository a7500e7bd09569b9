//! Running a command that a person has approved. Each command runs at most once.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use approval::Run;
use futures::FutureExt;
use serde::Deserialize;
use serde_json::Value;
use store::Owner;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::{
    command::{Command, GatewayApproval, Outcome, Status},
    error::{Result, refuse},
    remote::{NoResponse, Remote, ToolResult},
    requester::Requester,
    storage::Commands,
    turn::Turns,
};

/// How often a run stores its progress and checks whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_RESULT_CHARS: usize = 100_000;
const MAX_LINKS: usize = 5;
const MAX_PROGRESS_BYTES: usize = 20_000;
const MAX_REPORT_CHARS: usize = 1000;
/// More reports than fit in `MAX_PROGRESS_BYTES`, so that none is dropped silently.
const REPORT_QUEUE: usize = 4096;
const CHECK_FIRST: &str = "Check whether it took effect before you repeat it.";

/// Runs commands as background tasks, and has the model explain their results.
pub(crate) struct Runner {
    pub(crate) commands: Commands,
    pub(crate) remote: Arc<Remote>,
    pub(crate) turns: Arc<Turns>,
    /// How long one command may run.
    pub(crate) timeout: Duration,
    pub(crate) tasks: TaskTracker,
}

/// A run's progress reports, gathered into one text of limited size.
struct Progress {
    reports: mpsc::Receiver<String>,
    text: String,
}

impl Runner {
    /// Approves and starts a command, unless it has already been started. This is the person's
    /// approval, so only a request from their browser may call it.
    pub(crate) async fn start(self: &Arc<Self>, requester: Requester, id: &str) -> Result<()> {
        let owner = requester.owner();
        let command = self.commands.get(&owner, id).await?;
        if command.outcome.is_none() && !command.status.is_open() {
            return refuse(format!(
                "It is {}, so it cannot be run. Retry makes a new command of it.",
                command.status.name()
            ));
        }
        // The writes are in a task, so that a browser that disconnects leaves nothing half done.
        let runner = Arc::clone(self);
        let starting = self.tasks.spawn(async move {
            if let Some(run) = runner.commands.start(&owner, &command.id).await? {
                runner.tasks.spawn(Arc::clone(&runner).execute(requester, command, run));
            }
            Ok(())
        });
        starting.await?
    }

    /// Makes the call until it ends, is stopped or times out, and stores its outcome.
    async fn execute(self: Arc<Self>, requester: Requester, command: Command, run: Run) {
        let (sender, reports) = mpsc::channel(REPORT_QUEUE);
        let mut progress = Progress { reports, text: String::new() };
        let outcome = run.attend(async {
            tokio::select! {
                biased;
                outcome = catch_panic(self.call(&requester, &command, &sender)) => outcome,
                () = self.save_until_stopped(&command.id, &mut progress) => {
                    self.stopped_outcome(&requester.owner(), &command.id).await
                }
                () = tokio::time::sleep(self.timeout) => unknown_outcome(&format!(
                    "It did not end within the limit of {} s",
                    self.timeout.as_secs()
                )),
            }
        });
        let outcome = Box::pin(outcome).await;
        let _ = self.save_progress(&command.id, &mut progress).await;
        // The result is stored before the model sees it, so that a model failure cannot lose it.
        self.commands.complete(run, &outcome).await;
        tracing::info!(
            command = command.id,
            tool = command.proposal.tool.name,
            status = outcome.status.name(),
            "a command has ended"
        );
        if let Err(error) = self.explain(requester, &command.id).await {
            tracing::warn!(%error, "cannot have a result explained");
        }
    }

    /// Has the model explain a command's stored result, unless the command was stopped.
    async fn explain(&self, requester: Requester, id: &str) -> Result<()> {
        let command = self.commands.get(&requester.owner(), id).await?;
        if command.status != Status::Cancelled {
            self.turns.explain_result(requester, &command).await?;
        }
        Ok(())
    }

    /// Sends the call. If the gateway holds it for approval, waits for that too.
    async fn call(
        &self,
        requester: &Requester,
        command: &Command,
        progress: &mpsc::Sender<String>,
    ) -> Outcome {
        let tool = match self.remote.resolve(requester, &command.proposal.tool.name).await {
            Ok(tool) => tool,
            Err(why) => return Outcome::new(Status::Error, format!("{why} Nothing was run.")),
        };
        let mut response = tool.call(command.proposal.arguments.clone(), progress).await;
        while let Ok(result) = response {
            let Some(approval) = open_approval_in(&result).filter(|_| tool.is_gateway) else {
                return outcome_of(result);
            };
            response = match self.commands.set_approval(&command.id, &approval).await {
                Ok(()) => tool.await_approval(&approval.id, progress).await,
                Err(_) => Err(NoResponse),
            };
        }
        unknown_outcome("It was sent, but no answer came")
    }

    /// Returns the outcome of a command that was stopped. It is unknown if the gateway held the
    /// call, because the gateway lets an approved call finish even when its caller disconnects.
    async fn stopped_outcome(&self, owner: &Owner, id: &str) -> Outcome {
        let Ok(Command { approval: Some(approval), .. }) = self.commands.get(owner, id).await
        else {
            return Outcome::new(
                Status::Cancelled,
                "It was stopped. Whatever it had done by then stays done.",
            );
        };
        let text = "It is no longer followed. If its approval had been given, it runs to its end (outcome unknown).";
        let links = vec![("approval".into(), approval.path())];
        Outcome { links, ..Outcome::new(Status::OutcomeUnknown, text) }
    }

    /// Stores progress as it arrives. Returns once the command should stop.
    async fn save_until_stopped(&self, id: &str, progress: &mut Progress) {
        loop {
            // A database error does not end the run: the next round tries again.
            if self.save_progress(id, progress).await.is_ok()
                && let Ok(true) = self.commands.should_stop(id).await
            {
                return;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn save_progress(&self, id: &str, progress: &mut Progress) -> store::Result<()> {
        if progress.receive() {
            self.commands.set_progress(id, &progress.text).await?;
        }
        Ok(())
    }
}

impl Progress {
    /// Appends the queued reports, one to a line. Returns true if the text grew.
    fn receive(&mut self) -> bool {
        let before = self.text.len();
        while let Ok(report) = self.reports.try_recv() {
            if self.text.len() >= MAX_PROGRESS_BYTES {
                continue;
            }
            let mut characters = report.trim_end().chars();
            self.text.extend(characters.by_ref().take(MAX_REPORT_CHARS));
            self.text.push_str(if characters.next().is_some() { "…\n" } else { "\n" });
            if self.text.len() >= MAX_PROGRESS_BYTES {
                self.text.push_str("[Later progress is not kept.]\n");
            }
        }
        self.text.len() > before
    }
}

/// Turns a panic into an unknown outcome. Otherwise the run would stay open, and later be reported
/// as interrupted by a server that had stopped.
async fn catch_panic(call: impl Future<Output = Outcome>) -> Outcome {
    let outcome = AssertUnwindSafe(call).catch_unwind().await;
    outcome.unwrap_or_else(|_| unknown_outcome("An internal error occurred"))
}

fn unknown_outcome(cause: &str) -> Outcome {
    Outcome::new(Status::OutcomeUnknown, format!("{cause} (outcome unknown). {CHECK_FIRST}"))
}

/// Returns the approval that a result says its call is still waiting for.
fn open_approval_in(result: &ToolResult) -> Option<GatewayApproval> {
    let approval = result.meta.get(wire::APPROVAL_META).filter(|_| result.is_error)?;
    let is_open = matches!(approval.get("state")?.as_str()?, "pending" | "approved" | "running");
    GatewayApproval::deserialize(approval)
        .ok()
        .filter(|approval| is_open && uuid::Uuid::try_parse(&approval.id).is_ok())
}

/// Converts a tool's result to the form that is stored.
fn outcome_of(ToolResult { is_error, text, structured, meta }: ToolResult) -> Outcome {
    let is_unknown = meta.get(wire::OUTCOME_META).is_some_and(|is| is == wire::OUTCOME_UNKNOWN);
    let status = match is_error {
        _ if is_unknown => Status::OutcomeUnknown,
        true => Status::Error,
        false => Status::Completed,
    };
    let text = match &structured {
        Some(structured) if text.is_empty() => structured.to_string(),
        _ => text,
    };

    let members = structured.as_ref().and_then(Value::as_object).into_iter().flatten();
    let short_strings: Vec<_> = members
        .filter_map(|(name, value)| Some((name, value.as_str().filter(|text| text.len() < 2000)?)))
        .collect();
    let is_url =
        |text: &str| !text.contains(char::is_whitespace) && service::parse_http_url(text).is_ok();
    Outcome {
        status,
        is_structured: structured.is_some() && serde_json::from_str(&text).ok() == structured,
        confirmation: short_strings
            .iter()
            .find(|(name, _)| *name == "confirmation" && !is_error)
            .map(|(_, token)| (*token).to_owned()),
        links: short_strings
            .iter()
            .filter(|(_, text)| is_url(text))
            .take(MAX_LINKS)
            .map(|&(name, url)| (format!("{name:.60}"), url.to_owned()))
            .collect(),
        text: truncate_result(text),
    }
}

fn truncate_result(text: String) -> String {
    match text.chars().count().checked_sub(MAX_RESULT_CHARS) {
        Some(more @ 1..) => {
            let kept: String = text.chars().take(MAX_RESULT_CHARS).collect();
            format!("{kept}\n[{more} more characters were not kept.]")
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_call_is_an_internal_error_with_an_unknown_outcome() {
        let outcome = catch_panic(async { panic!("a bug") }).await;
        assert_eq!(outcome.status, Status::OutcomeUnknown);
        testkit::assert_contains(outcome.text, "internal error");
    }
}
