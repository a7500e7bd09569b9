//! The memory that replies take, from the first byte read until the caller has the last.

use bytes::Bytes;
use futures::{Stream, StreamExt};
use wire::Message;

use super::{Person, Seat, Seats};
use crate::config::Limits;

/// A reply up to this size is not counted, so that large ones cannot shut out usual ones.
pub(crate) const FREE_BYTES: usize = 64 << 10;
/// One caller gets this share.
const SHARES: usize = 4;

/// Requests have a count of their own, because a reply may wait for room while its request is held.
#[derive(Clone)]
pub(crate) struct ReplyBudget {
    seats: Seats,
    person: Person,
    limits: ReplyLimits,
}

#[derive(Clone, Copy)]
pub(crate) struct ReplyLimits {
    pub(crate) largest: usize,
    total: usize,
    each: usize,
}

/// Bytes that count for as long as any part of them is alive.
struct Counted {
    bytes: Bytes,
    _seat: Seat,
}

impl ReplyLimits {
    pub(crate) fn new(limits: &Limits) -> Self {
        let largest = limits.upstream_reply_bytes.get();
        let total = limits.bytes_in_flight.get().max(largest);
        Self { largest, total, each: largest.max(total / SHARES) }
    }
}

impl ReplyBudget {
    pub(crate) fn new(seats: &Seats, person: Person, limits: ReplyLimits) -> Self {
        Self { seats: seats.clone(), person, limits }
    }

    /// Waits for room for a whole reply. Taking it piece by piece could leave every reply half read.
    pub(crate) async fn reserve(&self, size: usize) -> Seat {
        let mut seat = self.seats.empty(self.person.clone());
        seat.widen_when_free(size, self.limits.total, self.limits.each).await;
        seat
    }

    /// Counts a reply of the gateway's own, if there is room. The error is the limit.
    pub(crate) fn admit(&self, bytes: Bytes) -> Result<Bytes, usize> {
        if bytes.len() <= FREE_BYTES {
            return Ok(bytes);
        }
        let (mut seat, size) = (self.seats.empty(self.person.clone()), bytes.len());
        seat.widen(size, self.limits.total.max(size), self.limits.each.max(size))?;
        Ok(counted(bytes, seat))
    }

    /// Counts messages that were given room when they arrived, until they are written.
    pub(crate) fn count(
        self,
        messages: impl Stream<Item = Message> + Send + Unpin + 'static,
    ) -> impl Stream<Item = Message> + Send + Unpin + 'static {
        messages.map(move |message| {
            message.map(|bytes| {
                if bytes.len() <= FREE_BYTES {
                    return bytes;
                }
                counted(bytes, self.seats.empty(self.person.clone()))
            })
        })
    }
}

/// Gives `seat` the size of `bytes`, and keeps it with them.
pub(crate) fn counted(bytes: Bytes, mut seat: Seat) -> Bytes {
    seat.resize(bytes.len());
    Bytes::from_owner(Counted { bytes, _seat: seat })
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// What to tell a caller whose request can safely be repeated.
pub(crate) fn no_room(limit: usize) -> String {
    format!(
        "Replies that are not yet read have reached the limit of {limit} bytes (`bytes_in_flight`). \
         Read them, and send this request again."
    )
}
