//! One stdio process, shared by every caller.
//!
//! Replies find their call by id, and progress by token; the gateway chooses both. Log messages name
//! no call, so none is passed on.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use futures::{StreamExt, stream};
use tokio::{
    io::{AsyncRead, BufReader},
    sync::{broadcast, mpsc},
    time::Instant,
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
use wire::RawObject;

use super::{
    Fault,
    exchange::next_id,
    http::Replies,
    lines::{Line, log_stderr, read_line, write_lines},
    message::Reply,
    process,
    spec::LiveTuning,
};
use crate::{
    Person,
    config::CommandTarget,
    protocol::{meta, stand_in_reply},
};

const QUEUED_REPLIES: usize = 256;
/// How long a process may go on working for a caller that has left.
const AFTERLIFE: Duration = Duration::from_mins(1);

pub(super) struct StdioLink {
    /// Higher than that of every session and process before it.
    pub(super) number: u64,
    switchboard: Arc<Switchboard>,
    _stop: DropGuard,
}

struct Switchboard {
    to_process: mpsc::Sender<Bytes>,
    state: Mutex<State>,
    /// List changes and resource updates.
    announcements: broadcast::Sender<(String, RawObject)>,
    ended: CancellationToken,
    /// Follows `ended`, once the process is gone.
    stopped: CancellationToken,
}

#[derive(Default)]
struct State {
    calls: HashMap<u64, Call>,
    abandoned: HashMap<Person, Instant>,
}

struct Call {
    /// `None` for a request that never leads to a question.
    person: Option<Person>,
    replies: mpsc::Sender<Result<Reply, Fault>>,
}

impl StdioLink {
    pub(super) fn start(
        namespace: &Arc<str>,
        target: &CommandTarget,
        directory: &Path,
        tuning: LiveTuning,
        processes: &TaskTracker,
    ) -> anyhow::Result<Self> {
        let mut child = process::spawn(target, directory)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.context("the process has no pipes")?;
        let (to_process, outgoing) = mpsc::channel(4096);
        let switchboard = Arc::new(Switchboard {
            to_process,
            state: Mutex::default(),
            announcements: broadcast::Sender::new(64),
            ended: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });

        let (namespace, board) = (Arc::clone(namespace), Arc::clone(&switchboard));
        tokio::spawn(log_stderr(Arc::clone(&namespace), stderr));
        processes.spawn(async move {
            tokio::select! {
                () = write_lines(stdin, outgoing) => {}
                () = board.read_lines(stdout, &tuning) => {}
                () = board.ended.cancelled() => {}
            }
            board.ended.cancel();
            board.state().calls.clear();
            let status = process::stop(child).await;
            tracing::info!(%namespace, "the process has ended ({status})");
            board.stopped.cancel();
        });
        Ok(Self { number: next_id(), _stop: switchboard.ended.clone().drop_guard(), switchboard })
    }

    pub(super) fn ended(&self) -> &CancellationToken {
        &self.switchboard.ended
    }

    pub(super) async fn stop(&self) {
        self.switchboard.ended.cancel();
        self.switchboard.stopped.cancelled().await;
    }

    /// Sends the request `id`. Its replies end early if the process does.
    pub(super) fn call(
        &self,
        id: u64,
        person: Option<Person>,
        body: Bytes,
    ) -> Result<Replies, Fault> {
        let (sender, receiver) = mpsc::channel(QUEUED_REPLIES);
        self.switchboard.state().calls.insert(id, Call { person, replies: sender });
        let ticket = Ticket { id, switchboard: Arc::clone(&self.switchboard) };
        if self.ended().is_cancelled() {
            return Err(Fault::Unreachable("its process has ended".into()));
        }
        if self.switchboard.to_process.try_send(body).is_err() {
            return Err(Fault::Unavailable("its process is not reading".into()));
        }
        let next = async |(mut receiver, ticket): (mpsc::Receiver<_>, _)| {
            Some((receiver.recv().await?, (receiver, ticket)))
        };
        Ok(stream::unfold((receiver, ticket), next).boxed())
    }

    pub(super) fn send(&self, body: Bytes) {
        let _ = self.switchboard.to_process.try_send(body);
    }

    pub(super) fn announcements(&self) -> Replies {
        let next = async |mut receiver: broadcast::Receiver<_>| {
            let (method, message) = receiver.recv().await.ok()?;
            Some((Ok(Reply::Notification { method, message }), receiver))
        };
        stream::unfold(self.switchboard.announcements.subscribe(), next).boxed()
    }
}

/// Frees a call's place when its caller has gone.
struct Ticket {
    id: u64,
    switchboard: Arc<Switchboard>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = self.switchboard.state();
        if let Some(Call { person: Some(person), .. }) = state.calls.remove(&self.id) {
            state.abandoned.retain(|_, since| since.elapsed() < AFTERLIFE);
            state.abandoned.insert(person, Instant::now());
        }
    }
}

impl Switchboard {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_lines(&self, stdout: impl AsyncRead + Unpin, tuning: &LiveTuning) {
        let (mut stdout, limit) = (BufReader::new(stdout), || tuning.load().max_reply_bytes);
        while let Some(line) = read_line(&mut stdout, limit()).await {
            match line {
                Line::Whole(json) => {
                    if let Some(reply) = Reply::parse(json) {
                        self.route(reply);
                    }
                }
                Line::TooLong { start, end } => {
                    if let Some(call) =
                        id_at_edge(&start, &end).and_then(|id| self.state().calls.remove(&id))
                    {
                        let _ = call.replies.try_send(Err(Fault::TooLarge(limit())));
                    }
                }
            }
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
            Reply::Question { id, method, .. } => match state.only_possible_asker() {
                Some(call) if call.has_room() => drop(call.replies.try_send(Ok(reply))),
                _ => drop(self.to_process.try_send(stand_in_reply(id, method))),
            },
            Reply::Notification { method, message } => match call_named_in(message) {
                Some(id) => {
                    if let Some(call) = state.calls.get(&id).filter(|call| call.has_room()) {
                        let _ = call.replies.try_send(Ok(reply));
                    }
                }
                None if method == "notifications/message" => {}
                None => drop(self.announcements.send((method.clone(), message.clone()))),
            },
        }
    }
}

impl State {
    /// A question names no call either. It goes to a person only if it cannot be another's.
    fn only_possible_asker(&self) -> Option<&Call> {
        let mut calls = self.calls.values().filter(|call| call.person.is_some());
        let call = calls.next().filter(|_| calls.next().is_none())?;
        let other = |(person, since): (&Person, &Instant)| {
            Some(person) != call.person.as_ref() && since.elapsed() < AFTERLIFE
        };
        (!self.abandoned.iter().any(other)).then_some(call)
    }
}

impl Call {
    /// A slow reader loses progress reports, but never the place of its answer.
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
