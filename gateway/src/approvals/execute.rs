//! Running an approved call: once, under today's token and rules, and to its end.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use wire::{Message, RawJson, RawObject, raw};

use super::Approval;
use crate::{
    audit::{Entry, Outcome},
    call::refusal::{Refusal, advice_result},
    mcp::answer::outcome_of,
    policy::{Arguments, Decision},
    protocol::{self, Headers, NAME_HEADER, Outbox, meta, mirror},
    state::GatewayState,
    upstream::{Answer, Fault, Request, Upstream},
};

/// Progress that a slow or absent caller has not taken is dropped past this.
const PROGRESS_BACKLOG: usize = 64;

/// What the request that redeems an approval lends to the run.
pub(crate) struct Attempt {
    pub(crate) gateway: Arc<GatewayState>,
    pub(crate) headers: HeaderMap,
    pub(crate) id: RawJson,
    pub(crate) context: Headers,
    pub(crate) progress_token: Option<RawJson>,
}

pub(crate) enum Started {
    /// The approval has the outcome, and the audit has the entry.
    Ran,
    /// The server took nothing, and the approval can be used again.
    Unsent(String),
    /// Without a refusal, another request was first.
    Declined(Box<Entry>, Option<Refusal>),
}

impl Attempt {
    /// Passes on progress until the run ends. Dropping this does not stop the run.
    pub(crate) async fn start(
        &self,
        approval: &Approval,
        mut entry: Entry,
        outbox: &mut Outbox,
    ) -> Started {
        let (upstream, request) = match self.authorize(approval, &mut entry).await {
            Ok(call) => call,
            Err(refusal) => return Started::Declined(entry.into(), Some(refusal)),
        };
        let (progress, mut reports) = mpsc::channel(PROGRESS_BACKLOG);
        let running =
            run(Arc::clone(&self.gateway), approval.id.clone(), upstream, request, entry, progress);
        let task = self.gateway.runs.spawn(running);
        while let Some(report) = reports.recv().await {
            outbox.send(report).await;
        }
        task.await.unwrap_or(Started::Ran)
    }

    /// The wait may have been long, so nothing that was checked before it counts.
    async fn authorize(
        &self,
        approval: &Approval,
        entry: &mut Entry,
    ) -> Result<(Arc<Upstream>, Request), Refusal> {
        let (gateway, live) = (&self.gateway, self.gateway.live());
        let caller = gateway.authenticate(&live, &self.headers).await.map_err(|error| {
            Refusal::advice(
                Outcome::Unauthenticated,
                format!("The call is approved, but was not run. {error}"),
            )
        })?;
        let (namespace, local) = approval.tool.split_once('_').unwrap_or_default();
        let gone = || {
            let text = format!(
                "`{}` is approved, but no server offers it now, so nothing was run.",
                approval.tool
            );
            Refusal::advice(Outcome::NotFound, text)
        };
        let upstream = live.upstream(namespace).ok_or_else(gone)?;
        upstream.await_connection().await;
        let catalog = upstream.catalog().ok_or_else(gone)?;
        let tool = catalog
            .tools
            .get(local)
            .filter(|tool| tool.canonical == approval.tool)
            .ok_or_else(gone)?;
        let arguments = gateway.approvals.arguments(&approval.id).await?;
        entry.arguments(arguments.as_ref(), live.config.audit.store_arguments);

        match live.policy.decide(&caller, catalog.offer(tool), Arguments::Given(arguments.as_ref()))
        {
            Decision::NoScope => return Err(Refusal::Scope(namespace.into())),
            Decision::Deny { rule, why } => {
                entry.rule(Some(rule));
                return Err(Refusal::denied(rule, &approval.tool, &why));
            }
            Decision::Ask { terms, .. } if !approval.satisfies(&terms) => {
                gateway.approvals.ledger.cancel(&approval.id, "The rules have changed.").await?;
                let text = "The rules now want another person's approval, so nothing was run. Make the call again to ask anew.";
                return Err(Refusal::advice(Outcome::Denied, text.into()));
            }
            Decision::Ask { .. } | Decision::Allow(_) => {}
        }

        let credentials = upstream.credentials(live.site(), &caller, &self.headers).await?;
        let mut mirrored = mirror::parameters(&tool.mirrored, arguments.as_ref(), None);
        mirrored.push((NAME_HEADER, tool.own_header.clone()));
        // Only what the person saw. The caller may be gone, so the server can ask it nothing.
        let (mut params, mut meta) = (RawObject::default(), RawObject::default());
        params.set("name", tool.own_json.clone());
        if let Some(arguments) = arguments {
            params.set("arguments", arguments);
        }
        meta.set(meta::VERSION, raw(protocol::MODERN));
        meta.set(meta::CAPABILITIES, raw(&json!({})));
        if let Some(token) = &self.progress_token {
            meta.set(meta::PROGRESS, token.clone());
        }
        let (id, context, extra) = (self.id.clone(), self.context.clone(), RawObject::default());
        Ok((
            Arc::clone(upstream),
            Request {
                caller,
                id,
                method: "tools/call",
                params,
                meta,
                extra,
                mirrored,
                context,
                credentials,
            },
        ))
    }
}

async fn run(
    gateway: Arc<GatewayState>,
    id: String,
    upstream: Arc<Upstream>,
    request: Request,
    mut entry: Entry,
    progress: mpsc::Sender<Message>,
) -> Started {
    let run = match gateway.approvals.ledger.start(&id).await {
        Ok(Some(run)) => run,
        Ok(None) => return Started::Declined(entry.into(), None),
        Err(error) => return Started::Declined(entry.into(), Some(error.into())),
    };
    entry.end(Outcome::OutcomeUnknown, None);
    match run.attend(call(Arc::clone(&upstream), request, progress)).await {
        Ok(mut answer) => {
            let outcome = outcome_of(&answer);
            entry.end(outcome, None);
            if answer.needs_input() {
                let text = "The server asked for more input, which an approved call cannot give, so it did not finish.";
                answer = Answer::of(advice_result(outcome, text, entry.id()));
            }
            if outcome != Outcome::Ok {
                let _ = gateway.approvals.mark_failed(&id).await;
            }
            run.complete(&keep(&answer)).await;
        }
        Err(fault) => {
            entry.end(fault.outcome(), Some(&fault.to_string()));
            if fault.outcome() != Outcome::OutcomeUnknown {
                run.release().await;
                return Started::Unsent(
                    fault.advice(&upstream.namespace, entry.id()) + " The approval still holds.",
                );
            }
            run.give_up().await;
        }
    }
    Started::Ran
}

async fn call(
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

/// The stored form: an object with either `result` or `error`.
fn keep(answer: &Answer) -> String {
    match &answer.body {
        Ok(result) => format!(r#"{{"result":{}}}"#, raw(result)),
        Err(error) => format!(r#"{{"error":{}}}"#, raw(error)),
    }
}

pub(crate) fn revive(kept: &str) -> Answer {
    let mut kept = RawObject::parse(kept).unwrap_or_default();
    let body =
        kept.take_object("result").ok_or_else(|| kept.take_object("error").unwrap_or_default());
    Answer { status: StatusCode::OK, body, envelope: RawObject::default() }
}
