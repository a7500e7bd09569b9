//! Names the markup that one body has and another lacks.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

/// Layout that says nothing by itself, and the parts of what is named as a whole.
const UNNAMED: [&str; 13] = [
    "body", "br", "col", "colgroup", "head", "html", "li", "p", "tbody", "td", "tfoot", "th",
    "thead",
];

static ELEMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"<([A-Za-z][A-Za-z0-9_:-]*)((?:"[^"]*"|'[^']*'|[^>"'])*)>"#).ok()
});
static ATTRIBUTE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([^\s="'/]+)(?:\s*=\s*(?:"[^"]*"|'[^']*'|\S*))?"#).ok());

/// Such as "`<table>`" and "`style` of `<p>`": each that `after` has less often than `before`.
pub(crate) fn losses(before: &str, after: &str) -> Vec<String> {
    let (before, after) = (count(before), count(after));
    let missing = |key: &Markup| {
        let times = |counts: &BTreeMap<Markup, usize>| counts.get(key).copied().unwrap_or(0);
        times(&before).saturating_sub(times(&after))
    };
    let name = |key: &Markup| {
        let (element, attribute) = key;
        let is_named = !UNNAMED.contains(&&**element);
        let of_element = if is_named { missing(&(element.clone(), None)) } else { 0 };
        let is_with_its_table = element == "tr" && missing(&("table".into(), None)) > 0;
        match attribute {
            None if of_element > 0 && !is_with_its_table => Some(format!("`<{element:.30}>`")),
            Some(attribute) if missing(key) > of_element => {
                Some(format!("`{attribute:.30}` of `<{element:.30}>`"))
            }
            _ => None,
        }
    };
    before.keys().filter_map(name).collect()
}

/// An element, or one of its attributes.
type Markup = (String, Option<String>);

fn count(html: &str) -> BTreeMap<Markup, usize> {
    let mut counts = BTreeMap::new();
    for found in ELEMENT.iter().flat_map(|element| element.captures_iter(html)) {
        let (_, [element, rest]) = found.extract();
        let attributes = ATTRIBUTE.iter().flat_map(|attribute| attribute.captures_iter(rest));
        let names = attributes.filter_map(|found| Some(found.get(1)?.as_str().to_lowercase()));
        for attribute in names.map(Some).chain([None]) {
            *counts.entry((super::usual_name(element), attribute)).or_default() += 1;
        }
    }
    counts
}
