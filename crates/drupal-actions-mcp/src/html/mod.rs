//! From Markdown or HTML to what Drupal's `basic_html` keeps.
//!
//! Drupal stores a body as it is sent, scripts included, so it is cleaned here.

use std::{collections::BTreeSet, sync::LazyLock};

use pulldown_cmark::{Event, Options, Parser};
use regex::{Captures, Regex};

const KEPT: [&str; 29] = [
    "a",
    "blockquote",
    "br",
    "caption",
    "code",
    "em",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "img",
    "li",
    "ol",
    "p",
    "pre",
    "s",
    "strong",
    "sub",
    "sup",
    "table",
    "tbody",
    "td",
    "tfoot",
    "th",
    "thead",
    "tr",
    "ul",
];
/// Each with the kept tag that means the same.
const RENAMED: [(&str, &str); 6] =
    [("h1", "h2"), ("b", "strong"), ("i", "em"), ("del", "s"), ("strike", "s"), ("div", "p")];
/// Elements without a closing tag. Any other name that is never closed, such as `<username>`, is the
/// author's text, and so are these without attributes.
const VOID: [&str; 5] = ["embed", "input", "link", "meta", "source"];

static TAG: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"<(/?)([A-Za-z][A-Za-z0-9_-]*(?::[a-z]+)?)(\s?)").ok());

pub(crate) struct Body {
    pub(crate) html: String,
    /// The elements that were taken out.
    pub(crate) dropped: BTreeSet<String>,
}

pub(crate) fn clean(text: &str) -> Body {
    let text = text.trim();
    let first_tag = TAG
        .as_ref()
        .and_then(|tag| tag.captures(text))
        .filter(|found| found.get_match().start() == 0);
    let is_document = |found: Captures| {
        let name = name_of(&found);
        ["p", "div", "h1", "h2", "h3", "ul", "ol", "table", "blockquote", "html", "section"]
            .contains(&&*name)
            && text.ends_with('>')
            && text.rsplit('<').next().is_some_and(|last| last.starts_with('/'))
    };
    // As Markdown, indented HTML would turn into code.
    let html =
        if first_tag.is_some_and(is_document) { text.to_owned() } else { from_markdown(text) };

    let tags = TAG.iter().flat_map(|tag| tag.captures_iter(&html));
    let closed: BTreeSet<_> = tags
        .filter(|found| found.get_match().as_str().starts_with("</"))
        .map(|found| name_of(&found))
        .collect();
    let mut dropped = BTreeSet::new();
    let sort = |found: &Captures| {
        let (slash, name) = (found.get(1).map_or("", |slash| slash.as_str()), name_of(found));
        let name = RENAMED
            .iter()
            .find(|(old, _)| *old == name)
            .map_or(name.clone(), |(_, new)| (*new).to_owned());
        let space = found.get(3).map_or("", |space| space.as_str());
        if !KEPT.contains(&&*name) {
            if !closed.contains(&name) && (space.is_empty() || !VOID.contains(&&*name)) {
                return found.get_match().as_str().replacen('<', "&lt;", 1);
            }
            dropped.insert(name.clone());
        }
        format!("<{slash}{name}{space}")
    };
    let html = TAG.as_ref().map_or(html.as_str().into(), |tag| tag.replace_all(&html, sort));
    let attributes = [
        ("a", ["href"].into()),
        ("img", ["src", "alt"].into()),
        ("ol", ["start"].into()),
        ("td", ["colspan", "rowspan"].into()),
        ("th", ["colspan", "rowspan"].into()),
    ];
    let cleaned = ammonia::Builder::empty()
        .tags(KEPT.into())
        .tag_attributes(attributes.into())
        .generic_attributes([].into())
        .url_schemes(["http", "https", "mailto", "tel"].into())
        .link_rel(None)
        .clean_content_tags(["script", "style", "title"].into())
        .attribute_filter(|_, name, value| {
            Some(if name == "href" && value.starts_with("www.") {
                format!("https://{value}").into()
            } else {
                value.into()
            })
        })
        .clean(&html)
        .to_string();
    Body { html: cleaned.replace("<p></p>", "").trim().to_owned(), dropped }
}

fn name_of(tag: &Captures) -> String {
    tag.get(2).map(|name| name.as_str().to_lowercase()).unwrap_or_default()
}

/// In chat, a line break is meant.
fn from_markdown(text: &str) -> String {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut html = String::new();
    pulldown_cmark::html::push_html(
        &mut html,
        events.map(|event| if event == Event::SoftBreak { Event::HardBreak } else { event }),
    );
    html
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::clean;

    #[test]
    fn markdown_is_converted_html_is_cleaned_and_text_stays() {
        for (text, expected) in [
            ("# T\n\n**a** ~~b~~\nc", "<h2>T</h2>\n<p><strong>a</strong> <s>b</s><br>\nc</p>"),
            (
                "ssh <username>@host, 1 < 2 & Vec<T>",
                "<p>ssh &lt;username&gt;@host, 1 &lt; 2 &amp; Vec&lt;T&gt;</p>",
            ),
            ("Use <input>, <kbd>Ctrl</kbd>", "<p>Use &lt;input&gt;, Ctrl</p>"),
            ("<p>a<o:p></o:p><meta name=x></p>", "<p>a</p>"),
            ("[a](www.example.org)", r#"<p><a href="https://www.example.org">a</a></p>"#),
            (
                "<h2>T</h2>\n\n**a** <https://a.example>",
                "<h2>T</h2>\n<p><strong>a</strong> <a href=\"https://a.example\">https://a.example</a></p>",
            ),
            ("`<script>`", "<p><code>&lt;script&gt;</code></p>"),
            (
                "<div>\n    <P onclick='a()'><b>x</b></P>\n\n    <p>*y*</p></div>",
                "<p>\n    </p><p><strong>x</strong></p>\n\n    <p>*y*</p>",
            ),
            ("a<script>b()</script> [l](javascript:c())", "<p>a <a>l</a></p>"),
            ("<https://a.example>", r#"<p><a href="https://a.example">https://a.example</a></p>"#),
        ] {
            assert_eq!(clean(text).html, expected);
        }
        assert_eq!(clean("<p>a<iframe src=x></iframe></p>").dropped, ["iframe".to_owned()].into());
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn nothing_that_runs_is_left(text in r#"(<|>|/|script|svg|img |a |onerror=x|href=|"|'|javascript:x|<!--|\n|`|p){0,24}"#) {
            let html = clean(&text).html;
            let dangerous = regex::Regex::new(r#"<(script|svg)|<\w+( \w+="[^"]*")* (on\w+=|href="javascript)"#).unwrap();
            prop_assert!(!dangerous.is_match(&html), "{html}");
        }
    }
}
