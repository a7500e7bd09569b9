//! One stdio process, shared by every caller.
//!
//! Replies find their call by id, and progress by token; the gateway chooses both. Log messages name
//! no call, so none is passed on.

mod lines;
mod process;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use futures::{StreamExt, stream};
use lines::{Line, read_line, write_line};
use tokio::{
    io::{AsyncRead, BufReader},
    process::ChildStdin,
    sync::{Notify, broadcast, mpsc},
    time::{Instant, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};
use wire::{RawJson, RawObject};

use super::http::Replies;
use crate::{
    config::CommandTarget,
    limits::{FREE_BYTES, PerUserSemaphore, PersonKey, ReplyBudget, counted},
    protocol::{fallback_reply, meta},
    upstream::{
        Fault, Request, SharedResources, message::Reply, pending::next_id, spec::SharedTuning,
    },
};

const QUEUED_REPLIES: usize = 256;
/// How long a process may go on working for a caller that has left.
const ABANDONED_CALL_GRACE: Duration = Duration::from_mins(1);
/// How long a large answer waits for room. Everyone's answers are behind it.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(3);

pub(crate) struct StdioTransport {
    /// Its serial number, higher than every earlier session's and process's.
    pub(crate) number: u64,
    multiplexer: Arc<Multiplexer>,
    _stop: DropGuard,
}

struct Multiplexer {
    /// Replies and notifications. Requests wait in [`State::unsent`].
    to_process: mpsc::Sender<Bytes>,
    has_request: Notify,
    /// The count of the upstream's messages, for its health.
    message_count: Arc<AtomicU64>,
    state: Mutex<State>,
    /// List changes and resource updates.
    notifications: broadcast::Sender<(String, RawObject)>,
    ended: CancellationToken,
    /// Cancelled after `ended`, once the process is gone.
    stopped: CancellationToken,
}

#[derive(Default)]
struct State {
    calls: HashMap<u64, Call>,
    /// Requests that the process has not read yet, by id. Each goes when its caller does.
    unsent: BTreeMap<u64, Bytes>,
    abandoned: HashMap<PersonKey, Instant>,
}

struct Call {
    person: PersonKey,
    may_need_input: bool,
    replies: mpsc::Sender<Result<Reply, Fault>>,
}

impl StdioTransport {
    pub(crate) fn start(
        namespace: &Arc<str>,
        target: &CommandTarget,
        directory: &Path,
        tuning: SharedTuning,
        shared: &SharedResources,
        message_count: Arc<AtomicU64>,
    ) -> anyhow::Result<Self> {
        let mut child = process::spawn(target, directory)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the process has no pipes")?;
        let (to_process, outgoing) = mpsc::channel(4096);
        let multiplexer = Arc::new(Multiplexer {
            to_process,
            has_request: Notify::new(),
            message_count,
            state: Mutex::default(),
            notifications: broadcast::Sender::new(64),
            ended: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });

        let (namespace, shared_multiplexer) = (Arc::clone(namespace), Arc::clone(&multiplexer));
        let replies = shared.replies.clone();
        tokio::spawn(service::log_stderr(Arc::clone(&namespace), stderr));
        shared.processes.spawn(async move {
            tokio::select! {
                () = shared_multiplexer.write_lines(stdin, outgoing) => {}
                () = shared_multiplexer.read_lines(stdout, &tuning, &replies) => {}
                () = shared_multiplexer.ended.cancelled() => {}
            }
            shared_multiplexer.ended.cancel();
            shared_multiplexer.state().calls.clear();
            let status = process::stop(child).await;
            tracing::info!(%namespace, "the process has ended ({status})");
            shared_multiplexer.stopped.cancel();
        });
        Ok(Self { number: next_id(), _stop: multiplexer.ended.clone().drop_guard(), multiplexer })
    }

    pub(crate) fn ended(&self) -> &CancellationToken {
        &self.multiplexer.ended
    }

    pub(crate) async fn stop(&self) {
        self.multiplexer.ended.cancel();
        self.multiplexer.stopped.cancelled().await;
    }

    /// Sends the request `id`. Its replies end early if the process does.
    pub(crate) fn call(&self, id: u64, request: &Request, body: Bytes) -> Result<Replies, Fault> {
        let (replies, receiver) = mpsc::channel(QUEUED_REPLIES);
        let person = PersonKey::of(&request.caller);
        let call = Call { person, may_need_input: request.may_need_input(), replies };
        let guard = CallGuard { id, multiplexer: Arc::clone(&self.multiplexer) };
        {
            let mut state = self.multiplexer.state();
            state.calls.insert(id, call);
            state.unsent.insert(id, body);
        }
        if self.ended().is_cancelled() {
            return Err(Fault::Unreachable("its process has ended".into()));
        }
        self.multiplexer.has_request.notify_one();
        let next = async |(mut receiver, guard): (mpsc::Receiver<_>, _)| {
            Some((receiver.recv().await?, (receiver, guard)))
        };
        Ok(stream::unfold((receiver, guard), next).boxed())
    }

    pub(crate) fn send(&self, body: Bytes) {
        let _ = self.multiplexer.to_process.try_send(body);
    }

    pub(crate) fn notifications(&self) -> Replies {
        let next = async |mut receiver: broadcast::Receiver<_>| {
            let (method, message) = receiver.recv().await.ok()?;
            Some((Ok(Reply::Notification { method, message }), receiver))
        };
        stream::unfold(self.multiplexer.notifications.subscribe(), next).boxed()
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
        let was_sent = state.unsent.remove(&self.id).is_none();
        if let Some(Call { person, may_need_input: true, .. }) = state.calls.remove(&self.id)
            && was_sent
        {
            state.abandoned.retain(|_, since| since.elapsed() < ABANDONED_CALL_GRACE);
            state.abandoned.insert(person, Instant::now());
        }
    }
}

impl Multiplexer {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn write_lines(&self, mut stdin: ChildStdin, mut outgoing: mpsc::Receiver<Bytes>) {
        loop {
            // These go first, since the end of the handshake is one of them.
            let next =
                outgoing.try_recv().ok().or_else(|| Some(self.state().unsent.pop_first()?.1));
            let message = if let Some(message) = next {
                message
            } else {
                tokio::select! {
                    Some(message) = outgoing.recv() => message,
                    () = self.has_request.notified() => continue,
                }
            };
            if write_line(&mut stdin, &message).await.is_err() {
                return;
            }
        }
    }

    async fn read_lines(
        &self,
        stdout: impl AsyncRead + Unpin,
        tuning: &SharedTuning,
        replies: &PerUserSemaphore,
    ) {
        let (mut stdout, limit) = (BufReader::new(stdout), || tuning.load().replies.largest);
        let budget = |person| ReplyBudget::new(replies, person, tuning.load().replies);
        let mut slow_readers = HashSet::new();
        while let Some(line) = read_line(&mut stdout, limit()).await {
            self.message_count.fetch_add(1, Relaxed);
            match line {
                Line::Whole(json) => {
                    let json = Bytes::from(json);
                    match Reply::parse(json.clone()) {
                        Some(Reply::Answer { id, .. }) if json.len() > FREE_BYTES => {
                            self.route_large_answer(&id, json, budget, &mut slow_readers).await;
                        }
                        // Hundreds of these can wait for each call, so they must be small.
                        Some(Reply::Notification { .. }) if json.len() > FREE_BYTES => {}
                        Some(reply) => self.route(reply),
                        None => {}
                    }
                }
                Line::TooLong { start, end } => {
                    if let Some(id) = id_at_edge(&start, &end) {
                        self.fail(id, Fault::TooLarge(limit()));
                    }
                }
            }
        }
    }

    /// Passes on a large answer once its person has memory for it. It does not wait for a person
    /// whose last wait was in vain.
    async fn route_large_answer(
        &self,
        id: &RawJson,
        json: Bytes,
        budget: impl Fn(PersonKey) -> ReplyBudget,
        slow_readers: &mut HashSet<PersonKey>,
    ) {
        let Ok(id) = id.get().parse() else { return };
        let Some(person) = self.state().calls.get(&id).map(|call| call.person.clone()) else {
            return;
        };
        let wait_limit = if slow_readers.remove(&person) { Duration::ZERO } else { WAIT_FOR_ROOM };
        if let Ok(permit) =
            timeout(wait_limit, budget(person.clone()).reserve_for_received(json.len())).await
        {
            if let Some(reply) = Reply::parse(counted(json, permit)) {
                self.route(reply);
            }
        } else {
            slow_readers.insert(person);
            self.fail(id, Fault::NoRoom);
        }
    }

    fn fail(&self, id: u64, fault: Fault) {
        if let Some(call) = self.state().calls.remove(&id) {
            let _ = call.replies.try_send(Err(fault));
        }
    }

    fn route(&self, reply: Reply) {
        let mut state = self.state();
        match &reply {
            Reply::Answer { id, .. } => {
                if let Some(call) = id.get().parse().ok().and_then(|id| state.calls.remove(&id)) {
                    let _ = call.replies.try_send(Ok(reply));
                }
            }
            Reply::ServerRequest { id, method, .. } => match state.sole_caller() {
                Some(call) if call.has_room() => drop(call.replies.try_send(Ok(reply))),
                _ => drop(self.to_process.try_send(fallback_reply(id, method))),
            },
            Reply::Notification { method, message } => match call_named_in(message) {
                Some(id) => {
                    if let Some(call) = state.calls.get(&id).filter(|call| call.has_room()) {
                        let _ = call.replies.try_send(Ok(reply));
                    }
                }
                None if method == "notifications/message" => {}
                None => drop(self.notifications.send((method.clone(), message.clone()))),
            },
        }
    }
}

impl State {
    /// The call that a server's request belongs to. The request names none, so this is `None` if it
    /// could be another person's.
    fn sole_caller(&self) -> Option<&Call> {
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
    let number = |object: &RawObject, key| object.get(key)?.get().parse().ok();
    number(&params, meta::PROGRESS).or_else(|| number(&params.object("_meta")?, meta::SUBSCRIPTION))
}

/// The id of a message that is too long to read. SDKs write it either first or last.
fn id_at_edge(start: &str, end: &str) -> Option<u64> {
    let [start, end] = [start, end].map(|edge| {
        let edge = edge.replace(char::is_whitespace, "");
        edge.replace(r#""jsonrpc":"2.0","#, "").replace(r#","jsonrpc":"2.0""#, "")
    });
    let first = || start.strip_prefix(r#"{"id":"#)?.split(',').next()?.parse().ok();
    first().or_else(|| end.strip_suffix('}')?.rsplit_once(r#","id":"#)?.1.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_of_a_long_message_is_found_at_either_end_but_not_inside() {
        assert_eq!(id_at_edge(r#"{"jsonrpc": "2.0", "id": 7, "result"#, "}}"), Some(7));
        assert_eq!(id_at_edge(r#"{"result":{"#, r#"},"jsonrpc":"2.0","id":7}"#), Some(7));
        assert_eq!(id_at_edge(r#"{"result":{"id":1,"#, r#","id":2}}"#), None);
    }
}
