//! Checks that the event-stream parser finds the same events however the stream is split into chunks.

#![no_main]

use libfuzzer_sys::fuzz_target;
use wire::{Event, EventParser};

fuzz_target!(|stream: &[u8]| {
    let expected = parse([stream]);
    assert!(expected.buffered <= stream.len());
    for size in [1, 2, 3, 7] {
        assert_eq!(parse(stream.chunks(size)), expected, "in chunks of {size}");
    }
    assert_eq!(parse(uneven_chunks(stream)), expected, "in uneven chunks");
});

#[derive(Debug, PartialEq)]
struct Parsed {
    events: Vec<Event>,
    buffered: usize,
}

fn parse<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Parsed {
    let mut parser = EventParser::default();
    let events = chunks.into_iter().flat_map(|chunk| parser.feed(chunk)).collect();
    Parsed { events, buffered: parser.buffered() }
}

/// Splits `stream` into chunks of 0 to 15 bytes. Its own bytes give the sizes, so the fuzzer can
/// steer them.
fn uneven_chunks(stream: &[u8]) -> Vec<&[u8]> {
    let mut rest = stream;
    let sizes = stream.iter().rev().map(|byte| usize::from(byte % 16));
    let mut chunks: Vec<_> = sizes.map_while(|size| rest.split_off(..size)).collect();
    chunks.push(rest);
    chunks
}
