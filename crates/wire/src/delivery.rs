//! Answering in the form that a client accepts: one JSON message, or an event stream.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{Stream, StreamExt, future::ready, stream};
use tokio::time::timeout;

use crate::{
    ACCEPT_BOTH, OUTCOME_META, OUTCOME_UNKNOWN, RpcError, on_one_line, rpc::json_response,
    sse::EVENT_STREAM,
};

/// How long an answer may take before it becomes a stream with keep-alive comments. Proxies cut off
/// a silent request.
const FIRST_BYTE_DEADLINE: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const CHUNK_BYTES: usize = 64 << 10;
const COMMENT: Bytes = Bytes::from_static(b":\n\n");

/// The forms that a request's `Accept` header allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accept {
    Json,
    Events,
    Both,
}

impl Accept {
    /// Reads the `Accept` header. A client gets a stream only if it names one, since `*/*` comes
    /// from tools that expect JSON.
    pub fn of(headers: &HeaderMap) -> Self {
        if headers.get_all(header::ACCEPT).iter().any(|value| value == ACCEPT_BOTH) {
            return Self::Both;
        }
        let names = |wanted: &[&str]| {
            let values = headers.get_all(header::ACCEPT).into_iter();
            values.filter_map(|value| value.to_str().ok()).flat_map(|list| list.split(',')).any(
                |range| {
                    let mut parts = range.split(';').map(str::trim);
                    let media_type = parts.next().unwrap_or_default();
                    wanted.iter().any(|wanted| media_type.eq_ignore_ascii_case(wanted))
                        && !parts.any(|part| part.trim_end_matches(['0', '.']) == "q=")
                },
            )
        };
        match (names(&[EVENT_STREAM]), names(&["application/json", "application/*", "*/*"])) {
            (true, true) => Self::Both,
            (true, false) => Self::Events,
            (false, _) => Self::Json,
        }
    }
}

/// One JSON-RPC message on its way to a client.
#[derive(Debug)]
pub enum Message {
    Notification(Bytes),
    /// The result or error, which is the last message.
    Answer(StatusCode, Bytes),
}

impl Message {
    #[must_use]
    pub fn map(self, change: impl FnOnce(Bytes) -> Bytes) -> Self {
        match self {
            Self::Notification(json) => Self::Notification(change(json)),
            Self::Answer(status, json) => Self::Answer(status, change(json)),
        }
    }
}

/// Responds with `messages`, which end with an answer. The response is plain JSON if the answer
/// comes first and soon, and otherwise an event stream.
pub async fn deliver<S>(accept: Accept, mut messages: S) -> Response
where
    S: Stream<Item = Message> + Send + Unpin + 'static,
{
    if accept == Accept::Json {
        while let Some(message) = messages.next().await {
            if let Message::Answer(status, body) = message {
                return json_response(status, body);
            }
        }
        let message = "The call ended without an answer; its outcome is unknown.";
        let data = serde_json::json!({ OUTCOME_META: OUTCOME_UNKNOWN });
        return RpcError::http(StatusCode::BAD_GATEWAY, message).with_data(data).into_response();
    }

    let first = match timeout(FIRST_BYTE_DEADLINE, messages.next()).await {
        // Clients read an error status as a failed request, and look for JSON in its body.
        Ok(Some(Message::Answer(status, body)))
            if accept == Accept::Both || !status.is_success() =>
        {
            return json_response(status, body);
        }
        first => first.ok().flatten(),
    };
    stream_from(first, messages)
}

/// Responds with an event stream at once, for messages that may not come for a long time.
pub fn stream_events(messages: impl Stream<Item = Message> + Send + Unpin + 'static) -> Response {
    stream_from(None, messages)
}

/// Streams `first` and then `messages`, with a comment whenever there is no message to send.
fn stream_from(
    first: Option<Message>,
    messages: impl Stream<Item = Message> + Send + Unpin + 'static,
) -> Response {
    let rest = stream::unfold(messages.fuse(), async |mut messages| {
        let message = match timeout(KEEP_ALIVE, messages.next()).await {
            Ok(message) => Some(message?),
            Err(_) => None,
        };
        Some((message, messages))
    });
    let frames = stream::once(ready(first)).chain(rest).flat_map(|message| {
        let comment = message.is_none().then_some(COMMENT);
        stream::iter(message.into_iter().flat_map(event).chain(comment).map(Ok::<_, Infallible>))
    });
    let headers = [
        ("content-type", EVENT_STREAM),
        ("cache-control", "no-cache, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(frames)).into_response()
}

/// Formats a message as an event. The chunks are made as they are sent, so a large message is not
/// held twice.
fn event(message: Message) -> impl Iterator<Item = Bytes> {
    let (Message::Notification(json) | Message::Answer(_, json)) = message;
    let last = json.len().saturating_sub(1) / CHUNK_BYTES;
    (0..=last).map(move |index| {
        let chunk = json.chunks(CHUNK_BYTES).nth(index).unwrap_or_default();
        let mut frame = Vec::with_capacity(chunk.len() + 24);
        if index == 0 {
            frame.extend_from_slice(b"event: message\ndata: ");
        }
        frame.extend(on_one_line(chunk));
        if index == last {
            frame.extend_from_slice(b"\n\n");
        }
        frame.into()
    })
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use tokio::time::Instant;

    use super::*;

    #[test]
    fn accept_is_read_leniently() {
        for (value, expected) in [
            ("application/json, text/event-stream", Accept::Both),
            ("TEXT/Event-Stream;q=0.5,*/*", Accept::Both),
            ("text/event-stream", Accept::Events),
            ("application/json, text/event-stream; q=0.0", Accept::Json),
            ("*/*", Accept::Json),
            ("", Accept::Json),
        ] {
            let headers = HeaderMap::from_iter([(header::ACCEPT, value.parse().unwrap())]);
            assert_eq!(Accept::of(&headers), expected, "{value}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_answer_starts_early_and_is_kept_alive() {
        let start = Instant::now();
        let slow = stream::once(async {
            tokio::time::sleep(Duration::from_secs(40)).await;
            Message::Answer(StatusCode::OK, Bytes::from("{\r\n}"))
        });
        let response = deliver(Accept::Both, slow.boxed()).await;
        assert_eq!(response.headers()["x-accel-buffering"], "no");

        let frames = response.into_body().into_data_stream();
        let frames: Vec<_> =
            frames.map(|f| (start.elapsed().as_secs(), f.unwrap())).collect().await;
        let answer = Bytes::from("event: message\ndata: {  }\n\n");
        assert_eq!(frames, [(5, COMMENT), (20, COMMENT), (35, COMMENT), (40, answer)]);
    }

    #[tokio::test]
    async fn a_client_without_streams_gets_only_the_answer() {
        let messages =
            [Message::Notification("1".into()), Message::Answer(StatusCode::OK, "2".into())];
        let response = deliver(Accept::Json, stream::iter(messages)).await;
        assert_eq!(response.into_body().collect().await.unwrap().to_bytes(), "2");
    }
}
