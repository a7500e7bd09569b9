//! The messages for one client's request.

use futures::{
    FutureExt, SinkExt, Stream, StreamExt,
    channel::mpsc,
    future::ready,
    stream::{self, PollNext},
};
use wire::Message;

/// The sending end of a response's stream of messages.
pub(crate) struct Outbox(mpsc::Sender<Message>);

impl Outbox {
    /// Runs `work` as the stream is read, and yields what it sends. Dropping the stream drops the
    /// work, which is how a client that hangs up cancels its call.
    pub(crate) fn stream<F>(
        work: impl FnOnce(Self) -> F,
    ) -> impl Stream<Item = Message> + Send + Unpin + 'static
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, messages) = mpsc::channel(0);
        let work = Box::pin(work(Self(sender))).into_stream().filter_map(|()| ready(None));
        // The work goes first, so that what it sends is yielded by the same poll.
        stream::select_with_strategy(work, messages, |(): &mut ()| PollNext::Left)
    }

    /// Sends a message, after waiting for the client to take the one before.
    pub(crate) async fn send(&mut self, message: Message) {
        // It fails only when the client has gone.
        let _ = self.0.feed(message).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_sender_in_another_task_is_woken_when_the_client_reads() {
        let messages = Outbox::stream(|mut outbox| async {
            let sending = tokio::spawn(async move {
                for _ in 0..3 {
                    outbox.send(Message::Notification("{}".into())).await;
                }
            });
            sending.await.unwrap();
        });
        assert_eq!(messages.count().await, 3);
    }
}
