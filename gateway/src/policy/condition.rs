//! Tests on a call's arguments. They never convert between types.

use std::cmp::Ordering;

use wire::RawJson;

use crate::config::condition::{Condition, Number, Scalar, Test, segments};

/// Checks whether every condition is true. It stops at the first false one, so `present` can guard
/// the tests after it. The error tells the caller why one could not be evaluated.
pub(super) fn all_hold(
    conditions: &[Condition],
    arguments: Option<&RawJson>,
) -> Result<bool, String> {
    for condition in conditions {
        let holds = test_path(&condition.test, arguments, &condition.argument).map_err(|need| {
            format!("It checks the argument `{}`, which must be {need}.", condition.argument)
        })?;
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Applies `test` to the value at a dotted path. The error says what that value must be.
fn test_path(test: &Test, object: Option<&RawJson>, path: &str) -> Result<bool, &'static str> {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let object = object.map(|object| object.object().ok_or("inside an object"));
    let object = object.transpose()?.unwrap_or_default();
    // Some servers read keys in any case, and would act on a value that we did not test.
    if object.entries().any(|(key, _)| key != name && crate::util::same_but_for_case(key, name)) {
        return Err("spelled in one way only");
    }
    let value = object.get(name).filter(|value| value.get() != "null");
    match rest {
        Some(rest) => test_path(test, value, rest),
        None => test_value(test, value),
    }
}

fn test_value(test: &Test, value: Option<&RawJson>) -> Result<bool, &'static str> {
    let given = || value.ok_or("given");
    let text = || given()?.text().ok_or("a string");
    match test {
        Test::Present(wanted) => Ok(value.is_some() == *wanted),
        Test::StartsWith(start) => Ok(text()?.starts_with(start)),
        Test::Contains(part) => Ok(text()?.contains(part)),
        Test::Matches(regex) => Ok(regex.is_match(&text()?)),
        Test::Within(directory) => {
            let path = text()?;
            let path = segments(&path).ok_or("an absolute path without `..`")?;
            Ok(segments(directory).is_some_and(|directory| path.starts_with(&directory)))
        }
        Test::Compares(wanted, bound) => {
            Ok(compare(given()?, *bound).ok_or("a number")? == *wanted)
        }
        Test::OneOf(choices) => {
            let value = given()?;
            let comparable = choices.iter().filter_map(|choice| match choice {
                Scalar::Flag(flag) => value.get().parse().ok().map(|given: bool| given == *flag),
                Scalar::Number(number) => compare(value, *number).map(Ordering::is_eq),
                Scalar::Text(text) => value.text().map(|given| given == *text),
            });
            comparable.reduce(|a, b| a || b).ok_or("of the type that the rule compares")
        }
    }
}

/// Compares `value` with `number`. Returns `None` if it is not a number.
#[expect(clippy::cast_precision_loss, reason = "only where the other side is a float already")]
fn compare(value: &RawJson, number: Number) -> Option<Ordering> {
    let float = || value.get().parse::<f64>().ok();
    match (number, value.get().parse::<i128>()) {
        (Number::Integer(own), Ok(given)) => Some(given.cmp(&own.into())),
        (Number::Integer(own), Err(_)) => float()?.partial_cmp(&(own as f64)),
        (Number::Float(own), _) => float()?.partial_cmp(&own),
    }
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
            let holds = all_hold(&[condition], Some(&arguments));
            assert_eq!(holds.ok(), expected, "{test} on {value}");
        }
    }
}
