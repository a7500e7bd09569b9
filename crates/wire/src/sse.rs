//! Reading server-sent events.
//!
//! The standard says to ignore a line that makes no sense. The `sse-stream` crate fails the whole
//! stream on one, which would turn an upstream's quirk into an unknown outcome.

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
    batches.map_ok(|batch| stream::iter(batch.into_iter().map(Ok))).try_flatten()
}

/// An incremental parser that finds the data of each message event.
#[derive(Default)]
pub struct EventParser {
    line: Vec<u8>,
    /// Whether the last byte was a carriage return, so that a line feed next ends no further line.
    after_return: bool,
    data: Vec<u8>,
    is_other_event: bool,
}

impl EventParser {
    /// Returns how many bytes it holds of an unfinished event.
    pub fn buffered(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// Parses the next chunk, and returns the data of the events that it completes.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<String> {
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

    fn end_line(&mut self) -> Option<String> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            let (data, is_other) =
                (std::mem::take(&mut self.data), std::mem::take(&mut self.is_other_event));
            return String::from_utf8(data)
                .ok()
                .filter(|data| !is_other && !data.trim().is_empty());
        }
        if let Some(value) = line.strip_prefix(b"data:") {
            self.data.extend((!self.data.is_empty()).then_some(b'\n'));
            self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.is_other_event = !matches!(name.trim_ascii(), b"" | b"message");
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_with_any_line_ending_and_any_chunking() {
        let text = "\u{feff}data: é\r\ndata:2\r\n\r\n: comment\nid: 1\ndata:\n\nevent: ping\ndata: no\n\n\
            nonsense\nretry: x\nevent: message\rdata: 3\r\rdata: unfinished\n";
        for size in 1..=text.len() {
            let mut parser = EventParser::default();
            let found: Vec<_> =
                text.as_bytes().chunks(size).flat_map(|chunk| parser.feed(chunk)).collect();
            assert_eq!(found, ["é\n2", "3"], "in chunks of {size}");
        }
    }
}
