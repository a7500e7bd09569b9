//! Reading text files as editors and shells really save them.

use std::path::Path;

use anyhow::Context;

/// Reads UTF-8, or the UTF-16 that PowerShell writes, without its byte order mark or CRLF endings.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read `{}`", path.display()))?;
    let text = decode(&bytes)
        .with_context(|| format!("`{}` is not UTF-8 text; save it as UTF-8", path.display()))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => {
            char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect()
        }
        _ => None,
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).ok().map(str::to_owned),
    }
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
        assert!(read(b"caf\xE9").unwrap_err().to_string().ends_with("save it as UTF-8"));
    }
}
