//! Tests on a call's arguments. They never convert between types.

use std::cmp::Ordering;

use anyhow::{Context, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use wire::RawJson;

use crate::config::checked_table;

#[derive(Clone, Debug)]
pub(super) struct Condition {
    /// A name, or a dotted path into nested objects.
    argument: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Present(bool),
    OneOf(Vec<Scalar>),
    StartsWith(String),
    Contains(String),
    Matches(Regex),
    Within(String),
    Compares(Ordering, Number),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "write a string, a number, `true` or `false`")]
enum Scalar {
    Flag(bool),
    Number(Number),
    Text(String),
}

/// Integers stay exact: as floats, two large ids could compare equal.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "write a number, without quotes")]
enum Number {
    Integer(i64),
    Float(f64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    argument: String,
    present: Option<bool>,
    equals: Option<Scalar>,
    one_of: Option<Vec<Scalar>>,
    starts_with: Option<String>,
    contains: Option<String>,
    matches: Option<String>,
    within: Option<String>,
    greater_than: Option<Number>,
    less_than: Option<Number>,
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |fields: Fields| {
            if let Some(directory) = &fields.within {
                ensure!(
                    segments(directory).is_some(),
                    "`within` needs an absolute path without `..`"
                );
            }
            let regex =
                fields.matches.as_deref().map(Regex::new).transpose().context("`matches`")?;
            let tests = [
                fields.present.map(Test::Present),
                fields.equals.map(|value| Test::OneOf(vec![value])),
                fields.one_of.map(Test::OneOf),
                fields.starts_with.map(Test::StartsWith),
                fields.contains.map(Test::Contains),
                regex.map(Test::Matches),
                fields.within.map(Test::Within),
                fields.greater_than.map(|bound| Test::Compares(Ordering::Greater, bound)),
                fields.less_than.map(|bound| Test::Compares(Ordering::Less, bound)),
            ];
            let mut tests = tests.into_iter().flatten();
            let (Some(test), None) = (tests.next(), tests.next()) else {
                bail!(
                    "give a condition exactly one of `present`, `equals`, `one_of`, `starts_with`, \
                     `contains`, `matches`, `within`, `greater_than` and `less_than`"
                );
            };
            Ok(Self { argument: fields.argument, test })
        })
    }
}

impl Condition {
    pub(super) fn outer_argument(&self) -> &str {
        self.argument.split('.').next().unwrap_or_default()
    }

    /// Stops at the first that does not hold, so `present` can guard the tests after it. The error
    /// tells the caller why one could not be evaluated.
    pub(super) fn all_hold(
        conditions: &[Self],
        arguments: Option<&RawJson>,
    ) -> Result<bool, String> {
        for condition in conditions {
            let holds = condition.test.on(arguments, &condition.argument).map_err(|need| {
                format!("It checks the argument `{}`, which must be {need}.", condition.argument)
            })?;
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Test {
    fn on(&self, object: Option<&RawJson>, path: &str) -> Result<bool, &'static str> {
        let (name, rest) =
            path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
        let object = object.map(|object| object.object().ok_or("inside an object"));
        let object = object.transpose()?.unwrap_or_default();
        // Some servers read keys in any case, and would act on a value that we did not test.
        if object.entries().any(|(key, _)| key != name && crate::util::same_but_for_case(key, name))
        {
            return Err("spelled in one way only");
        }
        let value = object.get(name).filter(|value| value.get() != "null");
        match rest {
            Some(rest) => self.on(value, rest),
            None => self.on_value(value),
        }
    }

    fn on_value(&self, value: Option<&RawJson>) -> Result<bool, &'static str> {
        let given = || value.ok_or("given");
        let text = || given()?.text().ok_or("a string");
        match self {
            Self::Present(wanted) => Ok(value.is_some() == *wanted),
            Self::StartsWith(start) => Ok(text()?.starts_with(start)),
            Self::Contains(part) => Ok(text()?.contains(part)),
            Self::Matches(regex) => Ok(regex.is_match(&text()?)),
            Self::Within(directory) => {
                let path = text()?;
                let path = segments(&path).ok_or("an absolute path without `..`")?;
                Ok(segments(directory).is_some_and(|directory| path.starts_with(&directory)))
            }
            Self::Compares(wanted, bound) => {
                Ok(bound.compare(given()?).ok_or("a number")? == *wanted)
            }
            Self::OneOf(choices) => {
                let value = given()?;
                let comparable = choices.iter().filter_map(|choice| match choice {
                    Scalar::Flag(flag) => {
                        value.get().parse().ok().map(|given: bool| given == *flag)
                    }
                    Scalar::Number(number) => number.compare(value).map(Ordering::is_eq),
                    Scalar::Text(text) => value.text().map(|given| given == *text),
                });
                comparable.reduce(|a, b| a || b).ok_or("of the type that the rule compares")
            }
        }
    }
}

impl Number {
    /// How `value` stands to this number, if it is one.
    #[expect(clippy::cast_precision_loss, reason = "only where the other side is a float already")]
    fn compare(self, value: &RawJson) -> Option<Ordering> {
        let float = || value.get().parse::<f64>().ok();
        match (self, value.get().parse::<i128>()) {
            (Self::Integer(own), Ok(given)) => Some(given.cmp(&own.into())),
            (Self::Integer(own), Err(_)) => float()?.partial_cmp(&(own as f64)),
            (Self::Float(own), _) => float()?.partial_cmp(&own),
        }
    }
}

/// The parts of an absolute path. Where `..` leads depends on links that only the server can see.
fn segments(path: &str) -> Option<Vec<&str>> {
    let parts = path.strip_prefix('/')?.split('/').filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<_> = parts.collect();
    let escapes = path.contains('\0') || path.split(['/', '\\']).any(|part| part == "..");
    (!escapes).then_some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_holds_fails_or_cannot_be_evaluated() {
        for (test, value, expected) in [
            ("equals = 'a'", r#""\u0061""#, Some(true)),
            ("equals = 'a'", r#""A""#, Some(false)),
            ("equals = 'a'", r#"["a"]"#, None),
            ("equals = 1", "1.0", Some(true)),
            ("equals = 1", r#""1""#, None),
            ("equals = true", r#""true""#, None),
            ("equals = 9007199254740993", "9007199254740992", Some(false)),
            ("one_of = ['a', 2]", "2", Some(true)),
            ("greater_than = 10", "1e999", Some(true)),
            ("greater_than = 10", "10", Some(false)),
            ("less_than = 0.5", "null", None),
            ("starts_with = 'ab'", r#""abc""#, Some(true)),
            ("contains = 'b'", "7", None),
            ("matches = '^a.$'", r#""abc""#, Some(false)),
            ("within = '/srv/a/'", r#""/srv//./a/b""#, Some(true)),
            ("within = '/srv/a'", r#""/srv/ab""#, Some(false)),
            ("within = '/srv/a'", r#""/srv/a/../b""#, None),
            ("within = '/srv/a'", r#""a/b""#, None),
            ("present = false", "null", Some(true)),
            ("equals = 1", r#"1, "X": 2"#, None),
        ] {
            let condition = toml::from_str(&format!("argument = 'outer.x'\n{test}")).unwrap();
            let arguments = RawJson::parse(format!(r#"{{"outer":{{"x":{value}}}}}"#)).unwrap();
            let holds = Condition::all_hold(&[condition], Some(&arguments));
            assert_eq!(holds.ok(), expected, "{test} on {value}");
        }
    }
}
