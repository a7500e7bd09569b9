//! The messages for one client's request.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
};

use futures::{Stream, stream};
use wire::Message;

/// A channel would do, but its sender would wake the very task that is running.
#[derive(Default)]
pub(crate) struct Outbox(Arc<Mutex<Option<Message>>>);

impl Outbox {
    /// What `work` sends, as a stream. Dropping the stream drops the work, which is how a client
    /// that hangs up cancels its call.
    pub(crate) fn stream<F>(
        work: impl FnOnce(Self) -> F,
    ) -> impl Stream<Item = Message> + Send + Unpin + 'static
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let outbox = Self::default();
        let mut work = Some(Box::pin(work(Self(Arc::clone(&outbox.0)))));
        stream::poll_fn(move |context| {
            work.take_if(|work| work.as_mut().poll(context).is_ready());
            match outbox.slot().take() {
                None if work.is_some() => Poll::Pending,
                message => Poll::Ready(message),
            }
        })
    }

    /// Waits while the client is slow to read. Only the stream's own work may call this: it needs no
    /// waker, because a stream that has given a message is polled again.
    pub(crate) async fn send(&mut self, message: Message) {
        poll_fn(|_| if self.slot().is_none() { Poll::Ready(()) } else { Poll::Pending }).await;
        *self.slot() = Some(message);
    }

    fn slot(&self) -> MutexGuard<'_, Option<Message>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
