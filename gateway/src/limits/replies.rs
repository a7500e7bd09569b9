//! The memory that replies take, from the first byte read until the caller has the last.

use bytes::Bytes;
use futures::{Stream, StreamExt};
use wire::Message;

use super::{PerUserSemaphore, Permit, PersonKey};
use crate::config::Limits;

/// The size up to which a reply is not counted, so that large replies cannot shut out small ones.
pub(crate) const FREE_BYTES: usize = 64 << 10;
/// One person may use the total divided by this.
const PER_USER_DIVISOR: usize = 4;

/// One person's access to the memory that all replies share. Requests have a separate budget,
/// because a reply may wait for room while its request is still in memory.
#[derive(Clone)]
pub(crate) struct ReplyBudget {
    semaphore: PerUserSemaphore,
    person: PersonKey,
    limits: ReplyLimits,
}

/// The limits in bytes on one reply, on all replies, and on one person's.
#[derive(Clone, Copy)]
pub(crate) struct ReplyLimits {
    pub(crate) largest: usize,
    total: usize,
    each: usize,
}

/// Bytes that hold a permit for as long as any part of them is alive.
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

    /// Returns a permit for zero bytes, which can grow.
    pub(crate) fn empty(&self) -> Permit {
        self.semaphore.empty(self.person.clone())
    }

    /// Waits for room for a reply of a known size.
    pub(crate) async fn reserve(&self, permit: &mut Permit, size: usize) {
        let more = size.saturating_sub(permit.size());
        permit.grow(more, self.limits.total, self.limits.each).await;
    }

    /// Grows `permit` to cover `size` bytes of a reply whose full size is unknown. Replies that
    /// grow in steps leave room for one of the largest size, or all could be half read and waiting
    /// for each other.
    pub(crate) async fn grow(&self, permit: &mut Permit, size: usize) {
        let ReplyLimits { largest, total, each } = self.limits;
        let step = size.next_power_of_two().min(largest).saturating_sub(permit.size());
        if step > 0 && permit.try_grow(step, total - largest, each - largest).is_err() {
            self.reserve(permit, largest).await;
        }
    }

    /// Waits for room for a reply that is already in memory. Such a reply is lost if it waits long,
    /// so its caller may use twice the normal share.
    pub(crate) async fn reserve_for_received(&self, size: usize) -> Permit {
        let mut permit = self.empty();
        permit.grow(size, self.limits.total, self.limits.each * 2).await;
        permit
    }

    /// Counts a reply that the gateway made itself, or returns the limit that it would exceed.
    /// These replies may go an eighth over the limits, so that upstreams' replies cannot shut out a
    /// list.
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

/// Resizes `permit` to the length of `bytes`, and releases it when they are dropped.
pub(crate) fn counted(bytes: Bytes, mut permit: Permit) -> Bytes {
    permit.resize(bytes.len());
    Bytes::from_owner(Counted { bytes, _permit: permit })
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Returns the message for a caller whose reply did not fit, and whose request can safely be
/// repeated.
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
