//! Turning bytes into text, and reading text files as editors and shells save them.

use std::{borrow::Cow, path::Path};

use anyhow::Context;
use encoding_rs::{Encoding, UTF_8};

/// Decodes `bytes` as `encoding`. Returns `None` if they are malformed.
///
/// A UTF-8 or UTF-16 byte order mark overrides `encoding`, and is removed.
pub fn decode_text<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Option<Cow<'a, str>> {
    let (text, _, is_malformed) = encoding.decode(bytes);
    (!is_malformed).then_some(text)
}

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark, as PowerShell writes it. Every line
/// ending becomes `\n`.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read `{}`", path.display()))?;
    let text = decode_text(&bytes, UTF_8)
        .with_context(|| format!("`{}` is not UTF-8 text; save it as UTF-8", path.display()))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> anyhow::Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_text(file.path())
    }

    #[test]
    fn reads_what_windows_saves() {
        assert_eq!(read(b"\xEF\xBB\xBFa\r\nb").unwrap(), "a\nb");
        assert_eq!(read(b"\xFF\xFE\xE9\0\r\0\n\0").unwrap(), "é\n");
        assert_eq!(read(b"\xFE\xFF\0\xE9").unwrap(), "é");
    }

    #[test]
    fn names_the_fix_for_other_encodings() {
        // Latin-1, then UTF-16 that is cut off, then UTF-16 with half of a surrogate pair.
        for bytes in [&b"caf\xE9"[..], b"\xFF\xFEa\0b", b"\xFF\xFE\0\xD8a\0"] {
            assert!(read(bytes).unwrap_err().to_string().ends_with("save it as UTF-8"));
        }
    }
}
