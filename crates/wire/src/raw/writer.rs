//! Writing an object from raw parts, copying each part once.

use super::{RawJson, RawObject, text::push_string};

/// A builder for one object. It does not check for repeated keys.
pub struct ObjectWriter(String);

impl ObjectWriter {
    /// Starts an object, with capacity for `parts` and a few short members.
    pub fn for_parts(parts: &[&RawObject]) -> Self {
        let size: usize = parts.iter().map(|part| part.size_hint()).sum();
        let mut json = String::with_capacity(size + 128);
        json.push('{');
        Self(json)
    }

    #[must_use]
    pub fn value(mut self, key: &str, value: &RawJson) -> Self {
        self.key(key).push_str(value.get());
        self
    }

    #[must_use]
    pub fn text(mut self, key: &str, text: &str) -> Self {
        push_string(self.key(key), text);
        self
    }

    #[must_use]
    pub fn members(self, object: &RawObject) -> Self {
        object.entries().fold(self, |writer, (key, value)| writer.value(key, value))
    }

    #[must_use]
    pub fn object(mut self, key: &str, fill: impl FnOnce(Self) -> Self) -> Self {
        self.key(key).push('{');
        let mut filled = fill(self);
        filled.0.push('}');
        filled
    }

    pub fn finish(mut self) -> RawJson {
        self.0.push('}');
        RawJson::known_valid(self.0)
    }

    fn key(&mut self, key: &str) -> &mut String {
        if !self.0.ends_with('{') {
            self.0.push(',');
        }
        push_string(&mut self.0, key);
        self.0.push(':');
        &mut self.0
    }
}
