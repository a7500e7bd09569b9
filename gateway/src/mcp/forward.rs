//! Carrying a request to its upstream, and the answer back.

use std::sync::Arc;

use axum::response::Response;
use serde_json::json;
use wire::{Accept, RawJson, RawObject, raw};

use super::{
    answer::{CallError, final_message},
    approval_tools::{AWAIT_TOOL, CANCEL_TOOL},
    approval_wait::await_decision,
    connect,
    context::RequestContext,
    held::{self, Next},
    incoming::Envelope,
    legacy_input,
    route::route,
    search::{self, CallTool},
};
use crate::{
    audit::Outcome,
    call::{Preparation, PreparedCall, Refusal},
    protocol::{self, Era, FIND_TOOL, Outbox, meta},
    upstream::Request,
};

/// Sends a request to its upstream, or holds it for approval, and streams the answer.
pub(super) async fn forward(mut ctx: RequestContext, mut envelope: Envelope) -> Response {
    let tool = envelope.params.text("name").filter(|_| envelope.method == "tools/call");
    let own_tool = [AWAIT_TOOL, CANCEL_TOOL].into_iter().find(|&own| tool.as_deref() == Some(own));
    if let Some(tool) = own_tool {
        return Box::pin(held::serve_own_tool(ctx, envelope, tool)).await;
    }
    if let Some(tool) = tool.filter(|_| ctx.view().endpoint.has_search()) {
        if tool == FIND_TOOL {
            return Box::pin(search::find(ctx, envelope)).await;
        }
        if let Some(through) = CallTool::named(&tool)
            && let Err(refusal) = search::unwrap_call(&mut ctx, &mut envelope, through)
        {
            return ctx.refuse(Some(&envelope), refusal).await;
        }
    }
    if envelope.params.get("requestState").is_some()
        && let Err(refusal) = Box::pin(connect::resume(&mut ctx, &mut envelope)).await
    {
        return ctx.refuse(Some(&envelope), refusal).await;
    }
    let (method, prepared) = match route(&mut ctx, &mut envelope).await {
        Ok((method, Preparation::Ready(prepared))) if !held::may_have_approval(&ctx, method) => {
            (method, prepared)
        }
        Ok((method, preparation)) => {
            match Box::pin(held::next_step(&mut ctx, &mut envelope, preparation)).await {
                Ok(Next::Send(prepared)) => (method, prepared),
                Ok(Next::Follow(approval, mode)) => {
                    return Box::pin(await_decision(ctx, &envelope, *approval, mode)).await;
                }
                Err(refusal) => return ctx.refuse(Some(&envelope), refusal).await,
            }
        }
        Err(Refusal::Connect(needed)) if connect::may_elicit(&ctx, &envelope, &needed) => {
            return connect::elicit(ctx, envelope, needed).await;
        }
        Err(refusal) => {
            if let Some(arguments) = envelope.params.get("arguments") {
                ctx.entry.arguments(Some(arguments), ctx.snapshot.config.audit.store_arguments);
            }
            let refusal = if ctx.called_through.is_some() { refusal.for_model() } else { refusal };
            return ctx.refuse(Some(&envelope), refusal).await;
        }
    };
    let PreparedCall { upstream, mirrored, credentials } = prepared;
    ctx.audit_caller(Some(&envelope));
    let context = ctx.context_headers(&envelope);
    let meta = modern_meta(&ctx, envelope.meta);
    let call_key = (ctx.era == Era::Legacy).then(|| ctx.call_key(&ctx.id));
    let budget = ctx.reply_budget();

    // Of the context, only this much goes on, so a long call keeps no old configuration alive.
    let RequestContext { caller, id, era, accept, mut entry, gateway, body_permit, .. } = ctx;
    let sessions = Arc::clone(&gateway.sessions);
    let Envelope { params, extra, .. } = envelope;
    let mut request =
        Request { caller, id, method, params, meta, extra, mirrored, context, credentials };

    let messages = Outbox::stream(move |mut outbox| async move {
        let outcome = match call_key {
            None => upstream.call(&request, &mut outbox).await.map_err(CallError::Upstream),
            Some(key) => tokio::select! {
                biased;
                () = sessions.cancellations.wait_for(key) => {
                    Err(CallError::Client(Outcome::Cancelled, "The call was cancelled; its outcome is unknown."))
                }
                outcome = legacy_input::call(&upstream, &mut request, &sessions, &mut outbox) => outcome,
            },
        };
        let answer =
            final_message(outcome, &request, era, &upstream.namespace, &gateway, &mut entry);
        drop((entry, body_permit));
        outbox.send(answer).await;
    });
    wire::deliver(accept, budget.count(messages)).await
}

/// `_meta` as a modern client would have sent it.
fn modern_meta(ctx: &RequestContext, mut meta: RawObject) -> RawObject {
    if ctx.era == Era::Legacy {
        let session = ctx.session.as_ref();
        // Questions and logs travel on a stream, so a client that takes none gets neither.
        let streams = ctx.accept != Accept::Json;
        let capabilities = session.filter(|_| streams).map(|session| session.capabilities.clone());
        meta.set(meta::VERSION, raw(protocol::MODERN));
        meta.set(meta::CAPABILITIES, capabilities.unwrap_or_else(|| raw(&json!({}))));
        if let Some(client) = session.and_then(|session| session.client.as_ref()) {
            meta.set(meta::CLIENT, raw(client));
        }
        if streams {
            let level =
                session.and_then(|session| ctx.gateway.sessions.log_level(&ctx.person, session));
            meta.set(meta::LOG_LEVEL, raw(level.as_deref().unwrap_or("info")));
        }
    }
    if let Some(capabilities) = without_tasks(&meta) {
        meta.set(meta::CAPABILITIES, capabilities);
    }
    meta
}

/// The client's capabilities without tasks, if it declares them. The gateway does not route
/// `tasks/*`, so an upstream must not answer with one.
fn without_tasks(meta: &RawObject) -> Option<RawJson> {
    let mut capabilities = meta.object(meta::CAPABILITIES)?;
    let legacy = capabilities.remove("tasks").is_some();
    let mut extensions = capabilities.object("extensions").unwrap_or_default();
    let modern = extensions.remove(protocol::TASKS_EXTENSION).is_some();
    if modern {
        capabilities.set("extensions", extensions.to_json());
    }
    (legacy || modern).then(|| capabilities.to_json())
}
