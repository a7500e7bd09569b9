//! Texts in which `{name}` stands for one of a call's arguments.

use regex::{Captures, Regex, regex};
use wire::{RawJson, raw};

fn placeholder() -> &'static Regex {
    regex!(r"\{([^{}\s]+)\}")
}

/// Returns the argument at a dotted path.
pub(super) fn argument(arguments: Option<&RawJson>, path: &str) -> Option<RawJson> {
    path.split('.').try_fold(arguments?.clone(), |outer, name| outer.object()?.get(name).cloned())
}

/// Returns a string's text, or any other value's JSON.
pub(super) fn as_text(value: &RawJson) -> String {
    value.text().map_or_else(|| value.get().to_owned(), String::from)
}

/// Replaces each placeholder with what `show` makes of its argument.
pub(super) fn fill(
    template: &str,
    arguments: Option<&RawJson>,
    show: impl Fn(Option<RawJson>) -> String,
) -> String {
    let replace = |found: &Captures| {
        let (_, [path]) = found.extract();
        show(argument(arguments, path))
    };
    placeholder().replace_all(template, replace).into_owned()
}

/// Fills the template of another call's argument. One that is only a placeholder keeps the type of
/// its value, and is left out if there is none.
pub(super) fn fill_argument(template: &str, arguments: Option<&RawJson>) -> Option<RawJson> {
    match placeholder().captures(template).map(|found| found.extract()) {
        Some((whole, [path])) if whole == template => argument(arguments, path),
        _ => Some(raw(&fill(template, arguments, |value| {
            value.as_ref().map(as_text).unwrap_or_default()
        }))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_placeholder_keeps_its_type_and_no_value_is_read_as_a_template() {
        let arguments = RawJson::parse(r#"{"n":1.50,"order":{"id":"{n}"}}"#).unwrap();
        let filled =
            |template| fill_argument(template, Some(&arguments)).map(|json| json.to_string());
        assert_eq!(filled("{n}").unwrap(), "1.50");
        assert_eq!(filled("{order.id}/{n} { x }").unwrap(), r#""{n}/1.50 { x }""#);
        assert_eq!(filled("{order.missing}"), None);
    }
}
