//! Following an approval for its caller, until there is something to tell.

use std::{sync::Arc, time::Duration};

use approval::State;
use axum::{http::HeaderMap, response::Response};
use identity::Caller;
use tokio::time::{Instant, sleep_until};
use wire::{Message, RawJson};

use super::{
    answer::translate, approval_report::Report, approval_tools::CANCEL_TOOL,
    context::RequestContext, incoming::Envelope, url_elicitation::UrlElicitation,
};
use crate::{
    approvals::{Approval, LiveRequest, Update, Watch},
    audit::{Entry, Outcome},
    call::{Refusal, advice_error},
    config::Effect,
    limits::{PersonKey, no_room},
    policy::Kind,
    protocol::{Era, Headers, Outbox, meta, notification},
    state::GatewayState,
    upstream::Answer,
};

/// The longest wait for a decision. It leaves one of the 45 seconds to answer in.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(44);
pub(super) const MOST_WAITS: usize = 1024;
pub(super) const ELICITATION_KEY: &str = "approval";
/// How often a call that is about to start is read, since a failed try leaves its state as it was.
const START_POLL: Duration = Duration::from_millis(500);

/// What a request wants of its approval. A call that is under way always gets the longest wait.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WaitMode {
    /// It is the call itself, which waits this long for a decision.
    Call(Duration),
    /// It is the call itself, and has the client show the page.
    Elicit,
    /// It only waits, this long for a decision.
    Await(Duration),
    Cancel,
}

/// One request that waits on an approval.
struct ApprovalWait {
    gateway: Arc<GatewayState>,
    caller: Caller,
    person: PersonKey,
    headers: HeaderMap,
    context: Headers,
    progress_token: Option<RawJson>,
    /// Whether it is the call itself, and so may start one that waits for its agent.
    is_call: bool,
    is_first_to_tell: bool,
    /// The audit entry. It moves to the run, if this request is the one to start it.
    entry: Option<Entry>,
    request_id: String,
    arrived: Instant,
    /// When it must answer, even if the call is still running.
    last_moment: Instant,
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
    let policy = &ctx.snapshot.policy;
    let offer = match catalog.as_ref().and_then(|catalog| catalog.tools.get(local)) {
        Some(tool) => tool.offer(policy),
        None => {
            policy.offer(Kind::Tool, namespace, approval.tool.as_str(), Effect::Destroys).into()
        }
    };
    if !offer.is_within(ctx.view().endpoint.toolset())
        || !offer.is_within(ctx.caller.toolset.as_deref())
    {
        return ctx.refuse(Some(envelope), Refusal::outside_toolset(&offer.name)).await;
    }
    if !ctx.caller.may_use(namespace, offer.is_read_only()) {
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

    // Past their share, a caller is answered at once.
    let permit = ctx.gateway.approval_waits.try_acquire_share(ctx.person.clone(), MOST_WAITS);
    let longest = if permit.is_some() { LONGEST_WAIT } else { Duration::ZERO };

    let budget = ctx.reply_budget();
    let RequestContext { gateway, caller, person, headers, id, era, accept, entry, .. } = ctx;
    let mut waiting = ApprovalWait {
        gateway,
        caller,
        person,
        headers,
        context,
        progress_token: envelope.meta.get(meta::PROGRESS).map(RawJson::detached),
        is_call: matches!(wait_mode, WaitMode::Call(_) | WaitMode::Elicit),
        is_first_to_tell: false,
        request_id: entry.id().to_owned(),
        entry: Some(entry),
        arrived: Instant::now(),
        last_moment: Instant::now() + longest,
    };
    let messages = Outbox::stream(move |mut outbox| async move {
        let answer = match (wait_mode, era) {
            (WaitMode::Call(wait) | WaitMode::Await(wait), _) => {
                Box::pin(waiting.follow(&approval.id, wait, &mut outbox)).await
            }
            (WaitMode::Elicit, Era::Modern) => Ok(waiting.elicitation(&approval).input_required()),
            (WaitMode::Elicit, Era::Legacy) => {
                Box::pin(waiting.elicit(&approval, &mut outbox)).await
            }
            (WaitMode::Cancel, _) => waiting.withdraw(&approval).await,
        };
        let answer = answer.unwrap_or_else(|refusal| waiting.refused(&refusal));
        drop((waiting.entry, permit));
        // A kept result can be asked for again, so it need not wait for room.
        let mut had_room = true;
        let admit = |body| {
            budget.admit(body).unwrap_or_else(|limit| {
                had_room = false;
                advice_error(Outcome::Overloaded, &no_room(limit), &waiting.request_id).body(&id)
            })
        };
        let message = translate(answer, &id, false, era).map(admit);
        if waiting.is_first_to_tell && !had_room {
            let _ = waiting.gateway.approvals.mark_untold(&approval.id).await;
        }
        outbox.send(message).await;
    });
    wire::deliver(accept, messages).await
}

impl ApprovalWait {
    /// Waits up to `wait` for a decision, and then for the run, and reports how the approval stands.
    async fn follow(
        &mut self,
        id: &str,
        wait: Duration,
        outbox: &mut Outbox,
    ) -> Result<Answer, Refusal> {
        let mut watch = self.gateway.approvals.watch(id);
        let mut has_tried = false;
        loop {
            let approval = self.read(id).await?;
            let may_start = self.is_call || approval.has_early_terms();
            if approval.waits_for_agent() && may_start && !has_tried {
                has_tried = true;
                self.start(approval).await?;
                continue;
            }
            let patience = self.last_moment.min(self.arrived + wait);
            let (until, pause) = match approval.status.state {
                State::Pending => (patience, LONGEST_WAIT),
                State::Approved if approval.waits_for_agent() => (self.arrived, Duration::ZERO),
                State::Approved if approval.last_failure.is_some() => (patience, LONGEST_WAIT),
                State::Approved => (self.last_moment, START_POLL),
                State::Running => (self.last_moment, LONGEST_WAIT),
                _ => (self.arrived, Duration::ZERO),
            };
            // Shutdown waits for a call that is under way, but not for a decision.
            let ends_on_close = match approval.status.state {
                State::Approved => approval.last_failure.is_some(),
                state => state != State::Running,
            };
            if Instant::now() >= until || (ends_on_close && self.gateway.closing.is_cancelled()) {
                return self.report(&approval).await;
            }
            tokio::select! {
                () = self.next_change(&mut watch, outbox) => {}
                () = sleep_until(until.min(Instant::now() + pause)) => {}
                () = self.gateway.closing.cancelled(), if ends_on_close => {}
            }
        }
    }

    /// Passes on the run's progress until the approval may have changed.
    async fn next_change(&self, watch: &mut Watch, outbox: &mut Outbox) {
        while let Update::Progress(mut params) = watch.next().await {
            if let Some(token) = &self.progress_token {
                params.set(meta::PROGRESS, token.clone());
                outbox
                    .send(Message::Notification(notification("notifications/progress", &params)))
                    .await;
            }
        }
    }

    /// Starts a call that waits for its agent. The wait may have been long, so the token is checked again.
    async fn start(&mut self, approval: Approval) -> Result<(), Refusal> {
        let snapshot = self.gateway.snapshot();
        let caller =
            self.gateway.authenticate(&snapshot, &self.headers).await.map_err(|error| {
                Refusal::advice(
                    Outcome::Unauthenticated,
                    format!("The call is approved, but was not run. {error}"),
                )
            })?;
        let live =
            LiveRequest { caller: &caller, headers: &self.headers, context: self.context.clone() };
        self.gateway.approvals.start_for_agent(&snapshot, approval, live, &mut self.entry).await
    }

    async fn read(&self, id: &str) -> store::Result<Approval> {
        self.gateway.approvals.get(id).await?.ok_or(store::Error::RowNotFound)
    }

    fn elicitation(&self, approval: &Approval) -> UrlElicitation {
        let report = self.report_on(approval);
        let obstacle = report.obstacle.map(|why| format!(" {why}")).unwrap_or_default();
        UrlElicitation {
            key: ELICITATION_KEY,
            id: approval.id.clone(),
            url: report.link,
            message: format!(
                "`{}` needs the approval of {}.{obstacle}",
                approval.tool,
                approval.approvers()
            ),
        }
    }

    /// Asks a legacy client to show the approval's page, and waits.
    async fn elicit(
        &mut self,
        approval: &Approval,
        outbox: &mut Outbox,
    ) -> Result<Answer, Refusal> {
        let elicitation = self.elicitation(approval);
        let decided = async {
            let mut watch = self.gateway.approvals.watch(&approval.id);
            while self.read(&approval.id).await?.status.state == State::Pending {
                tokio::select! {
                    _ = watch.next() => {}
                    () = sleep_until(self.last_moment) => return Ok(false),
                    () = self.gateway.closing.cancelled() => return Ok(false),
                }
            }
            Ok::<_, store::Error>(true)
        };
        let decided =
            elicitation.ask_while(&self.gateway.sessions, &self.person, outbox, decided).await;
        if decided.transpose()? == Some(true) {
            elicitation.complete(outbox).await;
        }
        self.follow(&approval.id, Duration::ZERO, outbox).await
    }

    async fn withdraw(&mut self, approval: &Approval) -> Result<Answer, Refusal> {
        let approvals = &self.gateway.approvals;
        let approval = approvals.withdraw(approval, &self.caller).await?;
        let (outcome, result) = self.report_on(&approval).of_withdrawal();
        if outcome == Outcome::Ok {
            approvals.mark_told(&approval).await?;
        }
        if let Some(entry) = &mut self.entry {
            entry.target(None, CANCEL_TOOL);
            entry.end(outcome, None);
        }
        Ok(Answer::of(result))
    }

    fn report_on<'a>(&'a self, approval: &'a Approval) -> Report<'a> {
        let snapshot = self.gateway.snapshot();
        Report {
            approval,
            link: format!("{}{}", snapshot.public_url, approval.path()),
            caller_may_approve: approval.may_approve(&self.caller)
                && approval.yeses().all(|vote| vote.subject != self.caller.subject),
            obstacle: approval.terms.obstacle(&approval.caller, &snapshot.config),
            request_id: &self.request_id,
        }
    }

    /// The call's result, or else the approval's state in words for the model.
    async fn report(&mut self, approval: &Approval) -> Result<Answer, Refusal> {
        let (approvals, id) = (&self.gateway.approvals, &approval.id);
        let stored = match approval.status.state {
            State::Completed => Some(approvals.result(id).await?),
            _ => None,
        };
        let is_first = !approval.is_told()
            && !approval.status.state.is_open()
            && approvals.mark_told(approval).await?;
        self.is_first_to_tell = is_first;
        let report = self.report_on(approval);
        let (outcome, answer) = if let Some(mut answer) = stored {
            match &mut answer.body {
                Ok(result) => report.mark(result, !is_first, self.is_call),
                Err(error) => report.mark_error(error, !is_first),
            }
            (Outcome::Replayed, answer)
        } else {
            let (outcome, result) = report.without_result(!self.is_call);
            (outcome, Answer::of(result))
        };
        self.end(outcome, None);
        Ok(answer)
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
