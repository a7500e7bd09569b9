//! JSON strings, which are nearly all of a large message.

use std::borrow::Cow;

use wide::u8x32;

const BLOCK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Escapes {
    None,
    /// Only those that `serde_json` would write, such as `\n`.
    Short,
    /// `\/` or `\u`, where the same text may have another spelling.
    Other,
}

/// From just after an opening quote, the length up to and with the closing one. `None` if invalid.
pub(super) fn scan(json: &[u8]) -> Option<(usize, Escapes)> {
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

/// From the first byte on that cannot stand for itself in a string.
#[inline]
pub(super) fn skip_plain(mut text: &[u8]) -> &[u8] {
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

/// What a quoted string says. `None` if it has half a surrogate pair.
pub(super) fn contents(json: &str, escapes: Escapes) -> Option<Cow<'_, str>> {
    match escapes {
        Escapes::None => Some(json.strip_prefix('"')?.strip_suffix('"')?.into()),
        _ => serde_json::from_str(json).ok().map(Cow::Owned),
    }
}
