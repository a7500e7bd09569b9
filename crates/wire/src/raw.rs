//! JSON objects that can be edited without disturbing the rest.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize, de, ser::SerializeMap};
use serde_json::value::RawValue;

/// An object whose values stay as the text they arrived in, so large numbers, escapes and unknown
/// fields pass through exactly.
#[derive(Clone, Debug, Default)]
pub struct RawObject<'a>(Vec<(Cow<'a, str>, Cow<'a, RawValue>)>);

impl<'a> RawObject<'a> {
    /// `None` when `json` is anything but an object.
    pub fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub fn get(&self, key: &str) -> Option<&RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    /// The value of `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key).and_then(raw_str)
    }

    /// The value of `key`, if it is an object.
    pub fn object(&self, key: &str) -> Option<RawObject<'_>> {
        RawObject::parse(self.get(key)?.get())
    }

    /// Replaces the value of `key` in place, or appends it.
    pub fn set(&mut self, key: &'a str, value: Box<RawValue>) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = Cow::Owned(value),
            None => self.0.push((key.into(), Cow::Owned(value))),
        }
    }

    /// Replaces the value of `key`, if there is one.
    pub fn replace(&mut self, key: &str, value: Box<RawValue>) {
        if let Some((_, old)) = self.0.iter_mut().find(|(name, _)| name == key) {
            *old = Cow::Owned(value);
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Cow<'a, RawValue>> {
        let place = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(place).1)
    }

    /// Removes `key`, and gives its value if that is an object.
    pub fn take_object(&mut self, key: &str) -> Option<RawObject<'static>> {
        RawObject::parse(self.remove(key)?.get()).map(RawObject::into_owned)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// A copy that shares this object's values.
    pub fn borrowed(&self) -> RawObject<'_> {
        RawObject(self.entries().map(|(name, value)| (name.into(), Cow::Borrowed(value))).collect())
    }

    pub fn into_owned(self) -> RawObject<'static> {
        let own = |(name, value): (Cow<str>, Cow<RawValue>)| {
            (Cow::Owned(name.into_owned()), Cow::Owned(value.into_owned()))
        };
        RawObject(self.0.into_iter().map(own).collect())
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&str, &mut Cow<'a, RawValue>) -> bool) {
        self.0.retain_mut(|(name, value)| keep(name, value));
    }
}

/// The JSON text of a value. One that JSON cannot express becomes `null`.
pub fn raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

/// In JSON a line break is only padding, but in an event or on stdio it ends the message, and would
/// let a sender start another.
pub fn on_one_line(json: &[u8]) -> impl Iterator<Item = u8> {
    json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte })
}

/// The contents of a JSON string, borrowed when it has no escapes.
pub fn raw_str(value: &RawValue) -> Option<Cow<'_, str>> {
    serde_json::from_str(value.get()).ok().map(|Text(text)| text)
}

/// Serde borrows a `Cow` only where it is a field.
#[derive(Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

impl Serialize for RawObject<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        self.0.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for RawObject<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> de::Visitor<'de> for Entries {
            type Value = RawObject<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some((Text(name), value)) = map.next_entry::<Text, &RawValue>()? {
                    entries.push((name, Cow::Borrowed(value)));
                }
                Ok(RawObject(entries))
            }
        }

        deserializer.deserialize_map(Entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_leaves_the_other_values_untouched() {
        let json = r#"{"name":"a_b","id":9007199254740993123,"x":[1.10, "\ud83d"],"gone":0}"#;
        let mut object = RawObject::parse(json).unwrap();
        object.set("name", raw("b"));
        object.remove("gone");
        assert_eq!(
            raw(&object).get(),
            r#"{"name":"b","id":9007199254740993123,"x":[1.10, "\ud83d"]}"#
        );
    }

    #[test]
    fn keys_and_strings_are_compared_after_unescaping() {
        let object = RawObject::parse(r#"{"n\u0061me":"\u0062"}"#).unwrap();
        assert_eq!(object.text("name").unwrap(), "b");
    }
}
