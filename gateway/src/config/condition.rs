//! One entry of a rule's `when` or `unless`.

use std::cmp::Ordering;

use anyhow::{Context, bail, ensure};
use regex::Regex;
use serde::Deserialize;

use super::checked_table;

/// A test on one argument of a call.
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

/// A number in a condition. Integers stay exact, because as floats two large ids could compare
/// equal.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "write a number, without quotes")]
pub(crate) enum Number {
    Integer(i64),
    Float(f64),
}

/// A [condition](policy.md#conditions) in a rule's `when` or `unless`. It has an `argument` and
/// exactly one of the other keys.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ConditionTable {
    /// The name of the argument to test, or a dotted path into nested objects.
    argument: String,
    /// With `true`, the argument must be present and not null. With `false`, it must be absent or
    /// null.
    present: Option<bool>,
    /// The argument must equal this value.
    equals: Option<Scalar>,
    /// The argument must equal one of these values.
    one_of: Option<Vec<Scalar>>,
    /// The argument must be a string that starts with this text.
    starts_with: Option<String>,
    /// The argument must be a string that contains this text.
    contains: Option<String>,
    /// The argument must be a string that contains a match for this regular expression.
    matches: Option<String>,
    /// The argument must be an absolute path under this directory. Symbolic links are not resolved.
    within: Option<String>,
    /// The argument must be a number greater than this one.
    greater_than: Option<Number>,
    /// The argument must be a number less than this one.
    less_than: Option<Number>,
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |table: ConditionTable| {
            if let Some(directory) = &table.within {
                ensure!(
                    segments(directory).is_some(),
                    "`within` needs an absolute path without `..`"
                );
            }
            let regex =
                table.matches.as_deref().map(Regex::new).transpose().context("`matches`")?;
            let tests = [
                table.present.map(Test::Present),
                table.equals.map(|value| Test::OneOf(vec![value])),
                table.one_of.map(Test::OneOf),
                table.starts_with.map(Test::StartsWith),
                table.contains.map(Test::Contains),
                regex.map(Test::Matches),
                table.within.map(Test::Within),
                table.greater_than.map(|bound| Test::Compares(Ordering::Greater, bound)),
                table.less_than.map(|bound| Test::Compares(Ordering::Less, bound)),
            ];
            let mut tests = tests.into_iter().flatten();
            let (Some(test), None) = (tests.next(), tests.next()) else {
                bail!(
                    "give a condition exactly one of `present`, `equals`, `one_of`, `starts_with`, \
                     `contains`, `matches`, `within`, `greater_than` and `less_than`"
                );
            };
            Ok(Self { argument: table.argument, test })
        })
    }
}

impl Condition {
    /// Returns the first name in the argument's path.
    pub(crate) fn outer_argument(&self) -> &str {
        self.argument.split('.').next().unwrap_or_default()
    }
}

/// Splits an absolute path into its parts. Returns `None` for a relative path, or one with a NUL or
/// `..`: where that leads depends on links that only the server can see.
pub(crate) fn segments(path: &str) -> Option<Vec<&str>> {
    let parts = path.strip_prefix('/')?.split('/').filter(|part| !matches!(*part, "" | "."));
    let parts: Vec<_> = parts.collect();
    let escapes = path.contains('\0') || path.split(['/', '\\']).any(|part| part == "..");
    (!escapes).then_some(parts)
}
