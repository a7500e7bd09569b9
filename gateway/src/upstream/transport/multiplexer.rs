//! A connection whose calls share one stream of replies: a process, or an HTTP+SSE session.
//!
//! Replies find their call by id, and progress by token; the gateway chooses both. A transport's own
//! task moves the messages, with [`Multiplexer::next_outgoing`] and [`Multiplexer::route`].

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use axum::http::HeaderMap;
use bytes::Bytes;
use futures::{StreamExt, stream};
use identity::Caller;
use tokio::{
    sync::{Notify, broadcast, mpsc},
    time::Instant,
};
use tokio_util::sync::{CancellationToken, DropGuard};
use wire::RawObject;

use super::Replies;
use crate::{
    limits::PersonKey,
    protocol::{Headers, capability_for, fallback_reply, meta},
    upstream::{
        Fault, Request,
        message::{Reply, numeric_id},
        pending::next_id,
    },
};

const QUEUED_REPLIES: usize = 256;
const QUEUED_MESSAGES: usize = 4096;
/// How long a server may go on working for a caller that has left.
const ABANDONED_CALL_GRACE: Duration = Duration::from_mins(1);

/// The callers' end of the connection. Dropping it ends the connection.
pub(crate) struct Channel {
    /// Its serial number, higher than every earlier session's and process's.
    pub(crate) number: u64,
    pub(crate) kind: ChannelKind,
    multiplexer: Arc<Multiplexer>,
    _end: DropGuard,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChannelKind {
    SharedProcess,
    PersonalProcess,
    /// An HTTP+SSE session, which is always one person's.
    Session,
}

/// The transport's end of the connection.
pub(super) struct Multiplexer {
    kind: ChannelKind,
    has_outgoing: Notify,
    state: Mutex<State>,
    /// List changes and resource updates.
    notifications: broadcast::Sender<(String, RawObject)>,
    pub(super) ended: CancellationToken,
    /// Why it ended, which is known once the process is gone.
    cause: OnceLock<Fault>,
    stopped: CancellationToken,
}

struct State {
    /// The open calls by id, and so oldest first.
    calls: BTreeMap<u64, Call>,
    /// Replies and notifications that the server has not read yet.
    messages: VecDeque<Bytes>,
    /// Requests that the server has not read yet, by id. Each goes when its caller does.
    requests: BTreeMap<u64, OutgoingRequest>,
    abandoned: HashMap<PersonKey, Instant>,
    last_used: Instant,
}

struct Call {
    person: PersonKey,
    may_need_input: bool,
    replies: mpsc::Sender<Result<Reply, Fault>>,
}

pub(super) enum Outgoing {
    /// A reply or a notification.
    Message(Bytes),
    Request(Box<OutgoingRequest>),
}

pub(super) struct OutgoingRequest {
    pub(super) id: u64,
    pub(super) body: Bytes,
    pub(super) caller: Caller,
    pub(super) credentials: HeaderMap,
    pub(super) context: Headers,
}

pub(super) fn new(kind: ChannelKind) -> (Channel, Arc<Multiplexer>) {
    let state = State {
        calls: BTreeMap::new(),
        messages: VecDeque::new(),
        requests: BTreeMap::new(),
        abandoned: HashMap::new(),
        last_used: Instant::now(),
    };
    let multiplexer = Arc::new(Multiplexer {
        kind,
        has_outgoing: Notify::new(),
        state: Mutex::new(state),
        notifications: broadcast::Sender::new(64),
        ended: CancellationToken::new(),
        cause: OnceLock::new(),
        stopped: CancellationToken::new(),
    });
    let end = multiplexer.ended.clone().drop_guard();
    (Channel { number: next_id(), kind, multiplexer: multiplexer.clone(), _end: end }, multiplexer)
}

impl Channel {
    /// Cancelled when either side has ended the connection.
    pub(crate) fn ended(&self) -> &CancellationToken {
        &self.multiplexer.ended
    }

    pub(crate) fn end(&self) {
        self.multiplexer.ended.cancel();
    }

    /// Ends the connection, waits until its process is gone, and returns why it ended.
    pub(crate) async fn close(&self) -> Fault {
        self.end();
        self.multiplexer.stopped.cancelled().await;
        self.multiplexer.cause.get().cloned().unwrap_or_else(Fault::disconnected)
    }

    /// How long it has had no call and no listener.
    pub(crate) fn idle_time(&self) -> Duration {
        let state = self.multiplexer.state();
        let is_idle =
            state.calls.is_empty() && self.multiplexer.notifications.receiver_count() == 0;
        if is_idle { state.last_used.elapsed() } else { Duration::ZERO }
    }

    pub(crate) fn mark_used(&self) {
        self.multiplexer.state().last_used = Instant::now();
    }

    pub(crate) fn has_open_calls(&self) -> bool {
        self.multiplexer.state().calls.values().any(|call| call.may_need_input)
    }

    /// Sends the request `id`. Its replies end early if the connection does.
    pub(crate) fn call(&self, id: u64, request: &Request, body: Bytes) -> Result<Replies, Fault> {
        let (replies, receiver) = mpsc::channel(QUEUED_REPLIES);
        let person = PersonKey::of(&request.caller);
        let call = Call { person, may_need_input: request.may_need_input(), replies };
        let outgoing = OutgoingRequest {
            id,
            body,
            caller: request.caller.clone(),
            credentials: request.credentials.clone(),
            context: request.context.clone(),
        };
        {
            let mut state = self.multiplexer.state();
            if self.ended().is_cancelled() {
                return Err(Fault::disconnected());
            }
            state.calls.insert(id, call);
            state.requests.insert(id, outgoing);
        }
        self.multiplexer.has_outgoing.notify_one();
        let guard = CallGuard { id, multiplexer: Arc::clone(&self.multiplexer) };
        let next = async |(mut receiver, guard): (mpsc::Receiver<_>, _)| {
            Some((receiver.recv().await?, (receiver, guard)))
        };
        Ok(stream::unfold((receiver, guard), next).boxed())
    }

    /// Sends a reply or a notification.
    pub(crate) fn send(&self, body: Bytes) {
        self.multiplexer.queue(&mut self.multiplexer.state(), body);
    }

    pub(crate) fn notifications(&self) -> Replies {
        let next = async |mut receiver: broadcast::Receiver<_>| {
            let (method, message) = receiver.recv().await.ok()?;
            Some((Ok(Reply::Notification { method, message }), receiver))
        };
        let notifications = stream::unfold(self.multiplexer.notifications.subscribe(), next);
        notifications.take_until(self.ended().clone().cancelled_owned()).boxed()
    }
}

/// Frees a call's place when its caller has gone.
struct CallGuard {
    id: u64,
    multiplexer: Arc<Multiplexer>,
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        let mut state = self.multiplexer.state();
        state.last_used = Instant::now();
        let was_sent = state.requests.remove(&self.id).is_none();
        if let Some(Call { person, may_need_input: true, .. }) = state.calls.remove(&self.id)
            && was_sent
        {
            state.abandoned.retain(|_, since| since.elapsed() < ABANDONED_CALL_GRACE);
            state.abandoned.insert(person, Instant::now());
        }
    }
}

impl Multiplexer {
    /// Waits for the next thing to send. Requests go last, since the end of the handshake is a
    /// notification.
    pub(super) async fn next_outgoing(&self) -> Outgoing {
        loop {
            {
                let mut state = self.state();
                if let Some(message) = state.messages.pop_front() {
                    return Outgoing::Message(message);
                }
                if let Some((_, request)) = state.requests.pop_first() {
                    return Outgoing::Request(request.into());
                }
            }
            self.has_outgoing.notified().await;
        }
    }

    /// Passes a message from the server to the call that it is for.
    pub(super) fn route(&self, reply: Reply) {
        let mut state = self.state();
        let is_shared = self.kind == ChannelKind::SharedProcess;
        let call = match &reply {
            Reply::Answer { id, .. } => {
                if let Some(call) = numeric_id(id).and_then(|id| state.calls.remove(&id)) {
                    let _ = call.replies.try_send(Ok(reply));
                }
                return;
            }
            Reply::ServerRequest { id, method, .. } => {
                let call = if is_shared { state.sole_call() } else { state.newest_call() };
                let call = call.filter(|call| call.has_room() && capability_for(method).is_some());
                if call.is_none() {
                    return self.queue(&mut state, fallback_reply(id, method));
                }
                call
            }
            Reply::Notification { method, message } => match call_named_in(message) {
                Some(id) => state.calls.get(&id),
                // A log message names no call, so in a shared process it could be about anyone.
                None if method == "notifications/message" => {
                    state.newest_call().filter(|_| !is_shared)
                }
                None => return drop(self.notifications.send((method.clone(), message.clone()))),
            },
        };
        if let Some(call) = call.filter(|call| call.has_room()) {
            let _ = call.replies.try_send(Ok(reply));
        }
    }

    pub(super) fn caller_of(&self, id: u64) -> Option<PersonKey> {
        self.state().calls.get(&id).map(|call| call.person.clone())
    }

    pub(super) fn open_calls(&self) -> usize {
        self.state().calls.len()
    }

    pub(super) fn fail(&self, id: u64, fault: Fault) {
        if let Some(call) = self.state().calls.remove(&id) {
            let _ = call.replies.try_send(Err(fault));
        }
    }

    /// Ends the connection and its calls. Those that were sent fail with `fault`.
    pub(super) fn end(&self, fault: &Fault) {
        self.ended.cancel();
        let mut state = self.state();
        for (id, call) in std::mem::take(&mut state.calls) {
            let was_sent = state.requests.remove(&id).is_none();
            let fault = if was_sent { fault.clone() } else { Fault::disconnected() };
            let _ = call.replies.try_send(Err(fault));
        }
    }

    /// Records that nothing is left of the connection, and why it ended.
    pub(super) fn mark_stopped(&self, cause: Fault) {
        let _ = self.cause.set(cause);
        self.stopped.cancel();
    }

    fn queue(&self, state: &mut State, message: Bytes) {
        if state.messages.len() < QUEUED_MESSAGES {
            state.messages.push_back(message);
            self.has_outgoing.notify_one();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn newest_call(&self) -> Option<&Call> {
        self.calls.values().rfind(|call| call.may_need_input)
    }

    /// The call that a shared server's request belongs to. The request names none, so this is `None`
    /// if it could be another person's.
    fn sole_call(&self) -> Option<&Call> {
        let mut calls = self.calls.values().filter(|call| call.may_need_input);
        let call = calls.next().filter(|_| calls.next().is_none())?;
        let other = |(person, since): (&PersonKey, &Instant)| {
            *person != call.person && since.elapsed() < ABANDONED_CALL_GRACE
        };
        (!self.abandoned.iter().any(other)).then_some(call)
    }
}

impl Call {
    /// Whether another notification fits. A slow reader loses progress reports, but never the place
    /// of its answer.
    fn has_room(&self) -> bool {
        self.replies.capacity() > 1
    }
}

fn call_named_in(notification: &RawObject) -> Option<u64> {
    let params = notification.object("params")?;
    let number = |object: &RawObject, key| numeric_id(object.get(key)?);
    number(&params, meta::PROGRESS).or_else(|| number(&params.object("_meta")?, meta::SUBSCRIPTION))
}
