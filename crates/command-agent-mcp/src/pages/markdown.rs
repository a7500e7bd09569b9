//! Rendering a model's Markdown as HTML that can neither run nor load anything.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub(super) fn render(text: &str) -> Markup {
    // For each open link or image, whether it was kept.
    let mut kept = Vec::new();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .filter_map(|event| {
            Some(match event {
                Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
                Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
                Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
                // An image becomes a link, which loads only on a click. Its title shows where it leads.
                Event::Start(
                    Tag::Link { link_type, dest_url, id, .. }
                    | Tag::Image { link_type, dest_url, id, .. },
                ) => {
                    let is_web =
                        dest_url.starts_with("https://") || dest_url.starts_with("http://");
                    kept.push(is_web);
                    is_web.then(|| {
                        Event::Start(Tag::Link { link_type, title: dest_url.clone(), dest_url, id })
                    })?
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    kept.pop()?.then_some(Event::End(TagEnd::Link))?
                }
                // These would let the text choose a style or a class, or pass for the page's own headings.
                Event::Start(Tag::Table(columns)) => {
                    Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
                }
                Event::Start(Tag::CodeBlock(_)) => {
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
                }
                Event::Start(Tag::Heading { .. }) => Event::Start(Tag::Heading {
                    level: HeadingLevel::H3,
                    id: None,
                    classes: Vec::new(),
                    attrs: Vec::new(),
                }),
                Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(HeadingLevel::H3)),
                Event::SoftBreak => Event::HardBreak,
                other => other,
            })
        });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    PreEscaped(html)
}

#[cfg(test)]
mod tests {
    use super::render;

    #[test]
    fn nothing_becomes_markup_or_loads() {
        for (text, expected) in [
            (
                "**a** <img src=x onerror=y>",
                "<p><strong>a</strong> &lt;img src=x onerror=y&gt;</p>",
            ),
            ("<script>\na</script>", "<p>&lt;script&gt;\na&lt;/script&gt;</p>"),
            (
                "![a](https://b.example/\"c)",
                r#"<p><a href="https://b.example/%22c" title="https://b.example/&quot;c">a</a></p>"#,
            ),
            ("[a](javascript:b) [c](/console/sign-out) ![d](//e.example)", "<p>a c d</p>"),
            ("```x\" y\nz\n```", "<pre><code>z\n</code></pre>"),
        ] {
            assert_eq!(render(text).into_string().trim(), expected);
        }
        assert!(!render("a|b\n:-:|-:\n1|2").into_string().contains("style"));
    }
}
