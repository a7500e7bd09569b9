//! Comparing names that are nearly the same.

/// Finds the name that `typed` is most likely a misspelling of, if any is close.
pub(crate) fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distances = names.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    distances
        .min()
        .filter(|&(distance, _)| distance <= (typed.len() / 3).max(1))
        .map(|(_, name)| name)
}

/// Returns the end of a sentence that suggests the nearest name, or an empty string.
pub(crate) fn did_you_mean<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    nearest(typed, names).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// Compares without regard to case, as Go's JSON decoder compares keys: `ſ` is an `s`, and the
/// Kelvin sign a `k`.
pub(crate) fn same_but_for_case(a: &str, b: &str) -> bool {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { folded(a).eq(folded(b)) }
}
