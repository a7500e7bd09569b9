//! Helpers on JSON as plain text. Strings are nearly all of a large message, so they are scanned
//! with SIMD.

use std::borrow::Cow;

use bytes::Bytes;
use bytestring::ByteString;
use wide::u8x32;

const BLOCK: usize = 32;

/// The kinds of escape sequence in a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Escapes {
    None,
    /// Only those that `serde_json` would write, such as `\n`.
    Short,
    /// `\/` or `\u`, where the same text may have another spelling.
    Other,
}

/// Finds the end of a string. `json` starts just after the opening quote, and the length includes
/// the closing one. Returns `None` if the string is invalid.
pub(super) fn scan_string(json: &[u8]) -> Option<(usize, Escapes)> {
    let (mut rest, mut escapes) = (json, Escapes::None);
    loop {
        let kind;
        (kind, rest) = match skip_plain(rest) {
            [b'"', after @ ..] => return Some((json.len() - after.len(), escapes)),
            [b'\\', b'"' | b'\\' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => {
                (Escapes::Short, after)
            }
            [b'\\', b'/', after @ ..] => (Escapes::Other, after),
            [b'\\', b'u', after @ ..] => {
                let (digits, after) = after.split_at_checked(4)?;
                digits.iter().all(u8::is_ascii_hexdigit).then_some((Escapes::Other, after))?
            }
            _ => return None,
        };
        escapes = escapes.max(kind);
    }
}

/// Skips to the first quote, backslash or control character.
#[inline]
fn skip_plain(mut text: &[u8]) -> &[u8] {
    while let Some((block, after)) = text.split_first_chunk::<BLOCK>() {
        let block = u8x32::from_array(*block);
        let is_control = block.min(u8x32::splat(0x1f)).simd_eq(block);
        let is_special = block.simd_eq(u8x32::splat(b'"')) | block.simd_eq(u8x32::splat(b'\\'));
        if let found @ 1.. = (is_control | is_special).to_bitmask() {
            return text.get(found.trailing_zeros() as usize..).unwrap_or_default();
        }
        text = after;
    }
    while let [byte, after @ ..] = text
        && !matches!(byte, b'"' | b'\\' | ..b' ')
    {
        text = after;
    }
    text
}

/// Unquotes and unescapes a string. Returns `None` if it has a lone surrogate.
pub(super) fn unquote(json: &str, escapes: Escapes) -> Option<Cow<'_, str>> {
    match escapes {
        Escapes::None => Some(json.strip_prefix('"')?.strip_suffix('"')?.into()),
        _ => serde_json::from_str(json).ok().map(Cow::Owned),
    }
}

/// Appends `text` as a JSON string, with the fewest escapes.
pub(super) fn push_string(json: &mut String, text: &str) {
    if skip_plain(text.as_bytes()).is_empty() {
        json.push('"');
        json.push_str(text);
        json.push('"');
    } else {
        // Serializing a string cannot fail.
        json.extend(serde_json::to_string(text));
    }
}

/// Appends an object, with `push_value` appending each member's value.
pub(super) fn push_object<V>(
    json: &mut String,
    members: impl IntoIterator<Item = (impl AsRef<str>, V)>,
    push_value: impl Fn(V, &mut String),
) {
    json.push('{');
    for (key, value) in members {
        json.extend((!json.ends_with('{')).then_some(','));
        push_string(json, key.as_ref());
        json.push(':');
        push_value(value, json);
    }
    json.push('}');
}

/// Decodes a received message, and drops any byte order mark. Returns `None` if it is not UTF-8.
pub fn message_text(bytes: Bytes) -> Option<ByteString> {
    let text = ByteString::try_from(bytes).ok()?;
    Some(text.strip_prefix('\u{feff}').map(|rest| text.slice_ref(rest)).unwrap_or(text))
}

/// Replaces line breaks with spaces. In JSON they are only whitespace, but in an event or on stdio
/// one ends the message, and would let a sender start another.
pub fn on_one_line(json: &[u8]) -> impl Iterator<Item = u8> {
    json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte })
}
