//! Pauses between tries.

use std::time::Duration;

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
