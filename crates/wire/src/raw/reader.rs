//! A cursor that checks JSON in one pass, and copies nothing.
//!
//! `serde_json` would read a long argument once for each level around it. It still reads the
//! numbers and literals here. The tests and the `json` fuzz target check that the two agree.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::text::{self, Escapes};

/// Without a depth limit, `serde_json` skips anything deeper than this, as it needs no stack to.
const MAX_RECURSION: usize = 64;

/// Why a text was not accepted as JSON. The messages are for the sender.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadJson {
    #[error("The text is not JSON.")]
    Syntax,
    #[error("The JSON nests deeper than the limit of {0} levels. Send flatter arguments.")]
    TooDeep(usize),
    #[error("The key `{0:.60}` appears twice in one JSON object. Send each key once.")]
    RepeatedKey(String),
    #[error("A key in the JSON is not valid Unicode.")]
    BadKey,
}

type Result<T> = std::result::Result<T, BadJson>;

/// A position in a JSON text.
pub(super) struct Reader<'a> {
    source: &'a str,
    at: usize,
    depth: usize,
    /// Set only in strict mode.
    max_depth: Option<usize>,
    /// In strict mode, the keys so far of every open object.
    keys: Vec<Cow<'a, str>>,
}

impl<'a> Reader<'a> {
    /// Creates a reader that accepts any JSON.
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, at: 0, depth: 0, max_depth: None, keys: Vec::new() }
    }

    /// Creates a reader that limits the depth. It also refuses invalid and repeated keys, which two
    /// parsers could understand differently.
    pub(super) fn strict(source: &'a str, max_depth: usize) -> Self {
        Self { max_depth: Some(max_depth), keys: Vec::with_capacity(16), ..Self::new(source) }
    }

    /// Skips any whitespace, and returns the next byte.
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.source.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Checks the next value and moves past it. Returns its text, and its escapes if it is a string.
    pub(super) fn skip(&mut self) -> Result<(&'a str, Option<Escapes>)> {
        let may_recurse = self.max_depth.is_some() || self.depth < MAX_RECURSION;
        let text = match self.peek() {
            Some(b'"') => return self.string().map(|(quoted, escapes)| (quoted, Some(escapes))),
            Some(b'{') if may_recurse => self.object(|reader, _| reader.skip().map(drop))?,
            Some(b'[') if may_recurse => self.array(|reader| reader.skip().map(drop))?,
            _ => self.skip_with_serde()?,
        };
        Ok((text, None))
    }

    /// Reads an array, and returns its text. `read_item` must move past one value.
    pub(super) fn array(
        &mut self,
        read_item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<&'a str> {
        self.sequence(*b"[]", read_item)
    }

    /// Reads an object, and returns its text. `read_value` must move past one value. It is given
    /// that value's key, or `None` for a key with a lone surrogate.
    pub(super) fn object(
        &mut self,
        mut read_value: impl FnMut(&mut Self, Option<Cow<'a, str>>) -> Result<()>,
    ) -> Result<&'a str> {
        let first_key = self.keys.len();
        let text = self.sequence(*b"{}", |reader| {
            let key = reader.key()?;
            read_value(reader, key)
        })?;

        let own = self.keys.get_mut(first_key..).unwrap_or_default();
        own.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some([key, _]) = own.array_windows().find(|[a, b]| a == b) {
            return Err(BadJson::RepeatedKey(key.to_string()));
        }
        self.keys.truncate(first_key);
        Ok(text)
    }

    fn key(&mut self) -> Result<Option<Cow<'a, str>>> {
        let (quoted, escapes) = self.string()?;
        let key = text::unquote(quoted, escapes);
        if self.max_depth.is_some() {
            self.keys.push(key.clone().ok_or(BadJson::BadKey)?);
        }
        self.expect(b':')?;
        Ok(key)
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut each: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<&'a str> {
        let start = self.expect(open)?;
        self.depth += 1;
        if let Some(limit) = self.max_depth.filter(|&limit| self.depth > limit) {
            return Err(BadJson::TooDeep(limit));
        }
        if self.peek() != Some(close) {
            each(self)?;
            while self.peek() == Some(b',') {
                self.at += 1;
                each(self)?;
            }
        }
        self.depth -= 1;
        self.expect(close)?;
        self.since(start)
    }

    fn string(&mut self) -> Result<(&'a str, Escapes)> {
        let start = self.expect(b'"')?;
        let (length, escapes) = text::scan_string(self.rest()?).ok_or(BadJson::Syntax)?;
        self.at += length;
        Ok((self.since(start)?, escapes))
    }

    fn skip_with_serde(&mut self) -> Result<&'a str> {
        let start = self.at;
        let mut values = serde_json::Deserializer::from_slice(self.rest()?).into_iter();
        let Some(Ok(IgnoredAny)) = values.next() else { return Err(BadJson::Syntax) };
        self.at += values.byte_offset();
        self.since(start)
    }

    /// Moves past `byte`, and returns its position.
    fn expect(&mut self, byte: u8) -> Result<usize> {
        if self.peek() != Some(byte) {
            return Err(BadJson::Syntax);
        }
        self.at += 1;
        Ok(self.at - 1)
    }

    fn rest(&self) -> Result<&'a [u8]> {
        self.source.as_bytes().get(self.at..).ok_or(BadJson::Syntax)
    }

    fn since(&self, start: usize) -> Result<&'a str> {
        self.source.get(start..self.at).ok_or(BadJson::Syntax)
    }
}
