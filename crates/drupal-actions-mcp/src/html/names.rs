//! Element names that mean the same.

/// Each name with the one that replaces it.
const RENAMED: [(&str, &str); 6] =
    [("h1", "h2"), ("b", "strong"), ("i", "em"), ("del", "s"), ("strike", "s"), ("div", "p")];

/// Returns an element's name in lower case, or the name that replaces it.
pub(super) fn canonical_name(name: &str) -> String {
    let name = name.to_lowercase();
    RENAMED.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| (*new).to_owned())
}
