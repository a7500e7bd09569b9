//! From a file or a page, however it was saved, to text.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each extension, with the media type that Index Network wants beside it.
const FORMATS: [(&str, &str); 7] = [
    ("txt", "text/plain"),
    ("md", "text/markdown"),
    ("csv", "text/csv"),
    ("tsv", "text/tab-separated-values"),
    ("json", "application/json"),
    ("html", "text/html"),
    ("xml", "application/xml"),
];
const UNREAD_ELEMENTS: [&str; 5] = ["script", "style", "noscript", "template", "svg"];
const INLINE_ELEMENTS: [&str; 12] =
    ["a", "abbr", "b", "code", "em", "i", "mark", "small", "span", "strong", "sup", "u"];
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Give `text` or `content_base64`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Upload {
    #[schemars(length(max = 255))]
    pub(crate) name: String,
    #[schemars(length(max = 255))]
    media_type: Option<String>,
    text: Option<String>,
    content_base64: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Document {
    pub(crate) name: String,
    /// One of [`FORMATS`]. HTML has become `txt`.
    pub(crate) extension: String,
    pub(crate) text: String,
}

impl Upload {
    /// The error completes "it ...".
    pub(crate) fn bytes(&self) -> Result<Vec<u8>, &'static str> {
        match (&self.text, &self.content_base64) {
            (Some(text), None) => Ok(text.clone().into_bytes()),
            (None, Some(encoded)) => {
                let encoded = encoded.rsplit_once("base64,").map_or(&**encoded, |(_, data)| data);
                let plain: String = encoded.split_whitespace().collect();
                BASE64
                    .decode(plain.replace('-', "+").replace('_', "/"))
                    .or(Err("has a `content_base64` that is not base64"))
            }
            (None, None) => Err("is empty"),
            _ => Err("has both `text` and `content_base64`; give one"),
        }
    }

    pub(crate) fn read(&self, bytes: &[u8]) -> Result<Document, &'static str> {
        // A model sends the text of a PDF under the PDF's name and type.
        let is_known =
            format_of(&self.name, &self.media_type.as_deref().unwrap_or_default().to_lowercase())
                .is_some();
        Document::read(
            &self.name,
            self.media_type.as_deref().filter(|_| is_known || self.text.is_none()),
            bytes,
        )
    }
}

impl Document {
    /// The error completes "it ...".
    pub(crate) fn read(
        name: &str,
        media_type: Option<&str>,
        bytes: &[u8],
    ) -> Result<Self, &'static str> {
        const UNREADABLE: &str =
            "is not text, Markdown, CSV, JSON, XML or HTML; send its text instead";
        let media_type = media_type.unwrap_or_default().to_lowercase();
        let extension = format_of(name, &media_type).ok_or(UNREADABLE)?;
        let text = decode(bytes, &media_type);
        let is_control = |c: char| matches!(c, '\0'..='\x08');
        if text.starts_with("%PDF-") || text.matches(is_control).count() > 1 + text.len() / 1000 {
            return Err(UNREADABLE);
        }
        let text = text.replace(is_control, "").replace("\r\n", "\n").replace('\r', "\n");
        let (extension, text) =
            if extension == "html" { ("txt", visible_text(&text)) } else { (extension, text) };
        let (name, text) = (name.replace(char::is_control, " "), text.trim().to_owned());
        if text.is_empty() {
            Err("holds no text")
        } else {
            Ok(Self { name, extension: extension.into(), text })
        }
    }

    pub(crate) fn media_type(&self) -> &'static str {
        FORMATS
            .iter()
            .find(|(extension, _)| *extension == self.extension)
            .map_or("text/plain", |format| format.1)
    }
}

/// By the type, unless that says little: Windows calls a CSV file an Excel sheet.
fn format_of(name: &str, media_type: &str) -> Option<&'static str> {
    let media_type = media_type.split(';').next().unwrap_or_default().trim();
    let extension = name.trim().rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    let by_type = FORMATS.iter().skip(1).find(|(extension, known)| {
        *known == media_type
            || media_type.strip_suffix(extension).is_some_and(|rest| rest.ends_with(['/', '+']))
    });
    let by_name = FORMATS.iter().find(|(known, _)| {
        extension.as_deref().is_some_and(|own| own == *known || (own, *known) == ("htm", "html"))
    });
    let is_text =
        media_type.starts_with("text") || matches!(media_type, "" | "application/octet-stream");
    match by_type.or(by_name) {
        _ if media_type == "application/xhtml+xml" => Some("html"),
        Some((extension, _)) => Some(extension),
        None => is_text.then_some("txt"),
    }
}

fn decode(bytes: &[u8], media_type: &str) -> String {
    let label =
        media_type.split_once("charset=").map(|(_, label)| label.trim_matches(['"', ' ', ';']));
    let zeros =
        |start| bytes.iter().skip(start).step_by(2).take(200).filter(|&&byte| byte == 0).count();
    let encoding = match (zeros(0), zeros(1)) {
        // UTF-16 without a byte order mark, which is also valid UTF-8.
        (0, 4..) => UTF_16LE,
        (4.., 0) => UTF_16BE,
        _ if is_mostly_utf8(bytes) => UTF_8,
        _ => label
            .and_then(|label| Encoding::for_label(label.as_bytes()))
            .filter(|&named| named != UTF_8)
            .unwrap_or_else(|| {
                let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
                detector.feed(bytes.get(..64 << 10).unwrap_or(bytes), false);
                detector.guess(None, Utf8Detection::Allow)
            }),
    };
    // A byte order mark overrides all of that.
    encoding.decode(bytes).0.into_owned()
}

/// One stray byte must not garble every other letter.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let faults = bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count();
    bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count()
        >= 2 * faults
}

/// By tokens alone: building a tree takes quadratic time on deeply nested input.
fn visible_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut unread) = (String::new(), 0_usize);
    let is_among = |names: &[&str], name: &[u8]| names.iter().any(|known| known.as_bytes() == name);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::String(part) if unread == 0 => {
                text.push_str(&String::from_utf8_lossy(&part).replace('\n', " "));
            }
            Token::StartTag(tag) if is_among(&UNREAD_ELEMENTS, &tag.name) => {
                unread += usize::from(!tag.self_closing);
            }
            Token::EndTag(tag) if is_among(&UNREAD_ELEMENTS, &tag.name) => {
                unread = unread.saturating_sub(1);
            }
            Token::StartTag(tag) if !is_among(&INLINE_ELEMENTS, &tag.name) => text.push('\n'),
            Token::EndTag(tag) if !is_among(&INLINE_ELEMENTS, &tag.name) => text.push('\n'),
            _ => {}
        }
    }
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::Document;

    fn read(name: &str, media_type: &str, bytes: &[u8]) -> String {
        Document::read(name, Some(media_type), bytes).map_or_else(Into::into, |document| {
            format!("{}: {}", document.extension, document.text)
        })
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        let utf16: Vec<_> = "a café\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let japanese =
            encoding_rs::SHIFT_JIS.encode("共同研究者を探しています。よろしくお願いします。").0;
        for (name, media_type, bytes, expected) in [
            ("a.txt", "", &b"\xEF\xBB\xBFcaf\xC3\xA9\r\nb"[..], "txt: café\nb"),
            ("a.TXT", "text/plain", &[&[0xFF, 0xFE], &*utf16].concat(), "txt: a café\nb"),
            ("notes", "", &utf16, "txt: a café\nb"),
            (
                "a.csv",
                "application/vnd.ms-excel",
                b"name;want\rZo\xE9;\x93a caf\xE9\x94",
                "csv: name;want\nZoé;“a café”",
            ),
            ("a.md", "text/plain; charset=koi8-r", b"\xC4\xC1", "md: да"),
            (
                "a.txt",
                "text/plain; charset=utf-8",
                &japanese,
                "txt: 共同研究者を探しています。よろしくお願いします。",
            ),
            ("a.txt", "", b"Zo\xC3\xAB\0 K\xC3\xB6ln\xFF", "txt: Zoë Köln\u{fffd}"),
            ("feed", "application/atom+xml", b"<a>b</a>", "xml: <a>b</a>"),
            (
                "a.htm",
                "",
                b"<style>p{}</style><h1>R&amp;D</h1><p>We <b>hi</b>re\n now<script>a<b</script>",
                "txt: R&D\nWe hire now",
            ),
        ] {
            assert_eq!(read(name, media_type, bytes), expected);
        }
    }

    #[test]
    fn what_is_not_text_says_so() {
        for (name, media_type, bytes) in [
            ("a.pdf", "application/pdf", &b"x"[..]),
            ("a.txt", "text/plain", b"%PDF-1.7"),
            ("a.docx", "", b"PK\x03\x04"),
        ] {
            testkit::assert_contains(read(name, media_type, bytes), "send its text instead");
        }
        assert_eq!(read("a.html", "", "<div>".repeat(100_000).as_bytes()), "holds no text");
    }
}
