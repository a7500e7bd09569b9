//! The memory that replies take, from the first byte read until the caller has the last.

use bytes::Bytes;
use futures::{Stream, StreamExt};
use wire::Message;

use super::{PerUserSemaphore, Permit, PersonKey};
use crate::config::Limits;

/// A reply up to this size is not counted, so that large ones cannot shut out usual ones.
pub(crate) const FREE_BYTES: usize = 64 << 10;
/// One caller gets this share.
const PER_USER_DIVISOR: usize = 4;

/// Requests have a count of their own, because a reply may wait for room while its request is held.
#[derive(Clone)]
pub(crate) struct ReplyBudget {
    semaphore: PerUserSemaphore,
    person: PersonKey,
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
    _permit: Permit,
}

impl ReplyLimits {
    pub(crate) fn new(limits: &Limits) -> Self {
        let largest = limits.upstream_reply_bytes.get();
        let total = limits.bytes_in_flight.get().max(largest);
        Self { largest, total, each: largest.max(total / PER_USER_DIVISOR) }
    }
}

impl ReplyBudget {
    pub(crate) fn new(
        semaphore: &PerUserSemaphore,
        person: PersonKey,
        limits: ReplyLimits,
    ) -> Self {
        Self { semaphore: semaphore.clone(), person, limits }
    }

    /// A permit that takes no room yet.
    pub(crate) fn empty(&self) -> Permit {
        self.semaphore.empty(self.person.clone())
    }

    /// Waits for room for a reply of a known size.
    pub(crate) async fn reserve(&self, permit: &mut Permit, size: usize) {
        let more = size.saturating_sub(permit.size());
        permit.grow(more, self.limits.total, self.limits.each).await;
    }

    /// Makes room for `size` bytes of a reply that may go on. Replies that grow in steps leave room
    /// for the largest one, or all could be half read and waiting for each other.
    pub(crate) async fn grow(&self, permit: &mut Permit, size: usize) {
        let ReplyLimits { largest, total, each } = self.limits;
        let step = size.next_power_of_two().min(largest).saturating_sub(permit.size());
        if step > 0 && permit.try_grow(step, total - largest, each - largest).is_err() {
            self.reserve(permit, largest).await;
        }
    }

    /// Waits for room for a reply that is in memory already. It cannot wait long and is lost
    /// otherwise, so it gets twice the usual share.
    pub(crate) async fn reserve_for_received(&self, size: usize) -> Permit {
        let mut permit = self.empty();
        permit.grow(size, self.limits.total, self.limits.each * 2).await;
        permit
    }

    /// Counts a reply of the gateway's own, if there is room. These get an eighth more, so that
    /// upstreams' replies cannot shut out a list. The error is the limit.
    pub(crate) fn admit(&self, bytes: Bytes) -> Result<Bytes, usize> {
        if bytes.len() <= FREE_BYTES {
            return Ok(bytes);
        }
        let (mut permit, size) = (self.empty(), bytes.len());
        let [total, each] =
            [self.limits.total, self.limits.each].map(|limit| (limit + limit / 8).max(size));
        permit.try_grow(size, total, each)?;
        Ok(counted(bytes, permit))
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
                counted(bytes, self.empty())
            })
        })
    }
}

/// Gives `permit` the size of `bytes`, and keeps it with them.
pub(crate) fn counted(bytes: Bytes, mut permit: Permit) -> Bytes {
    permit.resize(bytes.len());
    Bytes::from_owner(Counted { bytes, _permit: permit })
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

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use identity::Profile;

    use super::*;

    #[test]
    fn replies_of_unknown_size_take_what_they_need_and_one_can_always_finish() {
        let limits = ReplyLimits::new(&Limits::default());
        let budget = ReplyBudget::new(
            &PerUserSemaphore::default(),
            PersonKey::named(&Profile::default()),
            limits,
        );
        let mut permits: Vec<_> = (0..34).map(|_| budget.empty()).collect();
        let grown = permits
            .iter_mut()
            .map(|permit| budget.grow(permit, 400_000).now_or_never().map(|()| permit.size()));
        let sizes: Vec<_> = grown.collect();
        assert_eq!(sizes[..32], [Some(512 << 10); 32]);
        assert_eq!(sizes[32..], [Some(limits.largest), None]);
        assert!(budget.admit(vec![0; 1 << 20].into()).is_ok(), "a list still fits");
    }
}
