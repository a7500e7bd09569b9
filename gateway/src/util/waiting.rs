//! Passing values from one request to a later one, within this process.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A map whose entries are dropped unless they are taken in time.
pub(crate) struct TtlMap<K, V>(Mutex<BTreeMap<K, (V, AbortOnDropHandle<()>)>>);

impl<K, V> Default for TtlMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Ord + Send + 'static, V: Send + 'static> TtlMap<K, V> {
    pub(crate) fn insert_for(self: &Arc<Self>, time: Duration, key: K, value: V) {
        let (map, expired) = (Arc::downgrade(self), key.clone());
        let timer = tokio::spawn(async move {
            tokio::time::sleep(time).await;
            drop(map.upgrade().and_then(|map| map.take(&expired)));
        });
        lock(&self.0).insert(key, (value, AbortOnDropHandle::new(timer)));
    }

    pub(crate) fn take(&self, key: &K) -> Option<V> {
        lock(&self.0).remove(key).map(|(value, _)| value)
    }
}

/// A registry of requests that wait for a message from another request.
pub(crate) struct Waiters<K, T> {
    waiting: Mutex<BTreeMap<(K, u64), oneshot::Sender<T>>>,
    count: AtomicU64,
}

impl<K, T> Default for Waiters<K, T> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), count: AtomicU64::new(0) }
    }
}

impl<K: Clone + Ord, T> Waiters<K, T> {
    /// Waits for the message for `key`. The wait is registered by this call, before the future is
    /// polled.
    pub(crate) fn wait_for(&self, key: K) -> impl Future<Output = T> {
        let (sender, receiver) = oneshot::channel();
        let registration =
            Registration { waiters: self, key: (key, self.count.fetch_add(1, Ordering::Relaxed)) };
        lock(&self.waiting).insert(registration.key.clone(), sender);
        async move {
            let _registration = registration;
            match receiver.await {
                Ok(message) => message,
                Err(_) => std::future::pending().await,
            }
        }
    }

    /// Sends `message` to the request that waits for `key`. It does nothing unless there is exactly
    /// one.
    pub(crate) fn wake(&self, key: K, message: T) {
        let mut waiting = lock(&self.waiting);
        let mut found =
            waiting.range((key.clone(), 0)..=(key, u64::MAX)).map(|(key, _)| key.clone());
        if let (Some(only), None) = (found.next(), found.next())
            && let Some(sender) = waiting.remove(&only)
        {
            let _ = sender.send(message);
        }
    }
}

/// Removes a waiter from the registry when it is dropped.
struct Registration<'a, K: Ord, T> {
    waiters: &'a Waiters<K, T>,
    key: (K, u64),
}

impl<K: Ord, T> Drop for Registration<'_, K, T> {
    fn drop(&mut self) {
        lock(&self.waiters.waiting).remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_value_is_taken_once_or_expires() {
        let map = Arc::new(TtlMap::default());
        map.insert_for(Duration::from_secs(10), "taken", 1);
        map.insert_for(Duration::from_secs(10), "left", 2);
        assert_eq!((map.take(&"taken"), map.take(&"taken")), (Some(1), None));
        tokio::time::sleep(Duration::from_secs(11)).await;
        assert_eq!(map.take(&"left"), None);
    }

    #[test]
    fn a_key_that_two_requests_share_wakes_neither() {
        let waiters = Waiters::default();
        let (first, second) = (waiters.wait_for("id"), waiters.wait_for("id"));
        waiters.wake("id", 1);
        assert_eq!(first.now_or_never(), None);
        waiters.wake("id", 2);
        assert_eq!(second.now_or_never(), Some(2));
        assert!(lock(&waiters.waiting).is_empty());
    }
}
