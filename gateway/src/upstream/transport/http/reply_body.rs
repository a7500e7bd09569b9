//! Reading an upstream's HTTP reply, within its limit and the caller's budget.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use futures::{Stream, stream};
use http_body_util::BodyExt;
use hyper::body::Body;
use wire::EventParser;

use super::pool::ReplyBody;
use crate::{
    limits::{FREE_BYTES, ReplyBudget, Seat, counted},
    upstream::Fault,
};

pub(super) struct ReplyReader {
    body: ReplyBody,
    budget: ReplyBudget,
    /// The most that the whole body may have.
    limit: usize,
    read: usize,
    /// How long it waits for room.
    patience: Duration,
}

impl ReplyReader {
    pub(super) fn new(
        body: ReplyBody,
        budget: ReplyBudget,
        limit: usize,
        patience: Duration,
    ) -> Self {
        Self { body, budget, limit, read: 0, patience }
    }

    pub(super) async fn whole(mut self) -> Result<Bytes, Fault> {
        let announced = self.body.size_hint().exact().and_then(|size| usize::try_from(size).ok());
        if announced.is_some_and(|size| size > self.limit) {
            return Err(Fault::TooLarge(self.limit));
        }
        let (mut bytes, mut seat) = (Vec::new(), None);
        while let Some(piece) = self.next_piece().await? {
            if seat.is_none() && announced.unwrap_or(self.read) > FREE_BYTES {
                seat = Some(self.reserve(announced.unwrap_or(self.limit)).await?);
                bytes.reserve_exact(announced.unwrap_or_default());
            }
            // The usual reply is one small piece, which needs no copy.
            if seat.is_none() && announced == Some(piece.len()) {
                return Ok(piece);
            }
            bytes.extend_from_slice(&piece);
        }
        Ok(with_seat(bytes, seat))
    }

    /// The data of each message event.
    pub(super) fn events(self) -> impl Stream<Item = Result<Bytes, Fault>> {
        let events = Events {
            reader: self,
            parser: EventParser::default(),
            ready: VecDeque::new(),
            seat: None,
        };
        stream::try_unfold(events, async |mut events| {
            Ok(events.next().await?.map(|event| (event, events)))
        })
    }

    async fn next_piece(&mut self) -> Result<Option<Bytes>, Fault> {
        let Some(frame) = self.body.frame().await else { return Ok(None) };
        let frame = frame.map_err(|error| Fault::Broken(service::root_cause(&error)))?;
        let piece = frame.into_data().unwrap_or_default();
        self.read += piece.len();
        if self.read > self.limit { Err(Fault::TooLarge(self.limit)) } else { Ok(Some(piece)) }
    }

    async fn reserve(&mut self, size: usize) -> Result<Seat, Fault> {
        let reserving = Box::pin(tokio::time::timeout(self.patience, self.budget.reserve(size)));
        reserving.await.map_err(|_| Fault::NoRoom)
    }
}

struct Events {
    reader: ReplyReader,
    parser: EventParser,
    ready: VecDeque<Bytes>,
    /// For the large event that is arriving.
    seat: Option<Seat>,
}

impl Events {
    async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        while self.ready.is_empty() {
            if self.parser.buffered() <= FREE_BYTES {
                self.seat = None;
            } else if self.seat.is_none() {
                self.seat = Some(self.reader.reserve(self.reader.limit).await?);
            }
            let Some(piece) = self.reader.next_piece().await? else { break };
            for data in self.parser.feed(&piece) {
                self.ready.push_back(with_seat(data.into_bytes(), self.seat.take()));
            }
        }
        Ok(self.ready.pop_front())
    }
}

fn with_seat(mut bytes: Vec<u8>, seat: Option<Seat>) -> Bytes {
    let Some(seat) = seat else { return bytes.into() };
    bytes.shrink_to_fit();
    counted(bytes.into(), seat)
}
