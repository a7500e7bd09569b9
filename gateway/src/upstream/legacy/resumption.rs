//! Resuming a legacy server's reply whose event stream ends before the answer.
//!
//! A server that gives its events ids may close the stream at any time. The client then asks for
//! the rest with a GET, so the request itself is never sent again.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, HeaderValue, Method};
use bytes::Bytes;
use futures::{StreamExt, stream};
use identity::Caller;

use crate::upstream::{
    Fault,
    backoff::FIRST_PAUSE,
    message::{Reply, numeric_id},
    transport::{
        Replies,
        http::{Content, Events, HttpTransport},
    },
};

/// The wait before resuming, if the server names none.
const USUAL_WAIT: Duration = Duration::from_secs(1);
/// How often in a row the GET may fail.
const TRIES: usize = 2;

/// The event stream that answers the request `id`.
pub(super) struct ResumableReply {
    pub(super) transport: Arc<HttpTransport>,
    pub(super) caller: Caller,
    /// The request's headers.
    pub(super) headers: HeaderMap,
    pub(super) id: u64,
    pub(super) events: Box<Events>,
}

struct Progress {
    reply: ResumableReply,
    /// The last event's id, and the wait that the server asks for.
    position: Option<(HeaderValue, Duration)>,
    is_answered: bool,
}

impl ResumableReply {
    pub(super) fn into_replies(self) -> Replies {
        let progress = Progress { reply: self, position: None, is_answered: false };
        let next =
            async |mut progress: Progress| Ok(progress.next().await?.map(|one| (one, progress)));
        stream::try_unfold(progress, next).boxed()
    }

    async fn resume(&mut self, last_id: &HeaderValue, wait: Duration) -> Option<Box<Events>> {
        let mut headers = self.headers.clone();
        headers.insert("last-event-id", last_id.clone());
        for _ in 0..TRIES {
            tokio::time::sleep(wait.max(FIRST_PAUSE)).await;
            let sent =
                self.transport.send(Method::GET, &self.caller, headers.clone(), Bytes::new());
            if let Ok(Content::Events(events)) = sent.await.map(|response| response.content) {
                return Some(events);
            }
        }
        None
    }
}

impl Progress {
    async fn next(&mut self) -> Result<Option<Reply>, Fault> {
        loop {
            let outcome = self.reply.events.next_reply().await;
            if let Ok(Some(Reply::Answer { id, .. })) = &outcome {
                self.is_answered |= numeric_id(id) == Some(self.reply.id);
            }
            if self.is_answered || !matches!(outcome, Ok(None) | Err(Fault::Broken(_))) {
                return outcome;
            }
            self.note_position();
            let Some((last_id, wait)) = &self.position else { return outcome };
            // Whatever the GET is told, the call itself was sent.
            let Some(events) = Box::pin(self.reply.resume(last_id, *wait)).await else {
                return outcome;
            };
            self.reply.events = events;
        }
    }

    /// A resumed stream that ends without an event leaves the position as it was.
    fn note_position(&mut self) {
        if let Some((last_id, wait)) = self.reply.events.resumption()
            && let Ok(last_id) = last_id.try_into()
        {
            let earlier_wait = self.position.take().map(|(_, wait)| wait);
            self.position = Some((last_id, wait.or(earlier_wait).unwrap_or(USUAL_WAIT)));
        }
    }
}
