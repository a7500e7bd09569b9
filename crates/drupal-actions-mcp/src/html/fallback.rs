//! Rewrites what a text format does not allow, so that its text stays readable.

use regex::{Captures, Regex, regex};

use super::TextFormat;

/// Block elements. They become paragraphs, or they would run into the text around them.
const BLOCKS: &str = "blockquote caption dd dt figcaption h2 h3 h4 h5 h6 li tr";
const TABLE: [&str; 6] = ["table", "tbody", "td", "tfoot", "th", "thead"];
/// The characters that Unicode has as superscripts and subscripts.
const PLAIN: &str = "0123456789+-−=()";
const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾";
const SUBSCRIPTS: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎";
/// Superscripts that mean the same on the line.
const SUFFIXES: [&str; 9] = ["st", "nd", "rd", "th", "®", "™", "©", "*", "†"];
/// Elements whose tags become text, with what replaces the opening and the closing tag.
const MARKS: [(&str, &str, &str); 5] = [
    ("br", "\n", ""),
    ("hr", "<p>* * *</p>", ""),
    ("s", "[deleted: ", "]"),
    ("sub", "_(", ")"),
    ("sup", "^(", ")"),
];

/// Replaces the markup that `format` does not allow with text or simpler markup.
///
/// `html` must be sanitized already, so that its tags are in lower case, closed, and quoted one way.
pub(super) fn rewrite(html: &str, format: &TextFormat, base_url: &str) -> String {
    let mut html = html.to_owned();
    if !format.allows("table") {
        html = replace(&html, regex!(r"</t[dh]>\s*<t[dh]\b[^>]*>"), |_| " | ".into());
    }
    if !format.allows("pre") {
        html = replace(&html, regex!(r"(?s)<pre>(.*?)\n?(</code>)?</pre>"), |found| {
            format!("<p>{}{}</p>", group(found, 1).replace('\n', "<br>\n"), group(found, 2))
        });
    }
    if format.local_images_only {
        html = replace(&html, regex!(r#"<img\b[^>]*? src="([^"]*)"[^>]*>"#), |found| {
            let path = group(found, 1).strip_prefix(base_url).unwrap_or(group(found, 1));
            let is_local = path.starts_with('/') && !path.starts_with("//");
            if is_local { group(found, 0).into() } else { String::new() }
        });
    }
    if !format.allows("a") {
        html = replace(&html, regex!(r#"(?s)<a\b[^>]*? href="([^"]*)"[^>]*>(.*?)</a>"#), |found| {
            let (address, text) = (group(found, 1), group(found, 2));
            if address == text { text.into() } else { format!("{text} ({address})") }
        });
    }
    let scripts = [
        ("sub", regex!(r"(\d?)<sub>([^<]*)</sub>"), SUBSCRIPTS),
        ("sup", regex!(r"(\d?)<sup>([^<]*)</sup>"), SUPERSCRIPTS),
    ];
    for (name, pattern, characters) in scripts {
        if !format.allows(name) {
            html = replace(&html, pattern, |found| {
                let (digit, text) = (group(found, 1), group(found, 2));
                let is_suffix = name == "sup"
                    && SUFFIXES.contains(&text)
                    && (!digit.is_empty() || !text.starts_with(char::is_alphabetic));
                let plain =
                    if is_suffix { Some(text.into()) } else { transliterate(text, characters) };
                plain.map_or_else(|| group(found, 0).into(), |plain| format!("{digit}{plain}"))
            });
        }
    }
    replace(&html, regex!(r"<(/?)([a-z0-9]+)\b[^>]*>"), |found| {
        let name = group(found, 2);
        if let Some((_, open, close)) = MARKS.into_iter().find(|mark| mark.0 == name)
            && !format.allows(name)
        {
            if group(found, 1).is_empty() { open } else { close }.into()
        } else if BLOCKS.split(' ').any(|block| block == name) && !format.allows(name) {
            format!("<{}p>", group(found, 1))
        } else if TABLE.contains(&name) && !format.allows(name) {
            // Inside a table's tags, a parser would move the new paragraphs.
            String::new()
        } else {
            group(found, 0).into()
        }
    })
}

/// Writes `text` in `characters`, or returns `None` if they lack one that it needs.
fn transliterate(text: &str, characters: &str) -> Option<String> {
    let find = |wanted| PLAIN.chars().zip(characters.chars()).find(|(plain, _)| *plain == wanted);
    text.chars().map(|wanted| Some(find(wanted)?.1)).collect()
}

fn replace(html: &str, pattern: &Regex, with: impl FnMut(&Captures) -> String) -> String {
    pattern.replace_all(html, with).into_owned()
}

/// Returns the text of a capture group, which is empty if an optional group did not match.
fn group<'a>(found: &Captures<'a>, index: usize) -> &'a str {
    found.get(index).map_or("", |group| group.as_str())
}
