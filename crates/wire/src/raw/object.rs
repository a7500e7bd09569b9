//! JSON objects that can be edited without disturbing the rest.

use std::{borrow::Cow, sync::Arc};

use bytestring::ByteString;
use serde::Serialize;

use super::{ObjectWriter, RawJson};

type Members = Vec<(ByteString, RawJson)>;

/// An object's members in order, with the keys unescaped. Clones share them until one is edited.
#[derive(Clone, Debug, Default)]
pub struct RawObject(Option<Arc<Members>>);

impl RawObject {
    /// `None` when `json` is anything but an object.
    pub fn parse(json: impl Into<ByteString>) -> Option<Self> {
        RawJson::parse(json).ok()?.object()
    }

    pub(super) fn new(members: Members) -> Self {
        Self((!members.is_empty()).then(|| members.into()))
    }

    pub fn to_json(&self) -> RawJson {
        ObjectWriter::for_parts(&[self]).members(self).finish()
    }

    pub fn get(&self, key: &str) -> Option<&RawJson> {
        self.entries().find(|&(name, _)| name == key).map(|(_, value)| value)
    }

    /// The value of `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.text()
    }

    /// The value of `key`, if it is an object.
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
        let place = self.place_of(key)?;
        Some(self.members_mut().remove(place).1)
    }

    /// Removes `key`, and gives its value if that is an object.
    pub fn take_object(&mut self, key: &str) -> Option<Self> {
        self.remove(key)?.object()
    }

    /// Sets `key` in its `_meta`, beside what is there.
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

    fn place_of(&self, key: &str) -> Option<usize> {
        self.entries().position(|(name, _)| name == key)
    }

    fn get_mut(&mut self, key: &str) -> Option<&mut RawJson> {
        let place = self.place_of(key)?;
        self.members_mut().get_mut(place).map(|(_, value)| value)
    }

    fn members(&self) -> &[(ByteString, RawJson)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn members_mut(&mut self) -> &mut Members {
        Arc::make_mut(self.0.get_or_insert_default())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw;

    #[test]
    fn an_edit_leaves_the_other_values_untouched() {
        let json = r#"{"name":"a_b","id":9007199254740993123,"x":[1.10, "\ud83d"],"gone":0}"#;
        let mut object = RawObject::parse(json).unwrap();
        object.set("name", raw("b"));
        object.remove("gone");
        let expected = r#"{"name":"b","id":9007199254740993123,"x":[1.10, "\ud83d"]}"#;
        assert_eq!([object.to_json().get(), raw(&object).get()], [expected; 2]);
    }

    #[test]
    fn keys_and_strings_are_compared_after_unescaping() {
        let object = RawObject::parse(r#"{"n\u0061me":"\u0062"}"#).unwrap();
        assert_eq!(object.text("name").unwrap(), "b");
    }
}
