//! Running an approved call: once, under today's token and rules, and to its end.

use std::sync::Arc;

use axum::http::HeaderMap;
use futures::StreamExt;
use identity::Caller;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use wire::{Message, RawJson, RawObject, raw};

use super::{Approval, Approvals, stored_answer::encode_answer};
use crate::{
    audit::{Entry, Outcome},
    call::{
        self, Call, Origin, Preparation, PrepareError, PreparedCall, Refusal, advice_result,
        outcome_of,
    },
    policy::Kind,
    protocol::{self, Headers, Outbox, meta},
    snapshot::Snapshot,
    upstream::{Answer, Fault, Request, Upstream},
};

/// How many progress reports wait for a slow or absent caller. Later ones are dropped.
const PROGRESS_BACKLOG: usize = 64;

/// What an approved call takes from the request that starts it.
pub(crate) struct Execution<'a> {
    /// The configuration and caller as they are now, since the wait may have been long.
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) caller: Caller,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) id: RawJson,
    pub(crate) context: Headers,
    pub(crate) progress_token: Option<RawJson>,
}

/// How an attempt to run an approved call ended.
pub(crate) enum Started {
    /// It ran. Its outcome is stored with the approval, and audited.
    Ran,
    /// It was not sent, for this reason, and the approval can be used again.
    Unsent(Refusal),
    /// It was not started: it was refused, or else another request started it first.
    Declined(Box<Entry>, Option<Refusal>),
}

impl Approvals {
    /// Checks an approved call again and runs it, passing on its progress. Dropping this does not
    /// stop the run.
    pub(crate) async fn execute(
        &self,
        approval: &Approval,
        execution: Execution<'_>,
        mut entry: Entry,
        outbox: &mut Outbox,
    ) -> Started {
        let public_url = execution.snapshot.public_url.clone();
        let (upstream, request) = match self.prepare(approval, execution, &mut entry).await {
            Ok(call) => call,
            Err(refusal) => return Started::Declined(entry.into(), Some(refusal)),
        };
        let (progress, mut reports) = mpsc::channel(PROGRESS_BACKLOG);
        let task = self.runs.spawn(run(
            self.clone(),
            approval.id.clone(),
            upstream,
            request,
            entry,
            progress,
            public_url,
        ));
        while let Some(report) = reports.recv().await {
            outbox.send(report).await;
        }
        task.await.unwrap_or(Started::Ran)
    }

    async fn prepare(
        &self,
        approval: &Approval,
        execution: Execution<'_>,
        entry: &mut Entry,
    ) -> Result<(Arc<Upstream>, Request), Refusal> {
        let Execution { snapshot, caller, headers, id, context, progress_token } = execution;
        let tool = &approval.tool;
        let gone = || {
            let text =
                format!("`{tool}` is approved, but no server offers it now, so nothing was run.");
            Refusal::advice(Outcome::NotFound, text)
        };
        let upstream = snapshot.upstream(tool.namespace()).ok_or_else(gone)?;
        let name = tool.local();
        // Send only the name and arguments that were approved.
        let mut params = RawObject::from([("name", raw(name))]);
        if let Some(arguments) = self.arguments(&approval.id).await? {
            params.set("arguments", arguments);
        }

        let origin = Origin::Approval { tool, satisfies: &|terms| approval.satisfies(terms) };
        let call = Call { caller: &caller, headers, upstream, kind: Kind::Tool, name, origin };
        let PreparedCall { upstream, mirrored, credentials } = match call::prepare(
            &snapshot,
            call,
            &mut params,
            entry,
        )
        .await
        {
            Ok(Preparation::Ready(prepared)) => prepared,
            Ok(Preparation::NeedsApproval(_)) => {
                self.ledger.cancel(&approval.id, "The rules have changed.").await?;
                let text = "The rules now want another person's approval, so nothing was run. Make the call again to ask anew.";
                return Err(Refusal::advice(Outcome::Denied, text.into()));
            }
            Err(PrepareError::NoCatalog | PrepareError::NotOffered) => return Err(gone()),
            Err(PrepareError::Refused(refusal)) => return Err(refusal),
        };

        // The caller may be gone, so the server can ask it nothing.
        let mut meta = RawObject::from([
            (meta::VERSION, raw(protocol::MODERN)),
            (meta::CAPABILITIES, raw(&json!({}))),
        ]);
        if let Some(token) = progress_token {
            meta.set(meta::PROGRESS, token);
        }
        let (method, extra) = ("tools/call", RawObject::default());
        Ok((
            upstream,
            Request { caller, id, method, params, meta, extra, mirrored, context, credentials },
        ))
    }
}

async fn run(
    approvals: Approvals,
    id: String,
    upstream: Arc<Upstream>,
    request: Request,
    mut entry: Entry,
    progress: mpsc::Sender<Message>,
    public_url: String,
) -> Started {
    let caller = request.caller.clone();
    let run = match approvals.ledger.start(&id).await {
        Ok(Some(run)) => run,
        Ok(None) => return Started::Declined(entry.into(), None),
        Err(error) => return Started::Declined(entry.into(), Some(error.into())),
    };
    entry.end(Outcome::OutcomeUnknown, None);
    match run.attend(dispatch(Arc::clone(&upstream), request, progress)).await {
        Ok(mut answer) => {
            let outcome = outcome_of(&answer);
            entry.end(outcome, None);
            if answer.needs_input() {
                let text = "The server asked for more input, which an approved call cannot give, so it did not finish.";
                answer = Answer::of(advice_result(outcome, text, entry.id()));
            }
            if outcome != Outcome::Ok {
                let _ = approvals.mark_failed(&id).await;
            }
            run.complete(&encode_answer(&answer)).await;
        }
        Err(fault) => {
            entry.end(fault.outcome(), Some(&fault.to_string()));
            if fault.outcome() != Outcome::OutcomeUnknown {
                run.release().await;
                let mut refusal = Refusal::of_fault(
                    &fault,
                    &public_url,
                    &upstream.namespace,
                    &caller,
                    entry.id(),
                );
                if let Refusal::Advice { text, .. } = &mut refusal {
                    text.push_str(" The approval still holds.");
                }
                return Started::Unsent(refusal);
            }
            run.give_up().await;
        }
    }
    Started::Ran
}

async fn dispatch(
    upstream: Arc<Upstream>,
    request: Request,
    progress: mpsc::Sender<Message>,
) -> Result<Answer, Fault> {
    let (sender, outcome) = oneshot::channel();
    let reports = Outbox::stream(|mut outbox| async move {
        let _ = sender.send(upstream.call(&request, &mut outbox).await);
    });
    reports.for_each(async |report| drop(progress.try_send(report))).await;
    outcome.await.unwrap_or_else(|_| Err(Fault::Broken("the call ended without an answer".into())))
}
