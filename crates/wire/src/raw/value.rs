//! JSON values as text, and objects that can be edited without disturbing their other members.

use std::{borrow::Cow, fmt, sync::Arc};

use bytes::Bytes;
use bytestring::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    reader::{BadJson, Reader},
    text::{self, Escapes},
};

/// How many levels of objects keep their members: as far as the objects in `params._meta`.
const KEPT_LEVELS: usize = 4;
/// How many members are kept in all, so that they take little memory beside a message's text.
const KEPT_MEMBERS: usize = 256;

/// One valid JSON value, without whitespace around it. It keeps alive the whole message that it is
/// a part of.
#[derive(Clone)]
pub struct RawJson {
    text: ByteString,
    pub(super) parsed: Parsed,
}

/// What parsing has found out about a value, so that it need not be read again.
#[derive(Clone)]
pub(super) enum Parsed {
    Nothing,
    Object(RawObject),
    String(Escapes),
}

/// An object's members in order, with the keys unescaped. Clones share them until one is edited.
#[derive(Clone, Debug, Default)]
pub struct RawObject(Option<Arc<Members>>);

type Members = Vec<(ByteString, RawJson)>;

/// Serializes a value. One that JSON cannot express becomes `null`.
pub fn raw(value: &(impl Serialize + ?Sized)) -> RawJson {
    serde_json::to_string(value).map_or(RawJson::null(), RawJson::known_valid)
}

impl RawJson {
    pub const fn null() -> Self {
        Self { text: ByteString::from_static("null"), parsed: Parsed::Nothing }
    }

    /// Parses any JSON.
    pub fn parse(json: impl Into<ByteString>) -> Result<Self, BadJson> {
        let source = json.into();
        Builder::document(&source, Reader::new(&source))
    }

    /// Parses JSON, but refuses repeated keys and nesting past `max_depth`.
    pub fn parse_strictly(json: impl Into<ByteString>, max_depth: usize) -> Result<Self, BadJson> {
        let source = json.into();
        Builder::document(&source, Reader::strict(&source, max_depth))
    }

    pub fn array<'a>(items: impl IntoIterator<Item = &'a Self>) -> Self {
        let items: Vec<_> = items.into_iter().map(Self::get).collect();
        Self::known_valid(format!("[{}]", items.join(",")))
    }

    pub(super) fn known_valid(json: impl Into<ByteString>) -> Self {
        Self { text: json.into(), parsed: Parsed::Nothing }
    }

    /// Returns the JSON text.
    pub fn get(&self) -> &str {
        &self.text
    }

    pub fn into_bytes(self) -> Bytes {
        self.text.into_bytes()
    }

    /// Returns a copy that does not keep its message alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self::known_valid(self.get())
    }

    /// Returns the unescaped contents, if this is a string.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        text::unquote(self.get(), self.escapes()?)
    }

    /// Returns the members, if this is an object.
    pub fn object(&self) -> Option<RawObject> {
        self.object_within(usize::MAX)
    }

    /// Returns the members as [`Self::object`] does, but gives up on reading more than `max_members`.
    pub fn object_within(&self, max_members: usize) -> Option<RawObject> {
        match &self.parsed {
            Parsed::Object(object) => Some(object.clone()),
            Parsed::String(_) => None,
            Parsed::Nothing => {
                let mut builder = Builder { source: &self.text, spare_members: max_members };
                builder.object(&mut Reader::new(&self.text), 0).ok()?.1
            }
        }
    }

    /// Returns the items, if this is an array.
    pub fn items(&self) -> Option<Vec<Self>> {
        let mut builder = Builder { source: &self.text, spare_members: 0 };
        let mut items = Vec::new();
        let read_item = |reader: &mut _| builder.value(reader, 0).map(|item| items.push(item));
        Reader::new(&self.text).array(read_item).ok()?;
        Some(items)
    }

    /// Returns a copy with `item` appended, if this is an array.
    pub fn with_item(&self, item: &Self) -> Option<Self> {
        let items = self.get().strip_prefix('[')?.strip_suffix(']')?.trim();
        let comma = if items.is_empty() { "" } else { "," };
        Some(Self::known_valid(format!("[{items}{comma}{item}]")))
    }

    fn escapes(&self) -> Option<Escapes> {
        match self.parsed {
            Parsed::String(escapes) => Some(escapes),
            _ => Some(text::scan_string(self.get().strip_prefix('"')?.as_bytes())?.1),
        }
    }
}

impl RawObject {
    /// Parses an object. Returns `None` if `json` is anything else.
    pub fn parse(json: impl Into<ByteString>) -> Option<Self> {
        RawJson::parse(json).ok()?.object()
    }

    fn new(members: Members) -> Self {
        Self((!members.is_empty()).then(|| members.into()))
    }

    pub fn to_json(&self) -> RawJson {
        let mut json = String::with_capacity(self.size_hint() + "{}".len());
        text::push_object(&mut json, self.entries(), |value, json| json.push_str(value.get()));
        RawJson::known_valid(json)
    }

    /// Returns the bytes that the members take as JSON, not counting escapes in their keys.
    pub(super) fn size_hint(&self) -> usize {
        self.entries().map(|(key, value)| key.len() + value.get().len() + r#""":,"#.len()).sum()
    }

    pub fn get(&self, key: &str) -> Option<&RawJson> {
        self.entries().find(|&(name, _)| name == key).map(|(_, value)| value)
    }

    /// Returns the value of `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.text()
    }

    /// Returns the value of `key`, if it is an object.
    pub fn object(&self, key: &str) -> Option<Self> {
        self.get(key)?.object()
    }

    /// Replaces the value of `key` in place, or appends it.
    pub fn set(&mut self, key: &'static str, value: RawJson) {
        match self.get_mut(key) {
            Some(old) => *old = value,
            None => self.members_mut().push((ByteString::from_static(key), value)),
        }
    }

    /// Replaces the value of `key`, if there is one.
    pub fn replace(&mut self, key: &str, value: RawJson) {
        if let Some(old) = self.get_mut(key) {
            *old = value;
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<RawJson> {
        let index = self.position(key)?;
        Some(self.members_mut().remove(index).1)
    }

    /// Removes `key`, and returns its value if that is an object.
    pub fn take_object(&mut self, key: &str) -> Option<Self> {
        self.remove(key)?.object()
    }

    /// Sets `key` in the `_meta` member, and keeps the other keys there.
    pub fn set_meta(&mut self, key: &'static str, value: RawJson) {
        let mut meta = self.object("_meta").unwrap_or_default();
        meta.set(key, value);
        self.set("_meta", meta.to_json());
    }

    pub fn is_empty(&self) -> bool {
        self.members().is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &RawJson)> {
        self.members().iter().map(|(name, value)| (&**name, value))
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.entries().position(|(name, _)| name == key)
    }

    fn get_mut(&mut self, key: &str) -> Option<&mut RawJson> {
        let index = self.position(key)?;
        self.members_mut().get_mut(index).map(|(_, value)| value)
    }

    fn members(&self) -> &[(ByteString, RawJson)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn members_mut(&mut self) -> &mut Members {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

/// Builds values that share the text of `source`.
struct Builder<'a> {
    source: &'a ByteString,
    /// How many more members may be kept.
    spare_members: usize,
}

impl<'a> Builder<'a> {
    /// Reads the only value in `source`.
    fn document(source: &'a ByteString, mut reader: Reader<'a>) -> Result<RawJson, BadJson> {
        let json = Self { source, spare_members: KEPT_MEMBERS }.value(&mut reader, KEPT_LEVELS)?;
        if reader.peek().is_some() { Err(BadJson::Syntax) } else { Ok(json) }
    }

    /// Reads the next value. Objects keep their members, down to `kept_levels`.
    fn value(&mut self, reader: &mut Reader<'a>, kept_levels: usize) -> Result<RawJson, BadJson> {
        let (text, parsed) = match kept_levels.checked_sub(1) {
            Some(levels_below) if reader.peek() == Some(b'{') => {
                let (text, object) = self.object(reader, levels_below)?;
                (text, object.map_or(Parsed::Nothing, Parsed::Object))
            }
            _ => {
                let (text, escapes) = reader.skip()?;
                (text, escapes.map_or(Parsed::Nothing, Parsed::String))
            }
        };
        Ok(RawJson { text: self.source.slice_ref(text), parsed })
    }

    /// Reads an object. Returns its text, and its members unless they are too many or a key is invalid.
    fn object(
        &mut self,
        reader: &mut Reader<'a>,
        levels_below: usize,
    ) -> Result<(&'a str, Option<RawObject>), BadJson> {
        let mut members = Some(Vec::new());
        let text = reader.object(|reader, key| {
            let (Some(kept), Some(key), 1..) = (&mut members, key, self.spare_members) else {
                members = None;
                return reader.skip().map(drop);
            };
            self.spare_members -= 1;
            let key = match key {
                Cow::Borrowed(key) => self.source.slice_ref(key),
                Cow::Owned(key) => key.into(),
            };
            kept.push((key, self.value(reader, levels_below)?));
            Ok(())
        })?;
        Ok((text, members.map(RawObject::new)))
    }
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

/// Serializes the text unchanged. Serde checks it again, so hot paths use `ObjectWriter` instead.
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

impl<const N: usize> From<[(&'static str, RawJson); N]> for RawObject {
    fn from(members: [(&'static str, RawJson); N]) -> Self {
        Self::new(members.map(|(key, value)| (ByteString::from_static(key), value)).into())
    }
}

impl Serialize for RawObject {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries())
    }
}
