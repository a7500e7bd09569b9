//! Converts Markdown or HTML to the HTML that the site's text format allows.
//!
//! Drupal stores a body as it is sent, scripts included, so it is cleaned here.

mod fallback;
mod format;
mod losses;
mod names;

use std::collections::BTreeSet;

pub(crate) use format::TextFormat;
pub(crate) use losses::losses;
use names::canonical_name;
use pulldown_cmark::{Event, Options, Parser};
use regex::{Captures, Regex, regex};

/// The only elements that are ever kept, whatever a format allows.
const SAFE: &str = "a blockquote br caption cite code dd dl dt em figcaption figure h2 h3 h4 h5 h6 hr \
    img li ol p pre s strong sub sup table tbody td tfoot th thead tr u ul";
const SAFE_ATTRIBUTES: [(&str, &str); 12] = [
    ("a", "href hreflang title"),
    ("blockquote", "cite"),
    ("h2", "id"),
    ("h3", "id"),
    ("h4", "id"),
    ("h5", "id"),
    ("h6", "id"),
    ("img", "src alt height width data-align data-caption data-entity-type data-entity-uuid"),
    ("ol", "start type"),
    ("td", "colspan rowspan"),
    ("th", "colspan rowspan"),
    ("ul", "type"),
];
/// Elements without a closing tag. Any other name that is never closed, such as `<username>`, is the
/// author's text, and so are these without attributes.
const VOID: [&str; 5] = ["embed", "input", "link", "meta", "source"];

/// A body that is ready to store.
pub(crate) struct Body {
    pub(crate) html: String,
    /// The names of the markup that was removed.
    pub(crate) dropped: Vec<String>,
}

/// Converts and sanitizes `text` for `format`. Images under `base_url` count as the site's own.
pub(crate) fn clean(text: &str, format: &TextFormat, base_url: &str) -> Body {
    let text = text.trim();
    let wanted = to_html(text);
    if format.escapes_html {
        return Body { html: text.replace('\0', ""), dropped: losses(&wanted, "") };
    }
    // The first pass gives the fallbacks regular HTML to work on.
    let safe = sanitize(&wanted, |_| true, |_, _| true);
    let html = sanitize(
        &fallback::rewrite(&safe, format, base_url),
        |element| format.allows(element),
        |element, attribute| format.allows_attribute(element, attribute),
    );
    Body { dropped: losses(&wanted, &html), html }
}

/// Converts `text` to HTML with canonical element names. Nothing is removed yet.
fn to_html(text: &str) -> String {
    let first_tag = tag_pattern().captures(text).filter(|found| found.get_match().start() == 0);
    let is_document = |found: Captures| {
        let name = tag_name(&found);
        ["p", "div", "h1", "h2", "h3", "ul", "ol", "table", "blockquote", "html", "section"]
            .contains(&&*name)
            && text.ends_with('>')
            && text.rsplit('<').next().is_some_and(|last| last.starts_with('/'))
    };
    // As Markdown, indented HTML would turn into code.
    let html =
        if first_tag.is_some_and(is_document) { text.to_owned() } else { from_markdown(text) };

    let closed: BTreeSet<_> = tag_pattern()
        .captures_iter(&html)
        .filter(|found| found.get_match().as_str().starts_with("</"))
        .map(|found| tag_name(&found))
        .collect();
    let rename_or_escape = |found: &Captures| {
        let (whole, [slash, name, space]) = found.extract();
        let name = canonical_name(name);
        let is_element = SAFE.split(' ').any(|safe| safe == name)
            || closed.contains(&name)
            || (!space.is_empty() && VOID.contains(&&*name));
        if is_element { format!("<{slash}{name}{space}") } else { whole.replacen('<', "&lt;", 1) }
    };
    tag_pattern().replace_all(&html, rename_or_escape).into_owned()
}

/// Removes everything but the safe elements and attributes that the two predicates allow.
fn sanitize(
    html: &str,
    allows: impl Fn(&str) -> bool,
    allows_attribute: impl Fn(&str, &str) -> bool,
) -> String {
    let attributes = SAFE_ATTRIBUTES.into_iter().map(|(element, names)| {
        (element, names.split(' ').filter(|name| allows_attribute(element, name)).collect())
    });
    let cleaned = ammonia::Builder::empty()
        .tags(SAFE.split(' ').filter(|element| allows(element)).collect())
        .tag_attributes(attributes.collect())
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
        .clean(html)
        .to_string();
    cleaned.replace("<p></p>", "").trim().to_owned()
}

/// The pattern of a tag's start: any slash, the name, and any space after it.
fn tag_pattern() -> &'static Regex {
    regex!(r"<(/?)([A-Za-z][A-Za-z0-9_-]*(?::[a-z]+)?)(\s?)")
}

/// Returns the lower-case name in a match of [`tag_pattern`].
fn tag_name(tag: &Captures) -> String {
    let (_, [_, name, _]) = tag.extract();
    name.to_lowercase()
}

/// Renders Markdown. A single line break is kept, because in a chat it is deliberate.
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

    use super::{Body, TextFormat, losses};

    const SITE: &str = "https://site.example";

    fn clean(text: &str) -> Body {
        let all = TextFormat { allowed: None, escapes_html: false, local_images_only: false };
        super::clean(text, &all, SITE)
    }

    #[test]
    fn what_the_format_does_not_show_is_named_and_stays_readable() {
        for (text, expected, dropped) in [
            (
                "|Queue|Limit|\n|-|-|\n|gpu|48h|",
                "<p>Queue | Limit</p>\n<p>gpu | 48h</p>",
                "`<table>`",
            ),
            ("```\na\nb\n```", "<p><code>a<br>\nb</code></p>", "`<pre>`"),
            ("~~a~~ b\n\n---", "<p>[deleted: a] b</p>\n<p>* * *</p>", "`<hr>`, `<s>`"),
            ("<del>Monday</del> Tuesday", "<p>[deleted: Monday] Tuesday</p>", "`<s>`"),
            ("10<sup>3</sup>, 10<sup>-6</sup>", "<p>10³, 10⁻⁶</p>", "`<sup>`"),
            ("2<sup>n+1</sup> on the 4<sup>th</sup>", "<p>2^(n+1) on the 4th</p>", "`<sup>`"),
            ("10<sup>*1.5*</sup>", "<p>10^(<em>1.5</em>)</p>", "`<sup>`"),
            ("H<sub>2</sub>O, T<sub>max</sub>", "<p>H₂O, T_(max)</p>", "`<sub>`"),
            ("a![b](https://site.example.org/b.png)", "<p>a</p>", "`<img>`"),
            ("![b](/b.png)", r#"<p><img src="/b.png" alt="b"></p>"#, ""),
            ("<p style='color: red'>a</p>", "<p>a</p>", "`style` of `<p>`"),
            ("[a](ftp://b.example)", "<p><a>a</a></p>", "`href` of `<a>`"),
        ] {
            let body = super::clean(text, &TextFormat::stock(), SITE);
            assert_eq!((&*body.html, &*body.dropped.join(", ")), (expected, dropped));
        }
        let bare = TextFormat { allowed: Some([].into()), ..TextFormat::stock() };
        let body = super::clean("a<br>[b](https://b.example)", &bare, SITE);
        assert_eq!(body.html, "a\nb (https://b.example)");
        let plain = TextFormat { escapes_html: true, ..TextFormat::stock() };
        let body = super::clean("**a** & b", &plain, SITE);
        assert_eq!((&*body.html, &*body.dropped.join(", ")), ("**a** & b", "`<strong>`"));
    }

    #[test]
    fn a_loss_is_named_even_where_one_of_its_kind_is_left() {
        let before = r#"<H1 class="a>b">T</H1><img src=a><img src=b><iframe src="c"></iframe>"#;
        assert_eq!(
            losses(before, r#"<h2>T</h2><img src="a">"#),
            ["`class` of `<h2>`", "`<iframe>`", "`<img>`"]
        );
    }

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
        assert_eq!(clean("<p>a<iframe src=x></iframe></p>").dropped, ["`<iframe>`"]);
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
