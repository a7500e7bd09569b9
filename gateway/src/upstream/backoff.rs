//! Pauses between tries.

use std::time::Duration;

pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The most of a `Retry-After` that the gateway's own requests wait out.
pub(super) const LONGEST_WAIT: Duration = Duration::from_hours(1);
/// The same, while nobody can be served until one of them succeeds.
pub(super) const LONGEST_WAIT_WHILE_DOWN: Duration = Duration::from_mins(1);

/// Pauses that double, with jitter.
pub(super) struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    pub(super) fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, next: first }
    }

    pub(super) fn reset(&mut self) {
        self.next = self.first;
    }

    pub(super) async fn pause(&mut self, at_least: Duration) {
        let own = self.next.mul_f64(0.75 + fastrand::f64() / 4.0);
        self.next = (self.next * 2).min(self.longest);
        tokio::time::sleep(own.max(at_least)).await;
    }
}
