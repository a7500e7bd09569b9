//! A clock that tests can replace.

#[cfg(test)]
use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};
use std::time::Duration;

use store::Timestamp;

/// The source of the current time, and of sleeps.
#[derive(Clone)]
pub(crate) enum Clock {
    System,
    /// Milliseconds since the Unix epoch, shared with the fake Slack. Sleeping advances it.
    #[cfg(test)]
    Simulated(Arc<AtomicI64>),
}

impl Clock {
    pub(crate) fn now(&self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            #[cfg(test)]
            Self::Simulated(now) => Timestamp::from_millis(now.load(Ordering::SeqCst)),
        }
    }

    /// Returns the time left until `time`, or zero if it has passed.
    pub(crate) fn until(&self, time: Timestamp) -> Duration {
        time.duration_since(self.now())
    }

    /// Runs `work` until `deadline`. Returns `None` if it has not finished by then, and does not
    /// start it if the deadline has passed.
    pub(crate) async fn timeout_at<T>(
        &self,
        deadline: Timestamp,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let left = self.until(deadline);
        if left.is_zero() {
            return None;
        }
        tokio::time::timeout(left, work).await.ok()
    }

    pub(crate) async fn sleep_until(&self, time: Timestamp) {
        match self {
            Self::System => tokio::time::sleep(self.until(time)).await,
            #[cfg(test)]
            Self::Simulated(now) => drop(now.fetch_max(time.as_millis(), Ordering::SeqCst)),
        }
    }
}
