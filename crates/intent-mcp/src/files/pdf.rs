//! Extracting the text of a PDF file.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use lopdf::{
    DecompressError, Dictionary, Document, Error, LoadOptions, Object, ObjectId, Stream,
    content::{Content, Operation},
};

use super::Unreadable;

pub(super) const MAX_PAGES: usize = 100;
/// The most that one stream may unpack to.
const MAX_STREAM_BYTES: usize = 4 << 20;
/// The most that a page's content may unpack to. Once parsed, it can take 300 times as much.
const MAX_PAGE_BYTES: usize = 1 << 20;
/// No page or form is begun after this.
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
    // A form is content that pages include. Some programs put a whole page into one.
    let (mut text, mut forms_read) = (String::new(), HashSet::new());
    for (number, page) in pages {
        let mut forms = Vec::new();
        loop {
            if started.elapsed() > TIME_LIMIT {
                return Err(Unreadable::TooComplex);
            }
            let content =
                Content::decode(&document.get_page_content_with_limit(page, MAX_PAGE_BYTES)?)?;
            let drawn = content
                .operations
                .iter()
                .rev()
                .filter_map(|drawing| form_of(&document, page, drawing));
            forms.extend(drawn.filter(|form| forms_read.insert(*form)));
            keep_only_text(&mut document, page, content)?;
            // A font that cannot be read, such as one for icons, costs only its own text.
            let chunks = document.extract_text_chunks_with_limit(&[number], MAX_STREAM_BYTES);
            text.extend(chunks.into_iter().flatten());
            text.push('\n');
            let Some(form) = forms.pop() else { break };
            put_on_page(&mut document, page, form)?;
        }
    }
    if text.trim().is_empty() { Err(Unreadable::Scan) } else { Ok(text) }
}

/// Returns the form that an operation on `page` draws, if it draws one.
fn form_of(document: &Document, page: ObjectId, operation: &Operation) -> Option<ObjectId> {
    let name = operation.operands.first().filter(|_| operation.operator == "Do")?.as_name().ok()?;
    let (own, inherited) = document.get_page_resources(page).ok()?;
    let inherited = inherited.into_iter().filter_map(|id| document.get_dictionary(id).ok());
    let id = own.into_iter().chain(inherited).find_map(|resources| {
        let objects = document.get_dict_in_dict(resources, b"XObject").ok()?;
        objects.get(name).and_then(Object::as_reference).ok()
    })?;
    let kind = document.get_object(id).and_then(Object::as_stream).ok()?.dict.get(b"Subtype");
    (kind.and_then(Object::as_name).ok()? == b"Form").then_some(id)
}

/// Makes a form the page's content, since `lopdf` reads only pages.
fn put_on_page(document: &mut Document, page: ObjectId, form: ObjectId) -> Result<(), Error> {
    let resources = document.get_object(form)?.as_stream()?.dict.get(b"Resources").ok().cloned();
    let page = document.get_dictionary_mut(page)?;
    page.set("Contents", form);
    if let Some(resources) = resources {
        page.set("Resources", resources);
    }
    Ok(())
}

/// Leaves on a page only the text of `content`, with a line break for each move to another line.
/// `lopdf` ignores such moves, and so would join the last word of a line to the first of the next.
fn keep_only_text(document: &mut Document, page: ObjectId, content: Content) -> Result<(), Error> {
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
    let stream = Stream::new(Dictionary::new(), Content { operations }.encode()?);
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
