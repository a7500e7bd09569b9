//! Extracting the text of a Word document.

use std::io::{Cursor, Read};

use quick_xml::{Reader, escape::unescape, events::Event};
use zip::ZipArchive;

use super::Unreadable;

/// The most that its body may unpack to.
const MAX_XML_BYTES: u64 = 16 << 20;

pub(super) fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| Unreadable::Damaged)?;
    let body = archive.by_name("word/document.xml").map_err(|_| Unreadable::UnknownFormat)?;
    let (mut body, mut xml) = (body.take(MAX_XML_BYTES), String::new());
    let read = body.read_to_string(&mut xml);
    if body.limit() == 0 {
        return Err(Unreadable::TooComplex);
    }
    read.ok().and_then(|_| paragraphs(&xml).ok()).ok_or(Unreadable::Damaged)
}

fn paragraphs(xml: &str) -> anyhow::Result<String> {
    let (mut reader, mut text) = (Reader::from_str(xml), String::new());
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "t" => text.push_str(&unescape(&reader.read_text(tag.name())?)?),
                // A second copy of a text box, for older programs, and the old place of moved text.
                "Fallback" | "moveFrom" => {
                    reader.read_to_end(tag.name())?;
                }
                _ => {}
            },
            Event::Empty(tag) => match tag.local_name().as_ref() {
                "tab" | "br" | "cr" => text.push(' '),
                "noBreakHyphen" => text.push('-'),
                _ => {}
            },
            Event::End(tag) if tag.local_name().as_ref() == "p" => text.push('\n'),
            Event::Eof => return Ok(text),
            _ => {}
        }
    }
}
