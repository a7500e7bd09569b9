//! Reading an upstream's HTTP reply, within its limit and the caller's budget.

use std::{collections::VecDeque, time::Duration};

use async_compression::tokio::bufread::GzipDecoder;
use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, header::CONTENT_ENCODING},
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use tokio_util::io::{ReaderStream, StreamReader};
use wire::EventParser;

use crate::{
    limits::{FREE_BYTES, Permit, ReplyBudget, counted},
    upstream::{Fault, message::Reply, transport::Replies},
};

pub(super) struct ReplyReader {
    body: Body,
    budget: ReplyBudget,
    /// The most that one message may have.
    limit: usize,
    /// The memory of the large message that is arriving.
    permit: Option<Permit>,
    /// How long it waits for room.
    wait_limit: Duration,
}

impl ReplyReader {
    pub(super) fn new(body: Body, budget: ReplyBudget, limit: usize, wait_limit: Duration) -> Self {
        Self { body, budget, limit, permit: None, wait_limit }
    }

    pub(super) async fn whole(mut self) -> Result<Bytes, Fault> {
        let announced = self.body.size_hint().exact().and_then(|size| usize::try_from(size).ok());
        self.check_size(announced.unwrap_or_default())?;
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk().await? {
            // The usual reply is one small piece, which needs no copy.
            if announced == Some(chunk.len()) && chunk.len() <= FREE_BYTES {
                return Ok(chunk);
            }
            self.make_room(bytes.len() + chunk.len(), announced).await?;
            bytes.reserve_exact(announced.unwrap_or_default().saturating_sub(bytes.len()));
            bytes.extend_from_slice(&chunk);
        }
        Ok(with_permit(bytes, self.permit))
    }

    pub(super) fn events(self) -> Events {
        Events { reader: self, parser: EventParser::default(), ready: VecDeque::new() }
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        let Some(frame) = self.body.frame().await else { return Ok(None) };
        let frame = frame.map_err(|error| Fault::Broken(service::root_cause(&error)))?;
        Ok(Some(frame.into_data().unwrap_or_default()))
    }

    fn check_size(&self, size: usize) -> Result<(), Fault> {
        if size > self.limit { Err(Fault::TooLarge(self.limit)) } else { Ok(()) }
    }

    /// Reserves memory for a message of which `buffered` bytes have arrived.
    async fn make_room(&mut self, buffered: usize, announced: Option<usize>) -> Result<(), Fault> {
        self.check_size(buffered)?;
        if announced.unwrap_or(buffered) <= FREE_BYTES {
            self.permit = None;
            return Ok(());
        }
        let budget = &self.budget;
        let permit = self.permit.get_or_insert_with(|| budget.empty());
        let waiting = async {
            match announced {
                Some(size) if size <= permit.size() => {}
                Some(size) => budget.reserve(permit, size).await,
                None => budget.grow(permit, buffered).await,
            }
        };
        Box::pin(tokio::time::timeout(self.wait_limit, waiting)).await.map_err(|_| Fault::NoRoom)
    }
}

/// A reply that is an event stream.
pub(crate) struct Events {
    reader: ReplyReader,
    parser: EventParser,
    ready: VecDeque<Event>,
}

pub(crate) struct Event {
    /// Its type, unless it is a message.
    pub(crate) name: Option<String>,
    pub(crate) data: Bytes,
}

impl Event {
    pub(super) fn into_reply(self) -> Option<Reply> {
        self.name.is_none().then(|| Reply::parse(self.data))?
    }
}

impl Events {
    pub(crate) async fn next(&mut self) -> Result<Option<Event>, Fault> {
        while self.ready.is_empty() {
            self.reader.make_room(self.parser.buffered(), None).await?;
            let Some(chunk) = self.reader.next_chunk().await? else { break };
            for wire::Event { name, data } in self.parser.feed(&chunk) {
                self.reader.check_size(data.len())?;
                let data = with_permit(data.into_bytes(), self.reader.permit.take());
                self.ready.push_back(Event { name, data });
            }
        }
        Ok(self.ready.pop_front())
    }

    /// The next message. Other events are passed over.
    pub(crate) async fn next_reply(&mut self) -> Result<Option<Reply>, Fault> {
        while let Some(event) = self.next().await? {
            if let Some(reply) = event.into_reply() {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    pub(crate) fn into_replies(self) -> Replies {
        let next = async |mut events: Self| Ok(events.next_reply().await?.map(|one| (one, events)));
        stream::try_unfold(self, next).boxed()
    }

    /// The id from which the server can resume this stream, and how long it asks to wait first.
    pub(crate) fn resumption(&self) -> Option<(&str, Option<Duration>)> {
        Some((self.parser.last_id()?, self.parser.retry()))
    }
}

/// Decompresses a body. The gateway asks for no compression, but some servers use it anyway.
pub(super) fn decompressed(headers: &HeaderMap, body: Body) -> Body {
    let encoding = headers.get(CONTENT_ENCODING);
    if body.is_end_stream() || encoding.is_none_or(|encoding| encoding != "gzip") {
        return body;
    }
    let chunks = body.into_data_stream().map(|chunk| chunk.map_err(std::io::Error::other));
    let compressed = StreamReader::new(chunks);
    Body::from_stream(ReaderStream::new(GzipDecoder::new(compressed)))
}

fn with_permit(mut bytes: Vec<u8>, permit: Option<Permit>) -> Bytes {
    let Some(permit) = permit else { return bytes.into() };
    bytes.shrink_to_fit();
    counted(bytes.into(), permit)
}
