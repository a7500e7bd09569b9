//! Names the markup that one body has and another lacks.

use std::collections::BTreeMap;

use regex::regex;

use super::names::canonical_name;

/// Elements whose loss is not reported: mere layout, and the parts of lists and tables.
const UNREPORTED: [&str; 13] = [
    "body", "br", "col", "colgroup", "head", "html", "li", "p", "tbody", "td", "tfoot", "th",
    "thead",
];

/// Names each element and attribute that `after` has less often than `before`, such as "`<table>`" and
/// "`style` of `<p>`".
pub(crate) fn losses(before: &str, after: &str) -> Vec<String> {
    let (before, after) = (count(before), count(after));
    let missing = |key: &Markup| {
        let times = |counts: &BTreeMap<Markup, usize>| counts.get(key).copied().unwrap_or(0);
        times(&before).saturating_sub(times(&after))
    };
    let name = |key: &Markup| {
        let (element, attribute) = key;
        let is_reported = !UNREPORTED.contains(&&**element);
        let of_element = if is_reported { missing(&(element.clone(), None)) } else { 0 };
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
    let element_pattern = regex!(r#"<([A-Za-z][A-Za-z0-9_:-]*)((?:"[^"]*"|'[^']*'|[^>"'])*)>"#);
    let attribute_pattern = regex!(r#"([^\s="'/]+)(?:\s*=\s*(?:"[^"]*"|'[^']*'|\S*))?"#);
    for (_, [element, rest]) in element_pattern.captures_iter(html).map(|found| found.extract()) {
        let attributes = attribute_pattern.captures_iter(rest).map(|found| found.extract());
        let names = attributes.map(|(_, [name])| name.to_lowercase());
        for attribute in names.map(Some).chain([None]) {
            *counts.entry((canonical_name(element), attribute)).or_default() += 1;
        }
    }
    counts
}
