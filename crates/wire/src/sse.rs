//! Reading server-sent events.
//!
//! The standard says to ignore a line that makes no sense. The `sse-stream` crate fails the whole
//! stream on one, which would turn an upstream's quirk into an unknown outcome.

use std::time::Duration;

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, header::CONTENT_TYPE},
};
use futures::{Stream, TryStreamExt, stream};

pub(crate) const EVENT_STREAM: &str = "text/event-stream";

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    media_type
        .and_then(|media_type| media_type.get(..EVENT_STREAM.len()))
        .is_some_and(|start| start.eq_ignore_ascii_case(EVENT_STREAM.as_bytes()))
}

/// Streams the data of each message event in `body`. The caller limits its size.
pub fn events(body: Body) -> impl Stream<Item = Result<String, axum::Error>> {
    let mut parser = EventParser::default();
    let batches = body.into_data_stream().map_ok(move |chunk| parser.feed(&chunk));
    let data = |event: Event| event.is_message().then_some(Ok(event.data));
    batches.map_ok(move |batch| stream::iter(batch.into_iter().filter_map(data))).try_flatten()
}

/// An event that has data.
#[derive(Debug, PartialEq)]
pub struct Event {
    /// Its type, unless that is the default, `message`.
    pub name: Option<String>,
    pub data: String,
}

impl Event {
    pub fn is_message(&self) -> bool {
        self.name.is_none()
    }
}

/// An incremental parser of events.
#[derive(Default)]
pub struct EventParser {
    line: Vec<u8>,
    /// Whether the last byte was a carriage return, so that a line feed next ends no further line.
    after_return: bool,
    data: Vec<u8>,
    name: Option<String>,
    /// The id of the unfinished event.
    id: Option<String>,
    last_id: Option<String>,
    retry: Option<Duration>,
}

impl EventParser {
    /// Returns how many bytes it holds of an unfinished event.
    pub fn buffered(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// Returns the id of the last whole event that had one, from which the stream can be resumed.
    pub fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref().filter(|id| !id.is_empty())
    }

    /// Returns how long the server wants a client to wait before it reconnects.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// Parses the next chunk, and returns the events that it completes.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk).map(|at| at + 1).chain([chunk.len()]) {
            let piece = chunk.get(std::mem::replace(&mut start, end)..end).unwrap_or_default();
            if piece.is_empty() {
                continue;
            }
            let after_return = std::mem::replace(&mut self.after_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_return => {}
                [text @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(text);
                    events.extend(self.end_line());
                }
                text => self.line.extend_from_slice(text),
            }
        }
        events
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            return self.end_event();
        }
        let (field, value) = line.split_at(memchr::memchr(b':', line)?);
        let value = value.strip_prefix(b": ").or_else(|| value.strip_prefix(b":"))?;
        let text = || String::from_utf8_lossy(value.trim_ascii());
        match field {
            b"data" => {
                self.data.extend((!self.data.is_empty()).then_some(b'\n'));
                self.data.extend_from_slice(value);
            }
            b"event" => {
                let name = Some(text()).filter(|name| !matches!(&**name, "" | "message"));
                self.name = name.map(String::from);
            }
            b"id" => self.id = Some(text().into()),
            b"retry" => self.retry = text().parse().map(Duration::from_millis).ok().or(self.retry),
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<Event> {
        self.last_id = self.id.take().or(self.last_id.take());
        let data = String::from_utf8(std::mem::take(&mut self.data))
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Some(Event { name: self.name.take(), data }).filter(|event| !event.data.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_with_any_line_ending_and_any_chunking() {
        let text = "\u{feff}data: é\r\ndata:2\r\n\r\n: comment\nid: 1\ndata:\n\nevent: ping\ndata: no\n\n\
            nonsense\nretry: 20\nretry: x\nevent: message\rdata: 3\r\rid: 2\ndata: unfinished\n";
        for size in 1..=text.len() {
            let mut parser = EventParser::default();
            let found: Vec<_> =
                text.as_bytes().chunks(size).flat_map(|chunk| parser.feed(chunk)).collect();
            let found: Vec<_> =
                found.iter().map(|event| (event.name.as_deref(), &*event.data)).collect();
            assert_eq!(found, [(None, "é\n2"), (Some("ping"), "no"), (None, "3")], "by {size}");
            assert_eq!(parser.last_id(), Some("1"));
            assert_eq!(parser.retry(), Some(Duration::from_millis(20)));
        }
    }
}
