//! Checking JSON and finding its parts, in one pass that copies nothing.
//!
//! `serde_json` would read a long argument once for each level around it. It still reads the
//! numbers and literals here, and the tests hold this reader to its verdicts.

use std::borrow::Cow;

use bytestring::ByteString;
use serde::de::IgnoredAny;

use super::{
    Inside, RawJson, RawObject,
    string::{self, Escapes},
};

/// As far as a request's `params._meta` and the objects in it.
const KEPT_LEVELS: usize = 4;
/// So that the parts of a message take little memory beside its text.
const KEPT_MEMBERS: usize = 256;
/// Where there is no limit, `serde_json` takes over from this depth, as it needs no stack.
const DEEPEST_RECURSION: usize = 64;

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

pub(super) struct Reader<'a> {
    source: &'a ByteString,
    at: usize,
    depth: usize,
    /// With one, keys are checked too: two readers could understand a repeated key differently.
    max_depth: Option<usize>,
    /// Those of every open object.
    keys: Vec<Cow<'a, str>>,
    spare_members: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: &'a ByteString, max_depth: Option<usize>) -> Self {
        let keys = Vec::with_capacity(if max_depth.is_some() { 16 } else { 0 });
        Self { source, at: 0, depth: 0, max_depth, keys, spare_members: KEPT_MEMBERS }
    }

    pub(super) fn whole(mut self) -> Result<RawJson> {
        let json = self.part(KEPT_LEVELS)?;
        if self.peek().is_some() { Err(BadJson::Syntax) } else { Ok(json) }
    }

    /// Of an object that has up to `limit`.
    pub(super) fn members(mut self, limit: usize) -> Option<RawObject> {
        self.spare_members = limit;
        self.object(1).ok()?
    }

    pub(super) fn items(mut self) -> Option<Vec<RawJson>> {
        let mut items = Vec::new();
        self.sequence(*b"[]", |reader| reader.part(0).map(|item| items.push(item))).ok()?;
        Some(items)
    }

    fn part(&mut self, kept_levels: usize) -> Result<RawJson> {
        let (text, inside) = self.value(kept_levels)?;
        Ok(RawJson { text: self.source.slice_ref(text), inside })
    }

    /// Objects keep their members, down to `kept_levels`.
    pub(super) fn value(&mut self, kept_levels: usize) -> Result<(&'a str, Inside)> {
        let (first, start) = (self.peek(), self.at);
        let may_recurse = self.max_depth.is_some() || self.depth < DEEPEST_RECURSION;
        let inside = match first {
            Some(b'"') => Inside::Text(self.string()?),
            Some(b'{') if may_recurse => {
                self.object(kept_levels)?.map_or(Inside::Unread, Inside::Members)
            }
            Some(b'[') if may_recurse => {
                self.sequence(*b"[]", |reader| reader.value(0).map(drop))?;
                Inside::Unread
            }
            _ => self.leave_to_serde()?,
        };
        Ok((self.since(start)?, inside))
    }

    fn object(&mut self, kept_levels: usize) -> Result<Option<RawObject>> {
        let (first_key, mut members) = (self.keys.len(), (kept_levels > 0).then(Vec::new));
        self.sequence(*b"{}", |reader| {
            let key = reader.key()?;
            members.take_if(|_| reader.spare_members == 0);
            let (Some(kept), Some(key)) = (&mut members, key) else {
                members = None;
                return reader.value(0).map(drop);
            };
            reader.spare_members -= 1;
            let key = match key {
                Cow::Borrowed(key) => reader.source.slice_ref(key),
                Cow::Owned(key) => key.into(),
            };
            reader.part(kept_levels - 1).map(|value| kept.push((key, value)))
        })?;

        let own = self.keys.get_mut(first_key..).unwrap_or_default();
        own.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some([key, _]) = own.array_windows().find(|[a, b]| a == b) {
            return Err(BadJson::RepeatedKey(key.to_string()));
        }
        self.keys.truncate(first_key);
        Ok(members.map(RawObject::new))
    }

    /// `None` for one with half a surrogate pair.
    pub(super) fn key(&mut self) -> Result<Option<Cow<'a, str>>> {
        let (_, start) = (self.peek(), self.at);
        let escapes = self.string()?;
        let key = string::contents(self.since(start)?, escapes);
        if self.max_depth.is_some() {
            self.keys.push(key.clone().ok_or(BadJson::BadKey)?);
        }
        self.expect(b':').map(|()| key)
    }

    pub(super) fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut each: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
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
        self.expect(close)
    }

    fn string(&mut self) -> Result<Escapes> {
        self.expect(b'"')?;
        let (length, escapes) = string::scan(self.rest()).ok_or(BadJson::Syntax)?;
        self.at += length;
        Ok(escapes)
    }

    fn leave_to_serde(&mut self) -> Result<Inside> {
        let mut values =
            serde_json::Deserializer::from_slice(self.rest()).into_iter::<IgnoredAny>();
        values.next().and_then(std::result::Result::ok).ok_or(BadJson::Syntax)?;
        self.at += values.byte_offset();
        Ok(Inside::Unread)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.peek() != Some(byte) {
            return Err(BadJson::Syntax);
        }
        self.at += 1;
        Ok(())
    }

    /// The next byte after any padding, which it skips.
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.source.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        self.source.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn since(&self, start: usize) -> Result<&'a str> {
        self.source.get(start..self.at).ok_or(BadJson::Syntax)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn check(json: &str, max_depth: usize) -> Result<()> {
        RawJson::parse_strictly(json, max_depth).map(drop)
    }

    #[test]
    fn repeated_keys_are_found_at_any_level_and_in_any_spelling() {
        let repeated = Err(BadJson::RepeatedKey("a".into()));
        assert_eq!(check(r#"{"a":1,"b":{"c":2},"a":3}"#, 9), repeated);
        assert_eq!(check(r#"[{"x":{"a":1,"\u0061" : 2}}]"#, 9), repeated);
        assert_eq!(check(r#"{"a":{"a":"a"},"b":[{"a":1},{"a":"\"a\":{\\"}]}"#, 9), Ok(()));
        assert_eq!(check(r#"{"\ud800":1}"#, 9), Err(BadJson::BadKey));
    }

    #[test]
    fn depth_counts_objects_and_arrays_but_not_brackets_in_strings() {
        assert_eq!(check(r#"{"a":["[[["]}"#, 2), Ok(()));
        assert_eq!(check(r#"{"a":[[]]}"#, 2), Err(BadJson::TooDeep(2)));
    }

    #[test]
    fn any_depth_and_width_is_read_where_there_is_no_limit() {
        let deep = format!("{}1{}", r#"{"a":["#.repeat(100_000), "]}".repeat(100_000));
        assert!(RawJson::parse(&*deep).is_ok() && RawJson::parse(format!("[{deep}")).is_err());
        assert_eq!(check(&deep, u8::MAX.into()), Err(BadJson::TooDeep(255)));

        let wide: Value =
            (0..1000).map(|n| (n.to_string(), serde_json::json!({ "n": n }))).collect();
        let wide = serde_json::json!({ "wide": wide, "after": { "a": 1 } });
        assert_eq!(taken_apart(&RawJson::parse(wide.to_string()).unwrap()), wide);
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = r#"[{}\[\]":\\é, \n/u\x01]{0,6}|[a\\"]{28,70}"#;
        let scalar = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        scalar.prop_recursive(6, 30, 3, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    fn taken_apart(json: &RawJson) -> Value {
        match (json.object(), json.items(), json.text()) {
            (Some(object), ..) => object.entries().map(|(k, v)| (k, taken_apart(v))).collect(),
            (_, Some(items), _) => items.iter().map(taken_apart).collect(),
            (.., Some(text)) => text.into(),
            _ => serde_json::from_str(json.get()).unwrap(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..testkit::seeded() })]

        #[test]
        fn the_parts_are_those_that_serde_finds_and_go_together_again(value in any_json()) {
            for text in [value.to_string(), format!(" \t{value:#}\r\n")] {
                let json = RawJson::parse_strictly(text, 9).unwrap();
                prop_assert_eq!(&taken_apart(&json), &value);
                let rebuilt = json.object().map_or(json, |object| object.to_json());
                prop_assert_eq!(&taken_apart(&rebuilt), &value);
            }
        }

        #[test]
        fn the_canonical_form_is_what_serde_writes_with_sorted_keys(mut value in any_json()) {
            let json = RawJson::parse(format!("{value:#}").replace('é', r"\u00E9")).unwrap();
            value.sort_all_objects();
            for json in [json.detached(), json] {
                let mut canonical = String::new();
                json.write_canonical(&mut canonical);
                prop_assert_eq!(canonical, value.to_string());
            }
        }

        #[test]
        fn damaged_text_is_json_only_if_serde_says_so(
            value in any_json(),
            place in any::<prop::sample::Index>(),
            removed in 0..3_usize,
            damage in r#"([{}\[\]",:\\ \n\x0c0.e+-]|null|\\u|\\ud800|\\u00e9|\\/|é){0,3}"#,
        ) {
            let mut text: Vec<char> = value.to_string().chars().collect();
            let place = place.index(text.len() + 1);
            text.splice(place..(place + removed).min(text.len()), damage.chars());
            let text = String::from_iter(text);
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            prop_assert_eq!(RawJson::parse(&*text).is_ok(), is_json, "{}", text);
            prop_assert!(is_json || check(&text, 9).is_err());
        }
    }
}
