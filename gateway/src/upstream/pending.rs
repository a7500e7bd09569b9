//! One request to an upstream, from being sent until it is answered or given up.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use identity::Caller;
use serde_json::json;
use wire::RawJson;

use super::{
    Answer, Fault, Request,
    legacy::{
        session::Session,
        sessions::{ClientKind, client_kind},
    },
    message::{Reply, same_id},
    restart_notices::Instance,
    transport::{Replies, multiplexer::Channel},
};
use crate::protocol::{fallback_reply, notification};

/// An id for a request that shares a session or a process, where callers' own ids could collide.
pub(crate) fn next_id() -> u64 {
    // Servers count their own requests from zero, and some confuse the two series.
    static NEXT: AtomicU64 = AtomicU64::new(10_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The way to send a response or a cancellation for a request that is under way.
pub(crate) enum BackChannel {
    /// Modern HTTP has none: closing the response is the cancellation.
    Closed,
    Session(Arc<Session>, Caller),
    Channel(Arc<Channel>),
}

/// A request that awaits its answer. Dropping it before then cancels it upstream.
pub(crate) struct PendingRequest {
    id: RawJson,
    back_channel: BackChannel,
    replies: Replies,
    open: bool,
}

impl PendingRequest {
    /// Creates it before the request is sent, since a caller may leave while it is being sent.
    pub(crate) fn new(id: RawJson, back_channel: BackChannel) -> Self {
        Self { id, back_channel, replies: futures::stream::empty().boxed(), open: true }
    }

    pub(crate) fn sent(mut self, replies: Result<Replies, Fault>) -> Result<Self, Fault> {
        self.open = replies.is_ok();
        self.replies = replies?;
        Ok(self)
    }

    pub(crate) async fn next(&mut self) -> Result<Reply, Fault> {
        loop {
            let ended = || Err(Fault::Broken("its reply held no answer to the request".into()));
            let reply = self.replies.next().await.unwrap_or_else(ended)?;
            match &reply {
                Reply::Answer { id, .. } if !same_id(id, &self.id) => continue,
                Reply::Answer { .. } => self.close(),
                _ => {}
            }
            return Ok(reply);
        }
    }

    /// Waits for the answer and ignores all else, for the gateway's own requests.
    pub(crate) async fn answer(mut self) -> Result<Answer, Fault> {
        loop {
            match self.next().await? {
                Reply::Answer { answer, .. } => return Ok(answer),
                Reply::ServerRequest { id, method, .. } => {
                    self.send_back(fallback_reply(&id, &method));
                }
                Reply::Notification { .. } => {}
            }
        }
    }

    /// Where the server keeps state between tool calls, if `request` is one and it does.
    pub(crate) fn instance(&self, request: &Request) -> Option<Instance> {
        match &self.back_channel {
            _ if request.method != "tools/call" => None,
            BackChannel::Session(session, _) if session.has_id() => {
                Some(Instance { number: session.number, client_kind: client_kind(request) })
            }
            BackChannel::Channel(channel) => {
                Some(Instance { number: channel.number, client_kind: ClientKind::default() })
            }
            BackChannel::Session(..) | BackChannel::Closed => None,
        }
    }

    pub(crate) fn send_back(&self, message: Bytes) {
        match &self.back_channel {
            BackChannel::Closed => {}
            BackChannel::Session(session, caller) => session.send_back(caller, message),
            BackChannel::Channel(channel) => channel.send(message),
        }
    }

    /// Reads a stream to its end, or its connection could not go back to the pool.
    fn close(&mut self) {
        self.open = false;
        if !matches!(self.replies.next().now_or_never(), Some(None)) {
            let rest = std::mem::replace(&mut self.replies, futures::stream::empty().boxed());
            tokio::spawn(tokio::time::timeout(Duration::from_secs(1), rest.count()));
        }
    }
}

impl Drop for PendingRequest {
    fn drop(&mut self) {
        if self.open {
            let params = json!({ "requestId": self.id, "reason": "The caller has gone." });
            self.send_back(notification("notifications/cancelled", &params));
        }
    }
}
