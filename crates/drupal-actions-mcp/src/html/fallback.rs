//! Rewrites what a text format does not show, so that its text stays readable.

use regex::{Captures, Regex};

use super::TextFormat;

/// Without their tags, these would run into the text around them.
const BLOCKS: &str = "blockquote caption dd dt figcaption h2 h3 h4 h5 h6 li tr";
const TABLE: [&str; 6] = ["table", "tbody", "td", "tfoot", "th", "thead"];
/// The characters that Unicode has as superscripts and subscripts.
const PLAIN: &str = "0123456789+-−=()";
const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾";
const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎";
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

/// `html` is cleaned already, so its tags are in lower case, closed, and quoted one way.
pub(super) fn rewrite(html: &str, format: &TextFormat, site: &str) -> String {
    let mut html = html.to_owned();
    if !format.shows("table") {
        html = replace(&html, r"</t[dh]>\s*<t[dh]\b[^>]*>", |_| " | ".into());
    }
    if !format.shows("pre") {
        html = replace(&html, r"(?s)<pre>(.*?)\n?(</code>)?</pre>", |found| {
            format!("<p>{}{}</p>", part(found, 1).replace('\n', "<br>\n"), part(found, 2))
        });
    }
    if format.local_images_only {
        html = replace(&html, r#"<img\b[^>]*? src="([^"]*)"[^>]*>"#, |found| {
            let path = part(found, 1).strip_prefix(site).unwrap_or(part(found, 1));
            let is_local = path.starts_with('/') && !path.starts_with("//");
            if is_local { part(found, 0).into() } else { String::new() }
        });
    }
    if !format.shows("a") {
        html = replace(&html, r#"(?s)<a\b[^>]*? href="([^"]*)"[^>]*>(.*?)</a>"#, |found| {
            let (address, text) = (part(found, 1), part(found, 2));
            if address == text { text.into() } else { format!("{text} ({address})") }
        });
    }
    for (name, characters) in [("sub", LOWERED), ("sup", RAISED)] {
        if !format.shows(name) {
            html = replace(&html, &format!(r"(\d?)<{name}>([^<]*)</{name}>"), |found| {
                let (digit, text) = (part(found, 1), part(found, 2));
                let is_suffix = name == "sup"
                    && SUFFIXES.contains(&text)
                    && (!digit.is_empty() || !text.starts_with(char::is_alphabetic));
                let plain = if is_suffix { Some(text.into()) } else { respell(text, characters) };
                plain.map_or_else(|| part(found, 0).into(), |plain| format!("{digit}{plain}"))
            });
        }
    }
    replace(&html, r"<(/?)([a-z0-9]+)\b[^>]*>", |found| {
        let name = part(found, 2);
        if let Some((_, open, close)) = MARKS.into_iter().find(|mark| mark.0 == name)
            && !format.shows(name)
        {
            if part(found, 1).is_empty() { open } else { close }.into()
        } else if BLOCKS.split(' ').any(|block| block == name) && !format.shows(name) {
            format!("<{}p>", part(found, 1))
        } else if TABLE.contains(&name) && !format.shows(name) {
            // Inside a table's tags, a parser would move the new paragraphs.
            String::new()
        } else {
            part(found, 0).into()
        }
    })
}

/// `text` in `characters`, if they have all of it.
fn respell(text: &str, characters: &str) -> Option<String> {
    let find = |wanted| PLAIN.chars().zip(characters.chars()).find(|(plain, _)| *plain == wanted);
    text.chars().map(|wanted| Some(find(wanted)?.1)).collect()
}

fn replace(html: &str, pattern: &str, with: impl FnMut(&Captures) -> String) -> String {
    Regex::new(pattern).map_or_else(|_| html.into(), |regex| regex.replace_all(html, with).into())
}

fn part<'a>(found: &Captures<'a>, group: usize) -> &'a str {
    found.get(group).map_or("", |part| part.as_str())
}
