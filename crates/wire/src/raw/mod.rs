//! JSON that stays as the text it arrived in, so large numbers, escapes and unknown fields pass
//! through exactly.

mod canonical;
mod count;
mod object;
mod reader;
mod string;
mod writer;

use std::{borrow::Cow, fmt};

use bytes::Bytes;
use bytestring::ByteString;
pub use count::{count_values, has_more_values};
pub use object::RawObject;
pub use reader::BadJson;
use reader::Reader;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use string::Escapes;
pub use writer::ObjectWriter;

/// One valid JSON value, without padding. It keeps alive the whole message that it is a part of.
#[derive(Clone)]
pub struct RawJson {
    text: ByteString,
    inside: Inside,
}

/// What reading it found, so that it need not be read again.
#[derive(Clone)]
enum Inside {
    Unread,
    Members(RawObject),
    Text(Escapes),
}

impl RawJson {
    pub const fn null() -> Self {
        Self { text: ByteString::from_static("null"), inside: Inside::Unread }
    }

    pub fn parse(json: impl Into<ByteString>) -> Result<Self, BadJson> {
        Reader::new(&json.into(), None).whole()
    }

    /// Also refuses repeated keys, and nesting past `max_depth`.
    pub fn parse_strictly(json: impl Into<ByteString>, max_depth: usize) -> Result<Self, BadJson> {
        Reader::new(&json.into(), Some(max_depth)).whole()
    }

    pub fn array<'a>(items: impl IntoIterator<Item = &'a Self>) -> Self {
        let items: Vec<_> = items.into_iter().map(Self::get).collect();
        Self::known_valid(format!("[{}]", items.join(",")))
    }

    fn known_valid(json: impl Into<ByteString>) -> Self {
        Self { text: json.into(), inside: Inside::Unread }
    }

    pub fn get(&self) -> &str {
        &self.text
    }

    pub fn into_bytes(self) -> Bytes {
        self.text.into_bytes()
    }

    /// A copy to keep for longer than its message.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self::known_valid(self.get())
    }

    /// Its contents, if it is a string.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        string::contents(self.get(), self.escapes()?)
    }

    /// Its members, if it is an object.
    pub fn object(&self) -> Option<RawObject> {
        self.object_within(usize::MAX)
    }

    /// The same, unless reading them would find more than `max_members`.
    pub fn object_within(&self, max_members: usize) -> Option<RawObject> {
        match &self.inside {
            Inside::Members(object) => Some(object.clone()),
            Inside::Text(_) => None,
            Inside::Unread => Reader::new(&self.text, None).members(max_members),
        }
    }

    /// Its items, if it is an array.
    pub fn items(&self) -> Option<Vec<Self>> {
        Reader::new(&self.text, None).items()
    }

    /// A copy with `item` at the end, if it is an array.
    pub fn with_item(&self, item: &Self) -> Option<Self> {
        let items = self.get().strip_prefix('[')?.strip_suffix(']')?.trim();
        let comma = if items.is_empty() { "" } else { "," };
        Some(Self::known_valid(format!("[{items}{comma}{item}]")))
    }

    fn escapes(&self) -> Option<Escapes> {
        match self.inside {
            Inside::Text(escapes) => Some(escapes),
            _ => Some(string::scan(self.get().strip_prefix('"')?.as_bytes())?.1),
        }
    }
}

/// The JSON text of a value. One that JSON cannot express becomes `null`.
pub fn raw(value: &(impl Serialize + ?Sized)) -> RawJson {
    serde_json::to_string(value).map_or(RawJson::null(), RawJson::known_valid)
}

/// A message from outside as text, without a byte order mark. `None` if it is not UTF-8.
pub fn message_text(bytes: Bytes) -> Option<ByteString> {
    let text = ByteString::try_from(bytes).ok()?;
    Some(text.strip_prefix('\u{feff}').map(|rest| text.slice_ref(rest)).unwrap_or(text))
}

/// In JSON a line break is only padding, but in an event or on stdio it ends the message, and would
/// let a sender start another.
pub fn on_one_line(json: &[u8]) -> impl Iterator<Item = u8> {
    json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte })
}

impl Default for RawJson {
    fn default() -> Self {
        Self::null()
    }
}

impl fmt::Display for RawJson {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.get())
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.get())
    }
}

/// Serde checks the text again, so the path of a call uses [`ObjectWriter`] instead.
impl Serialize for RawJson {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = serde_json::from_str::<&RawValue>(self.get());
        value.map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::known_valid(Box::<str>::from(Box::<RawValue>::deserialize(deserializer)?)))
    }
}
