//! The canonical form of a value: sorted keys, no whitespace and the fewest escapes.

use std::ops::Range;

use super::{
    reader::{BadJson, Reader},
    text::{self, Escapes, push_object},
    value::{Parsed, RawJson},
};

/// The highest depth limit that a request can have. Anything deeper stays as it is written.
const MAX_DEPTH: u8 = u8::MAX;

/// Appends the canonical form of `value`. Numbers stay as they are written.
pub(crate) fn write_canonical(value: &RawJson, json: &mut String) {
    match &value.parsed {
        Parsed::Object(object) => {
            let mut members: Vec<_> = object.entries().collect();
            members.sort_by_key(|&(key, _)| key);
            push_object(json, members, write_canonical);
        }
        Parsed::String(escapes) => write_string(json, value.get(), *escapes),
        Parsed::Nothing => {
            let start = json.len();
            if write_next(&mut Reader::new(value.get()), json, MAX_DEPTH).is_err() {
                json.replace_range(start.., value.get());
            }
        }
    }
}

/// Appends the reader's next value, in one pass. It keeps nothing for an array's items, of which a
/// request can have millions.
fn write_next(reader: &mut Reader, json: &mut String, levels: u8) -> Result<(), BadJson> {
    match (reader.peek(), levels.checked_sub(1)) {
        (Some(b'['), Some(levels)) => {
            json.push('[');
            reader.array(|reader| {
                json.extend((!json.ends_with('[')).then_some(','));
                write_next(reader, json, levels)
            })?;
            json.push(']');
        }
        (Some(b'{'), Some(levels)) => {
            let (mut values, mut members) = (String::new(), Vec::new());
            reader.object(|reader, key| {
                let (key, start) = (key.ok_or(BadJson::BadKey)?, values.len());
                write_next(reader, &mut values, levels)?;
                members.push((key, start..values.len()));
                Ok(())
            })?;
            members.sort_by(|(a, _), (b, _)| a.cmp(b));
            push_object(json, members, |range: Range<_>, json| json.extend(values.get(range)));
        }
        _ => match reader.skip()? {
            (quoted, Some(escapes)) => write_string(json, quoted, escapes),
            (text, None) => json.push_str(text),
        },
    }
    Ok(())
}

fn write_string(json: &mut String, quoted: &str, escapes: Escapes) {
    match (escapes == Escapes::Other).then(|| text::unquote(quoted, escapes)).flatten() {
        Some(contents) => text::push_string(json, &contents),
        None => json.push_str(quoted),
    }
}
