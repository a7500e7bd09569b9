//! The one run of a command that a person has approved.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use approval::{Decision, Run};
use futures::FutureExt;
use serde::Deserialize;
use serde_json::Value;
use store::{Row, Sql};
use tokio::sync::mpsc;

use crate::{
    agent::Agent,
    command::{Command, GatewayApproval, Outcome, Status},
    error::{Result, refuse},
    remote::{NoResponse, ToolResult},
    requester::Requester,
};

/// How long after its approval that a command may start. It starts at once unless the process dies.
const START_WINDOW: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(200);
/// In characters.
const MAX_RESULT: usize = 100_000;
const MAX_PROGRESS: usize = 20_000;
/// More than fit in `MAX_PROGRESS`, so that none is dropped without a word.
const REPORTS_WAITING: usize = 4096;
const CHECK_FIRST: &str = "Check whether it took effect before you repeat it.";

impl Agent {
    /// Starts it, unless that has been done. Only a person's own request may lead here.
    pub(crate) async fn run(self: &Arc<Self>, requester: Requester, id: &str) -> Result<()> {
        let (agent, command) = (Arc::clone(self), self.command(&requester.caller, id).await?);
        if command.outcome.is_none() && !command.status.is_open() {
            return refuse(format!(
                "It is {}, so it cannot be run. Retry makes a new command of it.",
                command.status.name()
            ));
        }
        // In a task from the first write on, so that a browser that goes away leaves nothing half done.
        let starting = self.tasks.spawn(async move {
            let decision =
                Decision { by: &requester.caller.subject, reason: None, also: Vec::new() };
            if agent.ledger.approve(&command.id, decision, START_WINDOW).await?
                && let Some(run) = agent.ledger.start(&command.id).await?
            {
                agent.announce();
                agent.tasks.spawn(Arc::clone(&agent).carry_out(requester, command, run));
            }
            Ok(())
        });
        starting.await?
    }

    async fn carry_out(self: Arc<Self>, requester: Requester, command: Command, run: Run) {
        let (sender, mut reports) = mpsc::channel(REPORTS_WAITING);
        let mut progress = String::new();
        let limit = self.config.command_timeout;
        let outcome = run.attend(async {
            tokio::select! {
                biased;
                outcome = guarded(self.call(&requester, &command, &sender)) => outcome,
                () = self.watch(&command.id, &mut reports, &mut progress) => self.stopped(&requester, &command).await,
                () = tokio::time::sleep(limit) => {
                    let limit = limit.as_secs();
                    let text = format!("It did not end within the limit of {limit} s (outcome unknown). {CHECK_FIRST}");
                    Outcome::new(Status::OutcomeUnknown, text)
                }
            }
        });
        let outcome = Box::pin(outcome).await;
        let _ = self.flush(&command.id, &mut reports, &mut progress).await;
        // Stored before the model sees it, so that no fault of the model's can lose it.
        run.complete(wire::raw(&outcome).get()).await;
        tracing::info!(
            command = command.id,
            tool = command.proposal.tool.name,
            status = outcome.status.name(),
            "a command has ended"
        );
        if let Err(error) = self.explain_result(requester, &command).await {
            tracing::warn!(%error, "cannot have a result explained");
        }
        self.announce();
    }

    async fn call(
        &self,
        requester: &Requester,
        command: &Command,
        progress: &mpsc::Sender<String>,
    ) -> Outcome {
        let line = match self.remote.open(requester, &command.proposal.tool.name).await {
            Ok(line) => line,
            Err(why) => return Outcome::new(Status::Error, format!("{why} Nothing was run.")),
        };
        let mut answer = line.call(command.proposal.arguments.clone(), progress).await;
        loop {
            let Ok(answered) = answer else {
                return Outcome::new(
                    Status::OutcomeUnknown,
                    format!("It was sent, but no answer came (outcome unknown). {CHECK_FIRST}"),
                );
            };
            let Some(approval) = open_approval_in(&answered).filter(|_| line.is_gateway) else {
                return conclude(answered);
            };
            let note = Sql::new("UPDATE commands SET hold = ? WHERE id = ?")
                .bind(wire::raw(&approval).get())
                .bind(&command.id);
            answer = match self.database.write(note).await {
                Ok(_) => {
                    self.announce();
                    line.await_approval(&approval.id, progress).await
                }
                Err(_) => Err(NoResponse),
            };
        }
    }

    /// The gateway lets an approved call run to its end, whoever hangs up.
    async fn stopped(&self, requester: &Requester, command: &Command) -> Outcome {
        let current = self.command(&requester.caller, &command.id).await;
        let Some(approval) = current.ok().and_then(|command| command.approval) else {
            return Outcome::new(
                Status::Cancelled,
                "It was stopped. Whatever it had done by then stays done.",
            );
        };
        let text = "It is no longer followed. If its approval had been given, it runs to its end (outcome unknown).";
        let links = vec![("approval".into(), approval.path())];
        Outcome { links, ..Outcome::new(Status::OutcomeUnknown, text) }
    }

    /// Stores progress as it comes. Returns when the command is to stop.
    async fn watch(&self, id: &str, reports: &mut mpsc::Receiver<String>, progress: &mut String) {
        while !matches!(self.flush(id, reports, progress).await, Ok(true)) {
            tokio::time::sleep(TICK).await;
        }
    }

    /// Whether the command is to stop.
    async fn flush(
        &self,
        id: &str,
        reports: &mut mpsc::Receiver<String>,
        progress: &mut String,
    ) -> store::Result<bool> {
        let stored = progress.len();
        while let Ok(report) = reports.try_recv() {
            if progress.len() < MAX_PROGRESS {
                let mut characters = report.trim_end().chars();
                progress.extend(characters.by_ref().take(1000));
                progress.push_str(if characters.next().is_some() { "…\n" } else { "\n" });
                progress.extend(
                    (progress.len() >= MAX_PROGRESS).then_some("[Later progress is not kept.]\n"),
                );
            }
        }
        if progress.len() > stored {
            self.database
                .write(
                    Sql::new("UPDATE commands SET progress = ? WHERE id = ?")
                        .bind(&*progress)
                        .bind(id),
                )
                .await?;
            self.announce();
        }
        let rows = self
            .database
            .read(Sql::new("SELECT is_stopping FROM commands WHERE id = ?").bind(id))
            .await?;
        rows.first().map_or(Ok(true), |row| row.try_get("is_stopping").map(|flag: i64| flag != 0))
    }
}

/// After a panic the run would be left open, and later be blamed on a server that had stopped.
async fn guarded(call: impl Future<Output = Outcome>) -> Outcome {
    AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| {
        let text = format!("An internal error occurred (outcome unknown). {CHECK_FIRST}");
        Outcome::new(Status::OutcomeUnknown, text)
    })
}

fn open_approval_in(answer: &ToolResult) -> Option<GatewayApproval> {
    let approval = answer.meta.get(wire::APPROVAL_META).filter(|_| answer.is_error)?;
    let is_open = matches!(approval.get("state")?.as_str()?, "pending" | "approved" | "running");
    GatewayApproval::deserialize(approval)
        .ok()
        .filter(|approval| is_open && uuid::Uuid::try_parse(&approval.id).is_ok())
}

fn conclude(ToolResult { is_error, text, structured, meta }: ToolResult) -> Outcome {
    let is_unknown = meta.get(wire::OUTCOME_META).is_some_and(|is| is == wire::OUTCOME_UNKNOWN);
    let members = structured.as_ref().and_then(Value::as_object).into_iter().flatten();
    let members: Vec<_> = members
        .filter_map(|(name, value)| Some((name, value.as_str().filter(|text| text.len() < 2000)?)))
        .collect();
    let is_address =
        |text: &str| !text.contains(char::is_whitespace) && service::parse_http_url(text).is_ok();
    let text = structured.as_ref().filter(|_| text.is_empty()).map_or(text, Value::to_string);
    Outcome {
        status: match is_error {
            _ if is_unknown => Status::OutcomeUnknown,
            true => Status::Error,
            false => Status::Completed,
        },
        is_structured: structured.is_some() && serde_json::from_str(&text).ok() == structured,
        confirmation: members
            .iter()
            .find(|(name, _)| *name == "confirmation" && !is_error)
            .map(|(_, token)| (*token).to_owned()),
        links: members
            .iter()
            .filter(|(_, text)| is_address(text))
            .take(5)
            .map(|&(name, url)| (format!("{name:.60}"), url.to_owned()))
            .collect(),
        text: match text.chars().count().checked_sub(MAX_RESULT) {
            Some(more @ 1..) => format!(
                "{}\n[{more} more characters were not kept.]",
                text.chars().take(MAX_RESULT).collect::<String>()
            ),
            _ => text,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_call_is_an_internal_error_with_an_unknown_outcome() {
        let outcome = guarded(async { panic!("a bug") }).await;
        assert_eq!(outcome.status, Status::OutcomeUnknown);
        testkit::assert_contains(outcome.text, "internal error");
    }
}
