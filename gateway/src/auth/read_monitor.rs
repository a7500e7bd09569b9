//! Metrics and logs for the background reads of keys and revocations, which no request sees fail.

use std::{
    fmt::Display,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

/// How long a read may take before it counts as failed.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Of failures in a row, one in this many is logged.
const LOG_EVERY: u64 = 60;

pub(crate) struct ReadMonitor {
    /// What is read, for the log.
    subject: &'static str,
    failures: metrics::Counter,
    failures_in_a_row: AtomicU64,
}

impl ReadMonitor {
    pub(crate) fn new(subject: &'static str, failures: metrics::Counter) -> Self {
        failures.increment(0);
        Self { subject, failures, failures_in_a_row: AtomicU64::new(0) }
    }

    /// Runs `read`. If it fails, counts and logs the failure and returns `None`.
    pub(crate) async fn run<T, E: Display>(
        &self,
        read: impl Future<Output = Result<T, E>>,
    ) -> Option<T> {
        let subject = self.subject;
        let cause = match tokio::time::timeout(TIMEOUT, read).await {
            Ok(Ok(value)) => {
                if self.failures_in_a_row.swap(0, Ordering::Relaxed) > 0 {
                    tracing::info!("{subject} can be read again");
                }
                return Some(value);
            }
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => format!("the database did not answer within {TIMEOUT:?}"),
        };
        self.failures.increment(1);
        if self.failures_in_a_row.fetch_add(1, Ordering::Relaxed).is_multiple_of(LOG_EVERY) {
            tracing::error!(
                "cannot read {subject}, so what is revoked from now on still works here: {cause}"
            );
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_read_that_hangs_counts_as_a_failure() {
        let count = Arc::new(AtomicU64::new(0));
        let monitor = ReadMonitor::new("it", metrics::Counter::from_arc(count.clone()));
        assert_eq!(monitor.run(std::future::pending::<Result<(), String>>()).await, None);
        assert_eq!(monitor.run(async { Ok::<_, String>(7) }).await, Some(7));
        assert_eq!(count.load(Ordering::Relaxed), 1);
    }
}
