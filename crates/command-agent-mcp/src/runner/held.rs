//! Following a command that the gateway holds for approval.
//!
//! The gateway keeps the call and its result, so following can stop at any time. It needs a token of
//! the person's, so each of their requests about the command takes it up again.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use super::{
    POLL_INTERVAL, Runner,
    outcome::{outcome_of, unknown_outcome},
    progress::Progress,
};
use crate::{
    command::{Command, GatewayApproval, Outcome, Status},
    error::{Result, refuse},
    remote::ToolResult,
    requester::Requester,
};

const AWAIT_TOOL: &str = "gateway_await_approval";
const CANCEL_TOOL: &str = "gateway_cancel_approval";
/// How long each wait at the gateway lasts, and so how soon the card shows a vote that ends nothing.
const WAIT_SECONDS: u64 = 10;
/// The pause after a wait that ended at once, or not with an answer.
const PAUSE: Duration = Duration::from_secs(1);

/// The ids of the commands that this process follows.
#[derive(Default)]
pub(crate) struct Followed(Mutex<HashSet<String>>);

/// What a result from the gateway says about an approval.
pub(super) enum GatewayAnswer {
    Open {
        approval: GatewayApproval,
        needs_repeat: bool,
    },
    /// The result is the call's own, or says why it has none.
    Ended,
    /// The gateway has no such approval any more.
    Forgotten,
    /// The result is about no approval, as when the gateway refuses the request itself.
    Refused,
}

impl Followed {
    fn lock(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn read_answer(result: &ToolResult) -> GatewayAnswer {
    let facts = result.meta.get(wire::APPROVAL_META).unwrap_or(&Value::Null);
    let approval = GatewayApproval::deserialize(facts).ok();
    let approval = approval.filter(|approval| uuid::Uuid::try_parse(&approval.id).is_ok());
    match (state_in(result), approval) {
        (Some(state @ ("pending" | "approved" | "running")), Some(approval)) => {
            GatewayAnswer::Open {
                approval: GatewayApproval { is_given: state != "pending", ..approval },
                needs_repeat: facts.get("needs_repeat") == Some(&Value::Bool(true)),
            }
        }
        (Some("not_found"), _) => GatewayAnswer::Forgotten,
        (None, _) => GatewayAnswer::Refused,
        _ => GatewayAnswer::Ended,
    }
}

fn state_in(result: &ToolResult) -> Option<&str> {
    result.meta.get(wire::APPROVAL_META)?.get("state")?.as_str()
}

fn forgotten() -> Outcome {
    unknown_outcome("The gateway no longer has its approval")
}

impl Runner {
    /// Follows those of `commands` that wait at the gateway, unless this process does already.
    pub(crate) fn follow(self: &Arc<Self>, requester: &Requester, commands: &[Command]) {
        for command in commands.iter().filter(|command| command.approval.is_some()) {
            if self.followed.lock().insert(command.id.clone()) {
                let (runner, requester, id) =
                    (Arc::clone(self), requester.clone(), command.id.clone());
                // Not among the tasks that a stop waits for.
                tokio::spawn(async move {
                    if let Err(error) = Box::pin(runner.follow_one(&requester, &id)).await {
                        tracing::info!(command = id, %error, "a command is no longer followed");
                    }
                    runner.followed.lock().remove(&id);
                });
            }
        }
    }

    pub(crate) fn follows(&self, id: &str) -> bool {
        self.followed.lock().contains(id)
    }

    /// Follows the commands of a conversation that wait at the gateway.
    pub(crate) async fn follow_in(
        self: &Arc<Self>,
        requester: &Requester,
        conversation_id: &str,
    ) -> Result<()> {
        self.follow(requester, &self.commands.held_in(&requester.owner(), conversation_id).await?);
        Ok(())
    }

    /// Withdraws the commands of a conversation that wait at the gateway. One that has started runs on.
    pub(crate) async fn withdraw_in(
        &self,
        requester: &Requester,
        conversation_id: &str,
    ) -> Result<()> {
        for command in self.commands.held_in(&requester.owner(), conversation_id).await? {
            if let Some(approval) = &command.approval {
                self.try_withdraw(requester, &command.id, approval).await?;
            }
        }
        Ok(())
    }

    /// Withdraws a command's approval, and ends the command. Refuses if its call has started.
    pub(super) async fn withdraw(
        &self,
        requester: &Requester,
        id: &str,
        approval: &GatewayApproval,
    ) -> Result<()> {
        if self.try_withdraw(requester, id, approval).await? {
            return Ok(());
        }
        refuse("It was approved and has started, so it runs to its end.")
    }

    async fn try_withdraw(
        &self,
        requester: &Requester,
        id: &str,
        approval: &GatewayApproval,
    ) -> Result<bool> {
        let result = self.cancel_at_gateway(requester, id, &approval.id).await;
        let outcome = match result.as_ref().and_then(state_in) {
            // The text has the reason of a colleague who said no first.
            Some("cancelled" | "denied" | "expired") => Outcome::new(
                Status::Cancelled,
                result.map(|result| result.text).unwrap_or_default(),
            ),
            Some("not_found") => forgotten(),
            Some(_) => return Ok(false),
            None => {
                return refuse(
                    "The gateway cannot be reached, so the command is not withdrawn. Try again.",
                );
            }
        };
        self.commands.complete_held(id, &outcome).await?;
        Ok(true)
    }

    /// Withdraws the approval of a command whose call got no answer, in case the gateway had held it.
    pub(super) async fn withdraw_unanswered(
        &self,
        requester: &Requester,
        id: &str,
    ) -> Option<Outcome> {
        let result = self.cancel_at_gateway(requester, id, id).await?;
        (state_in(&result) == Some("cancelled"))
            .then(|| Outcome::new(Status::Cancelled, result.text))
    }

    async fn cancel_at_gateway(
        &self,
        requester: &Requester,
        id: &str,
        approval_id: &str,
    ) -> Option<ToolResult> {
        let arguments = Map::from_iter([("approval_id".to_owned(), approval_id.into())]);
        let tool = self.remote.gateway_tool(requester, CANCEL_TOOL).await?;
        tool.call(id, arguments, &mpsc::channel(1).0).await.ok()
    }

    async fn follow_one(&self, requester: &Requester, id: &str) -> Result<()> {
        let command = self.commands.get(&requester.owner(), id).await?;
        let (sender, mut progress) = Progress::after(command.progress.clone());
        let saving = async {
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                let _ = self.save_progress(id, &mut progress).await;
            }
        };
        let outcome = tokio::select! {
            outcome = self.await_outcome(requester, &command, &sender) => outcome?,
            outcome = saving => outcome,
        };
        self.save_progress(id, &mut progress).await?;
        if self.commands.complete_held(id, &outcome).await? {
            self.conclude(requester.clone(), &command, &outcome).await;
        }
        Ok(())
    }

    async fn await_outcome(
        &self,
        requester: &Requester,
        command: &Command,
        progress: &mpsc::Sender<String>,
    ) -> Result<Outcome> {
        let Some(mut known) = command.approval.clone() else { return refuse("it has ended") };
        let Some(waiter) = self.remote.gateway_tool(requester, AWAIT_TOOL).await else {
            return refuse("the gateway cannot be reached");
        };
        let wait = Map::from_iter([
            ("approval_id".to_owned(), known.id.clone().into()),
            ("wait_seconds".to_owned(), WAIT_SECONDS.into()),
        ]);
        let mut is_repeat = false;
        loop {
            let pause = tokio::time::sleep(PAUSE);
            let response = if is_repeat {
                let tool = self
                    .remote
                    .resolve(requester, &command.proposal.tool.name)
                    .await
                    .or_else(refuse)?;
                tool.call(&command.id, command.proposal.arguments.clone(), progress).await
            } else {
                waiter.call(&command.id, wait.clone(), progress).await
            };
            let Ok(result) = response else { return refuse("the gateway gave no answer") };
            match read_answer(&result) {
                GatewayAnswer::Open { approval, needs_repeat } => {
                    if approval != known {
                        self.commands.set_approval(&command.id, &approval).await?;
                        known = approval;
                    }
                    is_repeat = needs_repeat && !is_repeat;
                }
                GatewayAnswer::Ended => return Ok(ended(result)),
                GatewayAnswer::Forgotten => return Ok(forgotten()),
                GatewayAnswer::Refused => return refuse(result.text),
            }
            if !is_repeat {
                pause.await;
            }
        }
    }
}

/// A command whose approval was cancelled has not failed.
fn ended(result: ToolResult) -> Outcome {
    let was_withdrawn = state_in(&result) == Some("cancelled");
    let outcome = outcome_of(result);
    Outcome { status: if was_withdrawn { Status::Cancelled } else { outcome.status }, ..outcome }
}
