//! Extracting the text of a PDF file.

use std::time::{Duration, Instant};

use lopdf::{
    DecompressError, Document, Error, LoadOptions, ObjectId,
    content::{Content, Operation},
};

use super::Unreadable;

pub(super) const MAX_PAGES: usize = 100;
/// The most that one stream may unpack to.
const MAX_STREAM_BYTES: usize = 4 << 20;
/// The most that a page's content may unpack to. Once parsed, it can take 300 times as much.
const MAX_PAGE_BYTES: usize = 1 << 20;
/// No page is begun after this.
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub(super) fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    std::panic::catch_unwind(|| read(bytes)).unwrap_or(Err(Unreadable::Damaged))
}

fn read(bytes: &[u8]) -> Result<String, Unreadable> {
    let started = Instant::now();
    let options =
        LoadOptions { max_decompressed_size: Some(MAX_STREAM_BYTES), ..LoadOptions::default() };
    let mut document = Document::load_mem_with_options(bytes, options)?;
    if document.is_encrypted() {
        return Err(Unreadable::Locked);
    }
    let pages = document.get_pages();
    match pages.len() {
        0 => return Err(Unreadable::Damaged),
        1..=MAX_PAGES => {}
        _ => return Err(Unreadable::TooManyPages),
    }
    let mut text = String::new();
    for (number, page) in pages {
        if started.elapsed() > TIME_LIMIT {
            return Err(Unreadable::TooComplex);
        }
        mark_line_ends(&mut document, page)?;
        // A font that cannot be read, such as one for icons, costs only its own text.
        text.extend(
            document
                .extract_text_chunks_with_limit(&[number], MAX_STREAM_BYTES)
                .into_iter()
                .flatten(),
        );
        text.push('\n');
    }
    if text.trim().is_empty() { Err(Unreadable::Scan) } else { Ok(text) }
}

/// Keeps only a page's text, with a line break for each move to another line. `lopdf` ignores such
/// moves, and so would join the last word of a line to the first of the next.
fn mark_line_ends(document: &mut Document, page: ObjectId) -> Result<(), Error> {
    let content = Content::decode(&document.get_page_content_with_limit(page, MAX_PAGE_BYTES)?)?;
    let (mut operations, mut baseline) = (Vec::new(), None);
    for operation in content.operations {
        let height = operation.operands.last().and_then(|y| y.as_float().ok());
        let starts_line = match &*operation.operator {
            "Td" | "TD" => height != Some(0.0),
            "Tm" => std::mem::replace(&mut baseline, height) != height,
            "Tf" | "Tj" | "TJ" | "'" | "\"" | "T*" | "ET" => {
                operations.push(operation);
                continue;
            }
            _ => false,
        };
        operations.extend(starts_line.then(|| Operation::new("T*", Vec::new())));
    }
    let stream = lopdf::Stream::new(lopdf::Dictionary::new(), Content { operations }.encode()?);
    let stream = document.add_object(stream);
    document.get_dictionary_mut(page)?.set("Contents", stream);
    Ok(())
}

impl From<Error> for Unreadable {
    fn from(error: Error) -> Self {
        match error {
            Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => Self::TooComplex,
            Error::InvalidPassword | Error::Decryption(_) => Self::Locked,
            _ => Self::Damaged,
        }
    }
}
