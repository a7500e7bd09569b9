//! From an HTTP request to the code for its method.

use std::sync::Arc;

use axum::{
    extract::Request,
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::future::BoxFuture;
use identity::Caller;
use tokio::sync::watch;
use wire::{Accept, Message, RawJson, RawObject, RpcError, raw};

use super::{
    forward, handshake,
    incoming::{self, Envelope, Incoming},
    listen, lists,
    view::{List, View},
};
use crate::{
    audit::{Entry, Outcome},
    call::{Refusal, advice_error, advice_result},
    limits::{Permit, PersonKey, ReplyBudget, ReplyLimits, no_room},
    protocol::{self, Era, meta},
    snapshot::Snapshot,
    state::{
        GatewayState,
        client_sessions::{Handshake, Preferences},
    },
};

/// How long a host may keep a list.
const LIST_TTL_MS: u32 = 30_000;

/// One request from a verified caller.
pub(super) struct RequestContext {
    pub(super) gateway: Arc<GatewayState>,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) caller: Caller,
    pub(super) person: PersonKey,
    pub(super) only: Option<String>,
    pub(super) headers: HeaderMap,
    pub(super) accept: Accept,
    pub(super) note: Option<Handshake>,
    pub(super) era: Era,
    pub(super) id: RawJson,
    pub(super) entry: Entry,
    /// The memory that its body takes.
    pub(super) body_permit: Option<Permit>,
}

/// Serves `/mcp`, or with `only`, `/mcp/<namespace>`.
pub(crate) async fn serve(
    gateway: Arc<GatewayState>,
    only: Option<String>,
    request: Request,
) -> Response {
    let entry = Entry::start(&gateway.audit);
    service::record_request_id(entry.id());
    let request_id = entry.request_id.clone();
    let mut response = admit(gateway, only, request, entry).await;
    response.headers_mut().insert(protocol::REQUEST_ID_HEADER, request_id);
    // As with writes to an upstream, replies cost less when they go out one after another.
    tokio::task::yield_now().await;
    response
}

async fn admit(
    gateway: Arc<GatewayState>,
    only: Option<String>,
    request: Request,
    mut entry: Entry,
) -> Response {
    let snapshot = gateway.snapshot();
    let (parts, body) = request.into_parts();
    if parts.headers.get(header::ORIGIN).is_some_and(|origin| !snapshot.allows_origin(origin)) {
        let advice = "Pages from this origin may not call the gateway. The operator can add it to `allowed_origins`.";
        entry.end(Outcome::Denied, Some(advice));
        return RpcError::http(StatusCode::FORBIDDEN, advice).into_response();
    }
    let caller = match gateway.authenticate(&snapshot, &parts.headers).await {
        Ok(caller) => caller,
        Err(error) => {
            entry.end(Outcome::Unauthenticated, Some(&error.to_string()));
            return snapshot
                .with_resource(only.as_deref(), |resource| resource.refuse_token(&error));
        }
    };

    let person = PersonKey::of(&caller);
    let note = gateway.sessions.open(&person, &parts.headers);
    let (accept, headers) = (Accept::of(&parts.headers), parts.headers);
    let (era, id) = (Era::Legacy, RawJson::null());
    let mut ctx = RequestContext {
        gateway,
        snapshot,
        caller,
        person,
        only,
        headers,
        accept,
        note,
        era,
        id,
        entry,
        body_permit: None,
    };
    if ctx.only.as_ref().is_some_and(|only| ctx.snapshot.upstream(only).is_none()) {
        let error = RpcError::http(
            StatusCode::NOT_FOUND,
            "No server has this namespace. `/mcp` serves them all.",
        );
        return ctx.refuse(None, Refusal::Protocol(Outcome::NotFound, error)).await;
    }
    match parts.method {
        Method::POST => {}
        Method::GET if ctx.note.is_some() && accept != Accept::Json => {
            return Box::pin(listen::legacy(ctx)).await;
        }
        _ => return wire::post_only(),
    }

    let body = ctx.gateway.read_body(&ctx.snapshot, ctx.person.clone(), body).await;
    let json = body.and_then(|(bytes, body_permit)| {
        ctx.body_permit = Some(body_permit);
        let limits = &ctx.snapshot.config.limits;
        wire::checked_json(bytes, limits.json_depth.get().into(), limits.json_values.get())
    });
    match json.map_err(|error| (None, error)).and_then(incoming::parse) {
        Ok(Incoming::Request(id, envelope)) => {
            ctx.id = id;
            return dispatch(ctx, envelope).await;
        }
        Ok(Incoming::Notification(envelope)) => ctx.notified(&envelope),
        Ok(Incoming::Response(id, message)) => {
            let id = id.text().unwrap_or_default().into_owned();
            ctx.gateway.sessions.answers.wake((ctx.person, id), message);
        }
        Err((id, error)) => {
            ctx.id = id.unwrap_or_default();
            return ctx.refuse(None, error.into()).await;
        }
    }
    StatusCode::ACCEPTED.into_response()
}

async fn dispatch(mut ctx: RequestContext, envelope: Envelope) -> Response {
    ctx.entry.method(&envelope.method);
    match envelope.era(&ctx.headers) {
        Ok(era) => ctx.era = era,
        Err(error) => return ctx.refuse(Some(&envelope), error.into()).await,
    }
    match &*envelope.method {
        "tools/call" | "prompts/get" | "resources/read" | "completion/complete" => {
            forward::forward(ctx, envelope).await
        }
        // Boxed, like every rare path, so that a call's future stays small.
        _ => Box::pin(answer_here(ctx, envelope)).await,
    }
}

async fn answer_here(mut ctx: RequestContext, envelope: Envelope) -> Response {
    use Era::{Legacy, Modern};

    let params = &envelope.params;
    let outcome = match (&*envelope.method, ctx.era) {
        ("subscriptions/listen", Modern) => return listen::modern(ctx, envelope).await,
        ("tools/list", _) => lists::list(&ctx, List::Tools, params).await,
        ("prompts/list", _) => lists::list(&ctx, List::Prompts, params).await,
        ("resources/list", _) => lists::list(&ctx, List::Resources, params).await,
        ("resources/templates/list", _) => lists::list(&ctx, List::Templates, params).await,
        ("server/discover", Modern) => Ok(handshake::discover(&ctx).await),
        ("initialize", Legacy) => Ok(handshake::initialize(&ctx, params).await),
        ("ping", Legacy) => Ok(ctx.answer(RawObject::default()).await),
        ("logging/setLevel", Legacy) => handshake::set_log_level(&ctx, params).await,
        ("resources/subscribe", Legacy) => listen::subscribe(&mut ctx, &envelope).await,
        ("resources/unsubscribe", Legacy) => listen::unsubscribe(&ctx, params).await,
        (method, era) => {
            let status = if era == Modern { StatusCode::NOT_FOUND } else { StatusCode::OK };
            let message =
                format!("The method `{method:.60}` is not offered in this protocol version.");
            Err(RpcError::new(status, RpcError::METHOD_NOT_FOUND, message).into())
        }
    };
    match outcome {
        Ok(response) => response,
        Err(refusal) => ctx.refuse(Some(&envelope), refusal).await,
    }
}

impl RequestContext {
    pub(super) fn view(&self) -> View<'_> {
        View { snapshot: &self.snapshot, caller: &self.caller, only: self.only.as_deref() }
    }

    pub(super) fn reply_budget(&self) -> ReplyBudget {
        let limits = ReplyLimits::new(&self.snapshot.config.limits);
        ReplyBudget::new(&self.gateway.backends.upstreams.replies, self.person.clone(), limits)
    }

    pub(super) fn preferences(&self) -> Option<watch::Sender<Preferences>> {
        Some(self.gateway.sessions.preferences(&self.person, self.note.as_ref()?))
    }

    /// What names this request, or the request `id`, among one client's calls.
    pub(super) fn call_key(&self, id: &RawJson) -> (PersonKey, Option<u64>, String) {
        (self.person.clone(), self.note.as_ref().map(|note| note.nonce), id.get().to_owned())
    }

    fn notified(&self, envelope: &Envelope) {
        if let ("notifications/cancelled", Some(id)) =
            (&*envelope.method, envelope.params.get("requestId"))
        {
            self.gateway.sessions.cancellations.wake(self.call_key(id), ());
        }
    }

    /// Records in the audit entry who is calling, and through which client.
    pub(super) fn audit_caller(&mut self, envelope: Option<&Envelope>) {
        let info = envelope.and_then(|envelope| envelope.meta.object(meta::CLIENT));
        let declared = info.as_ref().and_then(|info| info.text("name"));
        let noted = self.note.as_ref().and_then(|note| Some(note.client.as_ref()?.name.as_str()));
        let user_agent = self.headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok());
        self.entry.by(&self.caller, declared.as_deref().or(noted).or(user_agent));
    }

    /// Answers with a result of the gateway's own.
    pub(super) async fn answer(&self, mut result: RawObject) -> Response {
        if self.era == Era::Modern {
            result.set("resultType", raw("complete"));
            result.set_meta(meta::SERVER, raw(&protocol::implementation()));
        }
        let body = self.reply_budget().admit(wire::result_body(&self.id, &result));
        let body = body.unwrap_or_else(|limit| {
            advice_error(Outcome::Overloaded, &no_room(limit), self.entry.id()).body(&self.id)
        });
        let answer = Message::Answer(StatusCode::OK, body);
        wire::deliver(self.accept, futures::stream::iter([answer])).await
    }

    pub(super) async fn answer_cacheable(&self, mut result: RawObject) -> Response {
        if self.era == Era::Modern {
            result.set("ttlMs", raw(&LIST_TTL_MS));
            // What is listed depends on who asks.
            result.set("cacheScope", raw("private"));
        }
        self.answer(result).await
    }

    pub(super) fn refuse(
        self,
        envelope: Option<&Envelope>,
        refusal: Refusal,
    ) -> BoxFuture<'_, Response> {
        Box::pin(self.deliver_refusal(envelope, refusal))
    }

    async fn deliver_refusal(mut self, envelope: Option<&Envelope>, refusal: Refusal) -> Response {
        self.audit_caller(envelope);
        let for_model = envelope.is_some_and(|envelope| envelope.method == "tools/call");
        let advise = |outcome, text: &str, entry: &mut Entry| {
            entry.end(outcome, Some(text));
            if for_model {
                Ok(advice_result(outcome, text, entry.id()))
            } else {
                Err(advice_error(outcome, text, entry.id()))
            }
        };
        let (error, retry_seconds) = match refusal {
            Refusal::Scope(namespace) => {
                self.entry.end(Outcome::NoScope, Some(&format!("needs the scope `{namespace}`")));
                return self.snapshot.with_resource(self.only.as_deref(), |resource| {
                    resource.refuse_scope(&self.caller, &namespace, Some(&self.id))
                });
            }
            Refusal::Protocol(outcome, error) => {
                self.entry.end(outcome, Some(error.message()));
                (Err(error), None)
            }
            Refusal::SignIn(text) => {
                let mut advice = advise(Outcome::Unauthenticated, &text, &mut self.entry);
                if let Ok(result) = &mut advice {
                    let challenge = self.snapshot.with_resource(self.only.as_deref(), |resource| {
                        resource.sign_in_challenge()
                    });
                    result.set_meta(wire::SIGN_IN_META, raw(&[challenge]));
                }
                (advice, None)
            }
            Refusal::Advice { outcome, text, retry_seconds } => {
                (advise(outcome, &text, &mut self.entry), retry_seconds)
            }
        };
        let mut response = match error {
            Ok(result) => self.answer(result).await,
            Err(error) if self.id.get() == "null" => error.into_response(),
            Err(error) => {
                let answer = Message::Answer(error.status, error.body(&self.id));
                wire::deliver(self.accept, futures::stream::iter([answer])).await
            }
        };
        if let Some(seconds) = retry_seconds {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
