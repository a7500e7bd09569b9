//! Following an approval for its caller: waiting, starting the run, and telling how it stands.

use std::{sync::Arc, time::Duration};

use approval::State;
use axum::{http::HeaderMap, response::Response};
use serde_json::json;
use store::Timestamp;
use tokio::time::{Instant, sleep_until, timeout_at};
use wire::{RawJson, raw};

use super::{
    answer::translate, await_tool::AWAIT_TOOL, context::RequestContext, incoming::Envelope,
    url_elicitation::UrlElicitation,
};
use crate::{
    approvals::{Approval, Execution, Started},
    audit::{Entry, Outcome},
    call::{Refusal, advice_error, advice_result},
    limits::{PersonKey, no_room},
    protocol::{Era, Headers, Outbox, meta},
    state::GatewayState,
    upstream::Answer,
};

/// The longest wait for a decision. It leaves one of the 45 seconds to answer in.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(44);
pub(super) const MOST_WAITS: usize = 1024;
pub(super) const ELICITATION_KEY: &str = "approval";

/// What a request does while its approval is pending.
#[derive(Clone, Copy)]
pub(super) enum WaitMode {
    /// Wait this long for a decision. A call that is under way always gets the longest wait.
    Wait(Duration),
    /// Have the client show the page.
    Elicit,
}

/// One request that waits on an approval.
struct ApprovalWait {
    gateway: Arc<GatewayState>,
    headers: HeaderMap,
    id: RawJson,
    context: Headers,
    progress_token: Option<RawJson>,
    person: PersonKey,
    caller_may_approve: bool,
    /// The audit entry. It moves to the run, if this request is the one to start it.
    entry: Option<Entry>,
    request_id: String,
    arrived: Instant,
}

pub(super) async fn await_decision(
    mut ctx: RequestContext,
    envelope: &Envelope,
    approval: Approval,
    wait_mode: WaitMode,
) -> Response {
    let (namespace, local) = (approval.tool.namespace(), approval.tool.local());
    // Even its result is only for a token that could make the call.
    let catalog = ctx.snapshot.upstream(namespace).and_then(|upstream| upstream.catalog());
    let is_read_only = catalog.is_some_and(|catalog| {
        catalog.tools.get(local).is_some_and(|tool| catalog.offer(tool).read_only)
    });
    if !ctx.caller.may_use(namespace, is_read_only) {
        return ctx.refuse(Some(envelope), Refusal::Scope(namespace.into())).await;
    }
    let context = ctx.context_headers(envelope);
    ctx.entry.target(
        ctx.snapshot.upstream(namespace).map(|upstream| &upstream.namespace),
        approval.tool.as_str(),
    );
    ctx.entry.approval(&approval.id);
    ctx.entry.rule(Some(&approval.rule));
    ctx.entry.end(Outcome::ApprovalPending, None);

    // Each wait reads the database again and again. Past their share, a caller is answered at once.
    let permit = ctx.gateway.approval_waits.try_acquire_share(ctx.person.clone(), MOST_WAITS);
    let wait_mode = if permit.is_some() { wait_mode } else { WaitMode::Wait(Duration::ZERO) };

    let caller_may_approve = approval.may_approve(&ctx.caller);
    let budget = ctx.reply_budget();
    let RequestContext { gateway, person, headers, id, era, accept, entry, .. } = ctx;
    let progress_token = envelope.meta.get(meta::PROGRESS).map(RawJson::detached);
    let mut waiting = ApprovalWait {
        gateway,
        headers,
        id,
        context,
        progress_token,
        person,
        caller_may_approve,
        request_id: entry.id().to_owned(),
        entry: Some(entry),
        arrived: Instant::now(),
    };
    let messages = Outbox::stream(move |mut outbox| async move {
        let answer = match (wait_mode, era) {
            (WaitMode::Wait(wait), _) => waiting.follow(approval, wait, &mut outbox).await,
            (WaitMode::Elicit, Era::Modern) => Ok(waiting.elicitation(&approval).input_required()),
            (WaitMode::Elicit, Era::Legacy) => waiting.elicit(approval, &mut outbox).await,
        };
        let answer = answer.unwrap_or_else(|refusal| waiting.refused(&refusal));
        drop((waiting.entry, permit));
        // A kept result can be asked for again, so it need not wait for room.
        let (id, request_id) = (&waiting.id, &waiting.request_id);
        let admit = |body| {
            budget.admit(body).unwrap_or_else(|limit| {
                advice_error(Outcome::Overloaded, &no_room(limit), request_id).body(id)
            })
        };
        let message = translate(answer, id, false, era).map(admit);
        outbox.send(message).await;
    });
    wire::deliver(accept, messages).await
}

impl ApprovalWait {
    /// Runs the approved call. The wait may have been long, so the token is checked again.
    async fn execute(&self, approval: &Approval, entry: Entry, outbox: &mut Outbox) -> Started {
        let snapshot = self.gateway.snapshot();
        let caller = match self.gateway.authenticate(&snapshot, &self.headers).await {
            Ok(caller) => caller,
            Err(error) => {
                let text = format!("The call is approved, but was not run. {error}");
                let refusal = Refusal::advice(Outcome::Unauthenticated, text);
                return Started::Declined(entry.into(), Some(refusal));
            }
        };
        let execution = Execution {
            snapshot,
            caller,
            headers: &self.headers,
            id: self.id.clone(),
            context: self.context.clone(),
            progress_token: self.progress_token.clone(),
        };
        self.gateway.approvals.execute(approval, execution, entry, outbox).await
    }

    /// Waits for a decision, runs the call if it is approved, and reports the result.
    async fn follow(
        &mut self,
        approval: Approval,
        wait: Duration,
        outbox: &mut Outbox,
    ) -> Result<Answer, Refusal> {
        let last_moment = self.arrived + LONGEST_WAIT;
        let mut approval = self.wait_while(approval, State::Pending, self.arrived + wait).await?;
        while approval.status.state == State::Approved || approval.status.state == State::Running {
            if approval.status.state == State::Approved {
                let Some(entry) = self.entry.take() else { break };
                match timeout_at(last_moment, self.execute(&approval, entry, outbox)).await {
                    Ok(Started::Declined(entry, Some(refusal))) => {
                        self.entry = Some(*entry);
                        return Err(refusal);
                    }
                    Ok(Started::Declined(entry, None)) => self.entry = Some(*entry),
                    Ok(Started::Unsent(refusal)) => return Err(refusal),
                    Ok(Started::Ran) | Err(_) => {}
                }
            }
            approval =
                self.wait_while(self.reread(&approval).await?, State::Running, last_moment).await?;
            if Instant::now() >= last_moment {
                break;
            }
        }
        self.report(&approval).await
    }

    /// The approval, once it has left `state` or the time is up.
    async fn wait_while(
        &self,
        mut approval: Approval,
        state: State,
        until: Instant,
    ) -> store::Result<Approval> {
        while approval.status.state == state && Instant::now() < until {
            tokio::select! {
                () = self.gateway.approvals.changed() => {}
                () = sleep_until(until) => {}
                // Shutdown waits for a running call, but not for a decision.
                () = self.gateway.closing.cancelled(), if state == State::Pending => break,
            }
            approval = self.reread(&approval).await?;
        }
        Ok(approval)
    }

    async fn reread(&self, approval: &Approval) -> store::Result<Approval> {
        self.gateway.approvals.get(&approval.id).await?.ok_or(store::Error::RowNotFound)
    }

    fn link(&self, approval: &Approval) -> String {
        format!("{}{}", self.gateway.snapshot().public_url, approval.path())
    }

    fn elicitation(&self, approval: &Approval) -> UrlElicitation {
        UrlElicitation {
            key: ELICITATION_KEY,
            id: approval.id.clone(),
            url: self.link(approval),
            message: format!("`{}` needs the approval of {}.", approval.tool, approval.approvers()),
        }
    }

    /// Asks a legacy client to show the approval's page, and waits.
    async fn elicit(&mut self, approval: Approval, outbox: &mut Outbox) -> Result<Answer, Refusal> {
        let (elicitation, until) = (self.elicitation(&approval), self.arrived + LONGEST_WAIT);
        let decided =
            async { self.wait_while(self.reread(&approval).await?, State::Pending, until).await };
        let decided =
            elicitation.ask_while(&self.gateway.sessions, &self.person, outbox, decided).await;
        let approval = decided.transpose()?.unwrap_or(approval);
        if approval.status.state != State::Pending {
            elicitation.complete(outbox).await;
        }
        self.follow(approval, Duration::ZERO, outbox).await
    }

    /// The call's result, or else the approval's state in words for the model.
    async fn report(&mut self, approval: &Approval) -> Result<Answer, Refusal> {
        let Approval { id, tool, status, .. } = approval;
        let (link, approvals) = (self.link(approval), &self.gateway.approvals);
        let again = format!(r#"call `{AWAIT_TOOL}` with {{"approval_id": "{id}"}}"#);
        let reason = status
            .reason
            .as_ref()
            .map(|reason| format!(" The reason given: {reason}"))
            .unwrap_or_default();
        let (outcome, text) = match status.state {
            State::Completed => {
                let result = approvals.result(id).await?;
                self.end(Outcome::Replayed, None);
                return Ok(result);
            }
            State::Pending => (
                Outcome::ApprovalPending,
                format!(
                    "Approval required: `{tool}` has not been run. Approval {id} is pending, for up to \
                     {} min more. Give the person this link, where {} can decide:\n{link}\nThen {again}, \
                     or repeat this call unchanged. Either runs it once it is approved.",
                    status.deadline.duration_since(Timestamp::now()).as_millis().div_ceil(60_000),
                    approval.approvers(),
                ),
            ),
            State::Approved | State::Running => (
                Outcome::ApprovalPending,
                format!("`{tool}` is approved, and has not finished. For its result, {again}."),
            ),
            State::OutcomeUnknown => (
                Outcome::OutcomeUnknown,
                format!(
                    "`{tool}` may have run, but no answer was kept (outcome unknown). Approval \
                     {id} will not run it again. Check whether it took effect before you ask anew."
                ),
            ),
            State::Denied => {
                approvals.mark_told(id).await?;
                let by = approval.decider.as_ref().map_or("someone", |decider| &decider.name);
                (
                    Outcome::Denied,
                    format!(
                        "`{tool}` was denied by {by}, so nothing was run. Do not ask again unless they say so.{reason}"
                    ),
                )
            }
            State::Expired => (
                Outcome::Expired,
                format!(
                    "Approval {id} has expired, so `{tool}` was not run. Make the call again to ask anew."
                ),
            ),
            State::Cancelled => (
                Outcome::Cancelled,
                format!(
                    "Approval {id} was cancelled, so `{tool}` was not run. Make the call again to ask anew.{reason}"
                ),
            ),
        };
        self.end(outcome, None);
        // A cancelled approval, unlike a cancelled call, is known not to have run.
        let outcome = if outcome == Outcome::Cancelled { Outcome::Denied } else { outcome };
        let mut result = advice_result(outcome, &text, &self.request_id);
        let facts = json!({ "id": id, "state": status.state.name(), "url": link, "caller_may_approve": self.caller_may_approve });
        result.set_meta(wire::APPROVAL_META, raw(&facts));
        Ok(Answer::of(result))
    }

    /// A refusal as a tool result. The response may have begun, so even a missing scope cannot be a
    /// 403.
    fn refused(&mut self, refusal: &Refusal) -> Answer {
        let (outcome, text) = refusal.in_words();
        self.end(outcome, Some(&text));
        Answer::of(refusal.to_result(&self.request_id))
    }

    fn end(&mut self, outcome: Outcome, detail: Option<&str>) {
        if let Some(entry) = &mut self.entry {
            entry.end(outcome, detail);
        }
    }
}
