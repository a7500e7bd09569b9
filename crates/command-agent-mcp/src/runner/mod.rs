//! Running a command that a person has approved. Each command runs at most once.

mod held;
mod outcome;
mod progress;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use approval::Run;
use futures::FutureExt;
pub(crate) use held::Followed;
use held::{GatewayAnswer, read_answer};
use outcome::{outcome_of, unknown_outcome};
use progress::Progress;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::{
    command::{Command, GatewayApproval, Outcome, Status},
    error::{Result, refuse},
    remote::Remote,
    requester::Requester,
    storage::Commands,
    turn::Turns,
};

/// How often a run stores its progress and checks whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Runs commands as background tasks, and has the model explain their results.
pub(crate) struct Runner {
    pub(crate) commands: Commands,
    pub(crate) remote: Arc<Remote>,
    pub(crate) turns: Arc<Turns>,
    /// How long one command may run.
    pub(crate) timeout: Duration,
    pub(crate) tasks: TaskTracker,
    pub(crate) followed: Followed,
}

/// How sending a command ended.
enum Sent {
    Ended(Outcome),
    Held(GatewayApproval),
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
        self.follow(&requester, std::slice::from_ref(&command));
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

    /// Cancels a pending command or stops a running one, and waits until it has ended. A command that
    /// has already ended stays as it is.
    pub(crate) async fn cancel(&self, requester: &Requester, id: &str) -> Result<Command> {
        let owner = requester.owner();
        let mut command = self.commands.get(&owner, id).await?;
        if command.approval.is_none() {
            self.commands.request_stop(&command.id).await?;
        }
        loop {
            command = self.commands.get(&owner, &command.id).await?;
            if !command.status.is_open() {
                return Ok(command);
            }
            match &command.approval {
                Some(approval) => self.withdraw(requester, &command.id, approval).await?,
                None => self.commands.wait_for_change().await,
            }
        }
    }

    /// Makes the call until it ends, is held, is stopped or times out, and stores that.
    async fn execute(self: Arc<Self>, requester: Requester, command: Command, run: Run) {
        let (sender, mut progress) = Progress::after(String::new());
        let sending = run.attend(async {
            tokio::select! {
                biased;
                sent = catch_panic(self.send(&requester, &command, &sender)) => sent,
                () = self.save_until_stopped(&command.id, &mut progress) => Sent::Ended(Outcome::new(
                    Status::Cancelled,
                    "It was stopped. Whatever it had done by then stays done.",
                )),
                () = tokio::time::sleep(self.timeout) => Sent::Ended(unknown_outcome(&format!(
                    "It did not end within the limit of {} s",
                    self.timeout.as_secs()
                ))),
            }
        });
        let mut sent = Box::pin(sending).await;
        if let Sent::Ended(Outcome { status: Status::Cancelled | Status::OutcomeUnknown, .. }) =
            sent
            && matches!(*self.remote, Remote::Gateway(_))
            && let Some(outcome) =
                Box::pin(run.attend(self.withdraw_unanswered(&requester, &command.id))).await
        {
            sent = Sent::Ended(outcome);
        }
        let _ = self.save_progress(&command.id, &mut progress).await;
        match sent {
            Sent::Ended(outcome) => {
                // The result is stored before the model sees it, so that a model failure cannot lose it.
                self.commands.complete(run, &outcome).await;
                self.conclude(requester, &command, &outcome).await;
            }
            Sent::Held(approval) => {
                self.commands.suspend(run, &command.id, &approval).await;
                // Its conversation may have been deleted while the call was on its way.
                if let Ok(true) = self.commands.should_stop(&command.id).await {
                    let _ = self.withdraw(&requester, &command.id, &approval).await;
                }
                self.follow(&requester, &[Command { approval: Some(approval), ..command }]);
            }
        }
    }

    async fn conclude(&self, requester: Requester, command: &Command, outcome: &Outcome) {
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

    async fn send(
        &self,
        requester: &Requester,
        command: &Command,
        progress: &mpsc::Sender<String>,
    ) -> Sent {
        let tool = match self.remote.resolve(requester, &command.proposal.tool.name).await {
            Ok(tool) => tool,
            Err(why) => {
                return Sent::Ended(Outcome::new(Status::Error, format!("{why} Nothing was run.")));
            }
        };
        let Ok(result) = tool.call(&command.id, command.proposal.arguments.clone(), progress).await
        else {
            return Sent::Ended(unknown_outcome("It was sent, but no answer came"));
        };
        match read_answer(&result) {
            GatewayAnswer::Open { approval, .. } if tool.is_gateway => Sent::Held(approval),
            _ => Sent::Ended(outcome_of(result)),
        }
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

/// Turns a panic into an unknown outcome. Otherwise the run would stay open, and later be reported
/// as interrupted by a server that had stopped.
async fn catch_panic(call: impl Future<Output = Sent>) -> Sent {
    let outcome = AssertUnwindSafe(call).catch_unwind().await;
    outcome.unwrap_or_else(|_| Sent::Ended(unknown_outcome("An internal error occurred")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_call_is_an_internal_error_with_an_unknown_outcome() {
        let Sent::Ended(outcome) = catch_panic(async { panic!("a bug") }).await else { panic!() };
        assert_eq!(outcome.status, Status::OutcomeUnknown);
        testkit::assert_contains(outcome.text, "internal error");
    }
}
