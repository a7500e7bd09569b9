//! Extracting the text of an uploaded file or a fetched page.

mod docx;
mod html;
mod pdf;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{sync::Semaphore, task::JoinError};

use self::html::visible_text;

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
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// How much of a file `chardetng` is shown, from the first byte that is not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;

/// Why a file or page cannot be read. Each message completes the sentence "It ...".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("is empty")]
    NoContent,
    #[error("has both `text` and `content_base64`; give one")]
    TwoContents,
    #[error("has a `content_base64` that is not base64")]
    NotBase64,
    #[error("is not PDF, DOCX, text, Markdown, CSV, JSON, XML or HTML; send its text instead")]
    UnknownFormat,
    #[error(
        "has bytes that are not valid in its encoding; save it as UTF-8, or send its text instead"
    )]
    Malformed,
    #[error(
        "is not text, or is UTF-16 without a byte order mark; save it as UTF-8, or send its text \
         instead"
    )]
    Binary,
    #[error("holds no text")]
    Blank,
    #[error("has no text that can be read, as with a scan; send its text instead")]
    Scan,
    #[error("is a PDF in `text`; send it as `content_base64`")]
    PdfAsText,
    #[error("is locked with a password; send its text instead")]
    Locked,
    #[error("is damaged; save it again, or send its text instead")]
    Damaged,
    #[error("has more than {} pages; send the part that matters", pdf::MAX_PAGES)]
    TooManyPages,
    #[error("takes too much time or memory to read; send its text instead")]
    TooComplex,
}

/// Reads files away from the request threads, and only a few at a time.
pub(crate) async fn off_thread<T: Send + 'static>(
    read: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    static READERS: Semaphore = Semaphore::const_new(2);
    let permit = READERS.acquire().await;
    tokio::task::spawn_blocking(move || (read(), permit).0).await
}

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

/// The text of a file or page.
#[derive(Serialize, Deserialize)]
pub(crate) struct Document {
    pub(crate) name: String,
    /// One of the extensions in [`FORMATS`]. HTML, PDF and DOCX are converted to `txt`.
    pub(crate) extension: String,
    pub(crate) text: String,
    /// Whether it was a PDF or DOCX file, whose bytes an agent cannot read by itself.
    #[serde(skip)]
    pub(crate) was_binary: bool,
}

impl Upload {
    /// Returns the file's content.
    pub(crate) fn bytes(&self) -> Result<Vec<u8>, Unreadable> {
        match (&self.text, &self.content_base64) {
            (Some(text), None) => Ok(text.clone().into_bytes()),
            (None, Some(encoded)) => {
                let encoded = encoded.rsplit_once("base64,").map_or(&**encoded, |(_, data)| data);
                let plain: String = encoded.split_whitespace().collect();
                let standard = plain.replace('-', "+").replace('_', "/");
                BASE64.decode(standard).map_err(|_| Unreadable::NotBase64)
            }
            (None, None) => Err(Unreadable::NoContent),
            (Some(_), Some(_)) => Err(Unreadable::TwoContents),
        }
    }

    /// Extracts the text from `bytes`, which [`Self::bytes`] returned.
    pub(crate) fn read(&self, bytes: &[u8]) -> Result<Document, Unreadable> {
        if self.text.is_none() {
            return Document::read(&self.name, self.media_type.as_deref(), bytes);
        }
        // A model sends the text of a PDF under the PDF's name and type.
        let media_type = self.media_type.as_deref().unwrap_or_default().to_lowercase();
        let extension = format_of(&self.name, &media_type).unwrap_or("txt");
        // `text` came in JSON, so it is UTF-8 whatever charset the original file had.
        Document::decode(&self.name, extension, bytes, UTF_8)
    }
}

impl Document {
    /// Extracts the text of a file or page. Its encoding is the charset in `media_type`, or else
    /// `chardetng`'s guess. A byte order mark overrides both.
    pub(crate) fn read(
        name: &str,
        media_type: Option<&str>,
        bytes: &[u8],
    ) -> Result<Self, Unreadable> {
        // By their first bytes, since these often come without a type or a telling name.
        if bytes.starts_with(b"%PDF-") {
            return Ok(Self { was_binary: true, ..Self::new(name, "txt", &pdf::text(bytes)?)? });
        }
        if bytes.starts_with(b"PK\x03\x04") {
            return Ok(Self { was_binary: true, ..Self::new(name, "txt", &docx::text(bytes)?)? });
        }
        let media_type = media_type.unwrap_or_default().to_lowercase();
        let extension = format_of(name, &media_type).ok_or(Unreadable::UnknownFormat)?;
        let guess = guess_encoding(bytes);
        // Many web servers declare Latin-1 for whatever they serve, and any bytes are valid in it.
        let declared = declared_encoding(&media_type)
            .filter(|declared| !(declared.is_single_byte() && guess == UTF_8));
        Self::decode(name, extension, bytes, declared.unwrap_or(guess))
    }

    fn decode(
        name: &str,
        extension: &str,
        bytes: &[u8],
        encoding: &'static Encoding,
    ) -> Result<Self, Unreadable> {
        if bytes.starts_with(b"%PDF-") {
            return Err(Unreadable::PdfAsText);
        }
        let text = service::decode_text(bytes, encoding).ok_or(Unreadable::Malformed)?;
        let is_control = |c: char| matches!(c, '\0'..='\x08');
        if text.matches(is_control).count() > 1 + text.len() / 1000 {
            return Err(Unreadable::Binary);
        }
        let text = text.replace(is_control, "").replace("\r\n", "\n").replace('\r', "\n");
        if extension == "html" {
            Self::new(name, "txt", &visible_text(&text))
        } else {
            Self::new(name, extension, &text)
        }
    }

    fn new(name: &str, extension: &str, text: &str) -> Result<Self, Unreadable> {
        if text.trim().is_empty() {
            return Err(Unreadable::Blank);
        }
        Ok(Self {
            name: name.replace(char::is_control, " "),
            extension: extension.into(),
            text: text.trim().to_owned(),
            was_binary: false,
        })
    }

    pub(crate) fn media_type(&self) -> &'static str {
        FORMATS
            .iter()
            .find(|(extension, _)| *extension == self.extension)
            .map_or("text/plain", |format| format.1)
    }
}

/// Returns the extension of a supported format. The media type decides, unless it is too vague or
/// unknown: Windows calls a CSV file an Excel sheet. Then the name does.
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

/// Returns the encoding that the `charset` parameter names, if it is a known one.
fn declared_encoding(media_type: &str) -> Option<&'static Encoding> {
    let (_, rest) = media_type.split_once("charset=")?;
    let label = rest.split(';').next()?.trim_matches(['"', ' ']);
    Encoding::for_label(label.as_bytes())
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let sample = bytes.get(..Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES).unwrap_or(bytes);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // Not as the last chunk, or UTF-8 that is cut off in a character would pass for another encoding.
    detector.feed(sample, false);
    detector.guess(None, Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use encoding_rs::SHIFT_JIS;
    use serde_json::json;
    use testkit::assert_contains;

    use super::{Document, SAMPLE_BYTES, Upload};

    const JAPANESE: &str = "共同研究者を探しています。よろしくお願いします。";

    fn read(name: &str, media_type: &str, bytes: &[u8]) -> String {
        match Document::read(name, Some(media_type), bytes) {
            Ok(document) => format!("{}: {}", document.extension, document.text),
            Err(why) => why.to_string(),
        }
    }

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        let utf16 = utf16("a café\r\nb");
        for (name, media_type, bytes, expected) in [
            ("a.txt", "", &b"\xEF\xBB\xBFcaf\xC3\xA9\r\nb"[..], "txt: café\nb"),
            ("a.TXT", "text/plain", &[&[0xFF, 0xFE], &*utf16].concat(), "txt: a café\nb"),
            ("notes", "text/plain; charset=UTF-16LE", &utf16, "txt: a café\nb"),
            (
                "a.csv",
                "application/vnd.ms-excel",
                b"name;want\rZo\xE9;\x93a caf\xE9\x94",
                "csv: name;want\nZoé;“a café”",
            ),
            ("a.md", "text/plain; charset=koi8-r", b"\xC4\xC1", "md: да"),
            ("a.md", r#"text/plain; charset="koi8-r"; format=fixed"#, b"\xC4\xC1", "md: да"),
            ("a.txt", "text/plain; charset=koi8-r", b"\xEF\xBB\xBFcaf\xC3\xA9", "txt: café"),
            ("a.txt", "text/plain; charset=unheard-of", b"caf\xC3\xA9", "txt: café"),
            ("a.txt", "", &SHIFT_JIS.encode(JAPANESE).0, &format!("txt: {JAPANESE}")),
            ("a.txt", "", b"Zo\xC3\xAB\0 K\xC3\xB6ln", "txt: Zoë Köln"),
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
    fn the_guess_looks_past_a_long_start_in_ascii() {
        let page =
            [" ".repeat(2 * SAMPLE_BYTES).as_bytes(), b"<p>A caf\xE9 for Zo\xE9.</p>"].concat();
        assert_eq!(read("a.html", "", &page), "txt: A café for Zoé.");
    }

    #[test]
    fn utf_8_that_is_declared_as_a_single_byte_encoding_is_not_garbled() {
        for media_type in ["text/plain; charset=iso-8859-1", "text/plain; charset=us-ascii"] {
            for bytes in ["Zoë Köln".as_bytes(), b"Zo\xEB K\xF6ln"] {
                assert_eq!(Document::read("a", Some(media_type), bytes).unwrap().text, "Zoë Köln");
            }
        }
    }

    #[test]
    fn an_upload_that_is_text_already_ignores_its_charset() {
        let upload = json!({ "name": "a", "media_type": "text/csv; charset=latin1", "text": "\u{feff}café" });
        let upload: Upload = serde_json::from_value(upload).unwrap();
        let document = upload.read(&upload.bytes().unwrap()).unwrap();
        assert_eq!([document.extension, document.text], ["csv", "café"]);
    }

    #[test]
    fn what_cannot_be_decoded_names_the_fix() {
        for (media_type, bytes) in [
            ("", &*utf16("a cafe")),
            ("", &utf16("a café")),
            ("", &utf16("Ищу наставника")),
            ("", b"\xFF\xFEa\0b"),
            ("", b"Zo\xC3\xAB K\xC3"),
            ("text/plain; charset=utf-8", &SHIFT_JIS.encode(JAPANESE).0),
            ("text/plain; charset=utf-8", b"Zo\xC3\xAB K\xC3\xB6ln\xFF"),
        ] {
            assert_contains(read("a.txt", media_type, bytes), "save it as UTF-8");
        }
    }

    #[test]
    fn what_is_not_text_says_so() {
        for (name, media_type, bytes) in [
            ("a.pdf", "application/pdf", &b"x"[..]),
            ("a.txt", "text/plain", b"%PDF-1.7"),
            ("a.docx", "", b"PK\x03\x04"),
        ] {
            assert_contains(read(name, media_type, bytes), "send its text instead");
        }
        assert_eq!(read("a.html", "", "<div>".repeat(100_000).as_bytes()), "holds no text");
    }
}
