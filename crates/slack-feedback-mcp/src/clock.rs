//! The time, which the simulation replaces.

use std::time::Duration;

#[derive(Clone)]
pub(crate) enum Clock {
    System,
    /// Sleeping moves it on.
    #[cfg(test)]
    Simulated(std::sync::Arc<std::sync::atomic::AtomicI64>),
}

impl Clock {
    /// As times are stored.
    pub(crate) fn now(&self) -> i64 {
        match self {
            Self::System => store::now(),
            #[cfg(test)]
            Self::Simulated(now) => now.load(std::sync::atomic::Ordering::SeqCst),
        }
    }

    pub(crate) fn after(&self, wait: Duration) -> i64 {
        self.now() + store::millis(wait)
    }

    pub(crate) fn until(&self, time: i64) -> Duration {
        Duration::from_millis((time - self.now()).max(0).unsigned_abs())
    }

    /// `None` if `work` is not done by `time`.
    pub(crate) async fn by<T>(&self, time: i64, work: impl Future<Output = T>) -> Option<T> {
        let left = Some(self.until(time)).filter(|left| !left.is_zero())?;
        tokio::time::timeout(left, work).await.ok()
    }

    pub(crate) async fn sleep_until(&self, time: i64) {
        match self {
            Self::System => tokio::time::sleep(self.until(time)).await,
            #[cfg(test)]
            Self::Simulated(now) => drop(now.fetch_max(time, std::sync::atomic::Ordering::SeqCst)),
        }
    }
}

/// Rounded up, as advice on when to try again.
pub(crate) fn retry_seconds(wait: Duration) -> u64 {
    (wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).max(1)
}
