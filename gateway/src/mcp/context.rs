//! What is known about one request, and the answers that the gateway gives to it by itself.

use std::sync::Arc;

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::future::BoxFuture;
use identity::Caller;
use serde_json::Value;
use tokio::sync::watch;
use wire::{Accept, Message, RawJson, RawObject, raw};

use super::{incoming::Envelope, search::CallTool, view::View};
use crate::{
    audit::{Entry, Outcome},
    call::{Refusal, advice_error, advice_result},
    limits::{Permit, PersonKey, ReplyBudget, ReplyLimits, no_room},
    protocol::{self, Era, Headers, TRACEPARENT, meta},
    snapshot::Snapshot,
    state::{
        GatewayState,
        client_sessions::{ClientSession, Preferences},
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
    /// The server or the toolset of `/mcp/<name>`, or `None` at `/mcp`.
    pub(super) endpoint_name: Option<String>,
    pub(super) headers: HeaderMap,
    pub(super) accept: Accept,
    /// What a legacy client declared in `initialize`, read from its session id.
    pub(super) session: Option<ClientSession>,
    pub(super) era: Era,
    pub(super) id: RawJson,
    pub(super) entry: Entry,
    /// The tool that the client called, if that stands for the one in `params`.
    pub(super) called_through: Option<CallTool>,
    /// Whether the client has already been asked to show the page that connects an account.
    pub(super) was_asked_to_connect: bool,
    /// The memory that its body takes.
    pub(super) body_permit: Option<Permit>,
}

impl RequestContext {
    pub(super) fn view(&self) -> View<'_> {
        View {
            snapshot: &self.snapshot,
            caller: &self.caller,
            endpoint: self.snapshot.endpoint(self.endpoint_name.as_deref()),
        }
    }

    pub(super) fn reply_budget(&self) -> ReplyBudget {
        let limits = ReplyLimits::new(&self.snapshot.config.limits);
        ReplyBudget::new(&self.gateway.backends.upstreams.replies, self.person.clone(), limits)
    }

    pub(super) fn preferences(&self) -> Option<watch::Sender<Preferences>> {
        Some(self.gateway.sessions.preferences(&self.person, self.session.as_ref()?))
    }

    /// The key under which a cancellation finds this client's request `id`.
    pub(super) fn call_key(&self, id: &RawJson) -> (PersonKey, Option<u64>, String) {
        (
            self.person.clone(),
            self.session.as_ref().map(|session| session.nonce),
            id.get().to_owned(),
        )
    }

    /// Handles a notification from the client. Only a cancellation has any effect.
    pub(super) fn notified(&self, envelope: &Envelope) {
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
        let from_session =
            self.session.as_ref().and_then(|session| Some(session.client.as_ref()?.name.as_str()));
        let user_agent = self.headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok());
        self.entry.by(&self.caller, declared.as_deref().or(from_session).or(user_agent));
    }

    /// The headers that tell a trusted upstream about the request. This also starts the call's trace.
    pub(super) fn context_headers(&mut self, envelope: &Envelope) -> Headers {
        let in_header = self.headers.get(TRACEPARENT).and_then(|value| value.to_str().ok());
        let in_body = envelope.meta.text("traceparent");
        let parent = in_body.as_deref().or(in_header);
        let own = self.entry.forwarding(parent);
        let traceparent =
            own.as_deref().or(parent).and_then(|value| HeaderValue::from_str(value).ok());

        // A clone would hold the connection's whole buffer for as long as the call runs.
        let user_agent = self.headers.get(header::USER_AGENT);
        let user_agent =
            user_agent.and_then(|value| HeaderValue::from_bytes(value.as_bytes()).ok());
        let context = [
            (protocol::REQUEST_ID_HEADER, Some(self.entry.request_id.clone())),
            (header::USER_AGENT, user_agent),
            (TRACEPARENT, traceparent.filter(|value| value.len() < 256)),
        ];
        context.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// Whether the client can show a page to its person.
    pub(super) fn supports_url_elicitation(&self, envelope: &Envelope) -> bool {
        let capabilities = match self.era {
            Era::Modern => envelope.meta.get(meta::CAPABILITIES),
            Era::Legacy => self
                .session
                .as_ref()
                .filter(|_| self.accept != Accept::Json)
                .map(|session| &session.capabilities),
        };
        let capabilities =
            capabilities.and_then(|json| serde_json::from_str::<Value>(json.get()).ok());
        capabilities
            .is_some_and(|all| all.pointer("/elicitation/url").is_some_and(Value::is_object))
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

    /// Answers with a result that this caller may cache.
    pub(super) async fn answer_cacheable(&self, mut result: RawObject) -> Response {
        if self.era == Era::Modern {
            result.set("ttlMs", raw(&LIST_TTL_MS));
            // What is listed depends on who asks.
            result.set("cacheScope", raw("private"));
        }
        self.answer(result).await
    }

    /// Answers with a refusal, and audits it.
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
                return self.snapshot.with_resource(self.endpoint_name.as_deref(), |resource| {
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
                    let challenge =
                        self.snapshot.with_resource(self.endpoint_name.as_deref(), |resource| {
                            resource.sign_in_challenge()
                        });
                    result.set_meta(wire::SIGN_IN_META, raw(&[challenge]));
                }
                (advice, None)
            }
            Refusal::Connect(ref needed) => {
                self.entry.end(Outcome::NotConnected, Some(&needed.problem.to_string()));
                let id = self.entry.id();
                (
                    if for_model { Ok(refusal.to_result(id)) } else { Err(refusal.to_error(id)) },
                    None,
                )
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
