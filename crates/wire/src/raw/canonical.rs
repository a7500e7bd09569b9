//! One spelling for each value: sorted keys, no padding and the fewest escapes.

use std::ops::Range;

use super::{BadJson, Escapes, Inside, RawJson, reader::Reader, string, writer::push_string};

/// No request may nest deeper. Anything below stays as it is written.
const DEEPEST: u8 = u8::MAX;

impl RawJson {
    /// Numbers stay as they are.
    pub(crate) fn write_canonical(&self, json: &mut String) {
        match &self.inside {
            Inside::Members(object) => {
                let mut members: Vec<_> = object.entries().collect();
                members.sort_by_key(|&(key, _)| key);
                write_object(json, members, Self::write_canonical);
            }
            Inside::Text(escapes) => write_string(json, self.get(), *escapes),
            Inside::Unread => {
                let start = json.len();
                if write_next(&mut Reader::new(&self.text, None), json, DEEPEST).is_err() {
                    json.replace_range(start.., self.get());
                }
            }
        }
    }
}

/// In one pass, and with nothing kept for an array's items, of which a request can have millions.
fn write_next(reader: &mut Reader, json: &mut String, levels: u8) -> Result<(), BadJson> {
    match (reader.peek(), levels.checked_sub(1)) {
        (Some(b'['), Some(levels)) => {
            json.push('[');
            reader.sequence(*b"[]", |reader| {
                json.extend((!json.ends_with('[')).then_some(','));
                write_next(reader, json, levels)
            })?;
            json.push(']');
        }
        (Some(b'{'), Some(levels)) => {
            let (mut values, mut members) = (String::new(), Vec::new());
            reader.sequence(*b"{}", |reader| {
                let (key, start) = (reader.key()?.ok_or(BadJson::BadKey)?, values.len());
                write_next(reader, &mut values, levels)
                    .map(|()| members.push((key, start..values.len())))
            })?;
            members.sort_by(|(a, _), (b, _)| a.cmp(b));
            write_object(json, members, |place: Range<_>, json| json.extend(values.get(place)));
        }
        _ => match reader.value(0)? {
            (quoted, Inside::Text(escapes)) => write_string(json, quoted, escapes),
            (text, _) => json.push_str(text),
        },
    }
    Ok(())
}

fn write_object<V>(
    json: &mut String,
    members: Vec<(impl AsRef<str>, V)>,
    write_value: impl Fn(V, &mut String),
) {
    json.push('{');
    for (key, value) in members {
        json.extend((!json.ends_with('{')).then_some(','));
        push_string(json, key.as_ref());
        json.push(':');
        write_value(value, json);
    }
    json.push('}');
}

fn write_string(json: &mut String, quoted: &str, escapes: Escapes) {
    match (escapes == Escapes::Other).then(|| string::contents(quoted, escapes)).flatten() {
        Some(text) => push_string(json, &text),
        None => json.push_str(quoted),
    }
}
