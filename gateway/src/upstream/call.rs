//! A caller's request to an upstream.

use std::{sync::Arc, time::Duration};

use axum::http::HeaderMap;
use futures::{FutureExt, StreamExt, future::ready, stream::BoxStream};
use identity::Caller;
use tokio::time::Instant;
use wire::{Message, RawObject};

use super::{
    Answer, Fault, Request, Tuning, Upstream,
    connection::Connection,
    fault::within,
    legacy::parked::{ParkedCall, Resumed},
    message::Reply,
    pending::PendingRequest,
};
use crate::{
    limits::{Permit, PersonKey},
    protocol::{Era, Outbox, capability_for, fallback_reply, meta, severity},
};

/// The limit on a whole call. Progress renews a call's time-out, but only up to this.
const LONGEST_CALL: Duration = Duration::from_hours(1);

impl Upstream {
    /// Has the server act on `request` at most once, and passes its notifications to `outbox`.
    pub(crate) async fn call(
        &self,
        request: &Request,
        outbox: &mut Outbox,
    ) -> Result<Answer, Fault> {
        let messages_before = self.health.messages();
        let mut outcome = self.run_call(request, outbox).await;
        if let Some(accounts) = &self.accounts {
            let was_unread = accounts.has_lost_session(&request.caller, &outcome);
            accounts.note_outcome(request, &outcome);
            if was_unread {
                outcome = Box::pin(self.run_call(request, outbox)).await;
                accounts.note_outcome(request, &outcome);
            }
        }
        match &outcome {
            Ok(answer) if self.has_resources() => self.links.note(&request.caller, answer),
            Ok(_) => {}
            Err(fault) => {
                self.health.note_failed_call(fault, messages_before);
                if fault.is_silence() {
                    self.personal.request_check(request);
                }
            }
        }
        self.check_credential(request, outcome)
    }

    fn has_resources(&self) -> bool {
        let catalog = self.catalog();
        catalog
            .as_ref()
            .is_some_and(|catalog| catalog.listing.capabilities.get("resources").is_some())
    }

    async fn run_call(&self, request: &Request, outbox: &mut Outbox) -> Result<Answer, Fault> {
        let (started, silence) = (Instant::now(), self.tuning().timeout);
        let (mut pending, permit, era) = match self.parked.resume(request).transpose()? {
            Some(Resumed::AskAgain(answer)) => return Ok(answer),
            Some(Resumed::Running(pending, permit)) => (pending, permit, Era::Legacy),
            // Boxed, so that a long call does not keep the room that sending needs.
            None => Box::pin(self.send(request)).await?,
        };

        while started.elapsed() < LONGEST_CALL.max(silence) {
            let reply = within(silence, pending.next()).await?;
            self.health.note_message();
            match reply {
                Reply::Answer { mut answer, .. } => {
                    if let Some(instance) = pending.instance(request) {
                        let restart_notices = &self.shared.restart_notices;
                        restart_notices.annotate(&self.namespace, request, &instance, &mut answer);
                    }
                    return Ok(answer);
                }
                Reply::Notification { method, .. } if method.ends_with("/list_changed") => {
                    self.changed.notify_one();
                    if let Some(accounts) = &self.accounts {
                        accounts.note_list_change(&request.caller);
                    }
                }
                Reply::Notification { method, message } => {
                    if let Some(message) = for_caller(request, &method, message) {
                        let message = Message::Notification(message.to_json().into_bytes());
                        within(silence, outbox.send(message).map(Ok)).await?;
                    }
                }
                Reply::ServerRequest { id, method, message } => {
                    if era == Era::Legacy
                        && capability_for(&method).is_some_and(|needed| request.declares(needed))
                        && let Some(parking) = self.parked.reserve(request)
                    {
                        let waiting = ParkedCall {
                            pending,
                            permits: (permit, parking),
                            request_id: id,
                            request: message,
                        };
                        return Ok(self.parked.park(request, waiting));
                    }
                    pending.send_back(fallback_reply(&id, &method));
                }
            }
        }
        Err(Fault::TimedOut(LONGEST_CALL))
    }

    async fn send(&self, request: &Request) -> Result<(PendingRequest, Permit, Era), Fault> {
        let Tuning { timeout, max_calls, .. } = self.tuning();
        self.await_connection().await;
        let permit = self.calls.try_acquire_share(PersonKey::of(&request.caller), max_calls);
        let permit = permit.ok_or(Fault::Overloaded(max_calls))?;
        let connection = self.connection_for(&request.caller, &request.credentials).await?;
        connection.prepare(request, timeout).await?;
        let pending = within(timeout, connection.open(request)).await?;
        if let Some(instance) = pending.instance(request) {
            self.shared.restart_notices.note_call(&self.namespace, request, &instance);
        }
        Ok((pending, permit, connection.era()))
    }

    /// The connection for a caller's requests. Their own one serves them whatever the state of the
    /// gateway's.
    async fn connection_for(
        &self,
        caller: &Caller,
        credentials: &HeaderMap,
    ) -> Result<Arc<Connection>, Fault> {
        if let Some(accounts) = &self.accounts {
            return Box::pin(accounts.connection_for(caller)).await;
        }
        match self.health.connection() {
            Ok(own) if own.is_personal() => {
                Box::pin(self.personal.get_or_start(caller, credentials, own.era())).await
            }
            Ok(shared) => Ok(shared),
            Err(fault) => self.personal.running(caller, credentials).ok_or(fault),
        }
    }

    /// The `params` of updates to the resources at `uris`, until the upstream's stream ends.
    pub(crate) async fn updates(
        &self,
        caller: &Caller,
        uris: Vec<String>,
    ) -> Result<BoxStream<'static, RawObject>, Fault> {
        let Tuning { timeout, max_sessions: most, .. } = self.tuning();
        let connection = self.connection_for(caller, &HeaderMap::new()).await?;
        let needs_session = matches!(*connection, Connection::SessionHttp(..));
        let take = || self.listening_sessions.try_acquire_share(PersonKey::of(caller), most);
        let permit = needs_session.then(|| take().ok_or(Fault::Overloaded(most))).transpose()?;
        let replies = within(timeout, connection.listen(caller, &uris)).await?;
        let replies = replies.inspect(move |_| _ = &permit);
        let updates = replies.take_while(|reply| ready(reply.is_ok())).filter_map(move |reply| {
            ready(match reply {
                Ok(Reply::Notification { method, mut message })
                    if method == "notifications/resources/updated" =>
                {
                    // A shared process also reports on what other people watch.
                    let watched = |uri: &str| uris.iter().any(|ours| uri.starts_with(ours));
                    message
                        .take_object("params")
                        .filter(|params| params.text("uri").is_some_and(|uri| watched(&uri)))
                }
                _ => None,
            })
        });
        Ok(updates.boxed())
    }
}

/// A notification as this caller should get it, if at all.
fn for_caller(request: &Request, method: &str, mut message: RawObject) -> Option<RawObject> {
    match method {
        "notifications/progress" => {
            let mut params = message.take_object("params")?;
            params.set(meta::PROGRESS, request.meta.get(meta::PROGRESS)?.to_owned());
            message.set("params", params.to_json());
        }
        "notifications/message" => {
            let wanted = severity(&request.meta.text(meta::LOG_LEVEL)?)?;
            severity(&message.object("params")?.text("level")?).filter(|&level| level >= wanted)?;
        }
        // One names a request id that the caller never saw; the other has not passed the policy.
        "notifications/cancelled" | "notifications/resources/updated" => return None,
        _ => {}
    }
    Some(message)
}
