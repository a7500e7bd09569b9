//! One entry of a rule's `when` or `unless`.

use std::cmp::Ordering;

use anyhow::{Context, bail, ensure};
use regex::Regex;
use serde::Deserialize;

use super::checked_table;

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    /// A name, or a dotted path into nested objects.
    pub(crate) argument: String,
    pub(crate) test: Test,
}

#[derive(Clone, Debug)]
pub(crate) enum Test {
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
pub(crate) enum Scalar {
    Flag(bool),
    Number(Number),
    Text(String),
}

/// Integers stay exact: as floats, two large ids could compare equal.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "write a number, without quotes")]
pub(crate) enum Number {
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
    pub(crate) fn outer_argument(&self) -> &str {
        self.argument.split('.').next().unwrap_or_default()
    }
}

/// The parts of an absolute path. Where `..` leads depends on links that only the server can see.
pub(crate) fn segments(path: &str) -> Option<Vec<&str>> {
    let parts = path.strip_prefix('/')?.split('/').filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<_> = parts.collect();
    let escapes = path.contains('\0') || path.split(['/', '\\']).any(|part| part == "..");
    (!escapes).then_some(parts)
}
