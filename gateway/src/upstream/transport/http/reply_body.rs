//! Reading an upstream's HTTP reply, within its limit and the caller's budget.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use futures::{Stream, stream};
use http_body_util::BodyExt;
use hyper::body::Body;
use wire::EventParser;

use super::pool::ReplyBody;
use crate::{
    limits::{FREE_BYTES, Permit, ReplyBudget, counted},
    upstream::Fault,
};

pub(super) struct ReplyReader {
    body: ReplyBody,
    budget: ReplyBudget,
    /// The most that the whole body may have.
    limit: usize,
    read: usize,
    /// The memory of the large message that is arriving.
    permit: Option<Permit>,
    /// How long it waits for room.
    wait_limit: Duration,
}

impl ReplyReader {
    pub(super) fn new(
        body: ReplyBody,
        budget: ReplyBudget,
        limit: usize,
        wait_limit: Duration,
    ) -> Self {
        Self { body, budget, limit, read: 0, permit: None, wait_limit }
    }

    pub(super) async fn whole(mut self) -> Result<Bytes, Fault> {
        let announced = self.body.size_hint().exact().and_then(|size| usize::try_from(size).ok());
        if announced.is_some_and(|size| size > self.limit) {
            return Err(Fault::TooLarge(self.limit));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk().await? {
            // The usual reply is one small piece, which needs no copy.
            if announced == Some(chunk.len()) && chunk.len() <= FREE_BYTES {
                return Ok(chunk);
            }
            self.make_room(self.read, announced).await?;
            bytes.reserve_exact(announced.unwrap_or_default().saturating_sub(bytes.len()));
            bytes.extend_from_slice(&chunk);
        }
        Ok(with_permit(bytes, self.permit))
    }

    /// The data of each message event.
    pub(super) fn events(self) -> impl Stream<Item = Result<Bytes, Fault>> {
        let events =
            Events { reader: self, parser: EventParser::default(), ready: VecDeque::new() };
        stream::try_unfold(events, async |mut events| {
            Ok(events.next().await?.map(|event| (event, events)))
        })
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        let Some(frame) = self.body.frame().await else { return Ok(None) };
        let frame = frame.map_err(|error| Fault::Broken(service::root_cause(&error)))?;
        let chunk = frame.into_data().unwrap_or_default();
        self.read += chunk.len();
        if self.read > self.limit { Err(Fault::TooLarge(self.limit)) } else { Ok(Some(chunk)) }
    }

    /// Reserves memory for a message of which `buffered` bytes have arrived.
    async fn make_room(&mut self, buffered: usize, announced: Option<usize>) -> Result<(), Fault> {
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

struct Events {
    reader: ReplyReader,
    parser: EventParser,
    ready: VecDeque<Bytes>,
}

impl Events {
    async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        while self.ready.is_empty() {
            self.reader.make_room(self.parser.buffered(), None).await?;
            let Some(chunk) = self.reader.next_chunk().await? else { break };
            for data in self.parser.feed(&chunk) {
                self.ready.push_back(with_permit(data.into_bytes(), self.reader.permit.take()));
            }
        }
        Ok(self.ready.pop_front())
    }
}

fn with_permit(mut bytes: Vec<u8>, permit: Option<Permit>) -> Bytes {
    let Some(permit) = permit else { return bytes.into() };
    bytes.shrink_to_fit();
    counted(bytes.into(), permit)
}
