//! Rendering a call's arguments in full, with invisible characters made visible.

use maud::{Markup, html};
use web::reveal;
use wire::RawJson;

/// The largest value that is shown as a tree. The tree parses each level again, and the markup for an
/// invisible character is many times its size.
const MAX_TREE_BYTES: usize = 32 << 10;
/// The most arguments that each get a field of their own when together they are too long for a tree.
const MAX_LONG_FIELDS: usize = 32;

pub(super) fn show(arguments: Option<&RawJson>) -> Markup {
    let Some(arguments) = arguments.filter(|json| json.get() != "{}") else {
        return html! { p.muted { "None." } };
    };
    let exact = html! { pre dir="ltr" { (web::reveal_json(arguments.get())) } };
    let mut has_invisible_characters = false;
    if arguments.get().len() > MAX_TREE_BYTES {
        let Some(fields) = arguments.object_within(MAX_LONG_FIELDS) else {
            return html! { p.muted { "They are many, so this is the exact JSON, with invisible characters as escapes." } (exact) };
        };
        return html! {
            .json {
                dl.facts {
                    @for (name, field) in fields.entries() {
                        dt { (web::reveal_text(name)) }
                        dd { @if field.get().len() > MAX_TREE_BYTES / 8 { (long_value(field)) } @else { (value(field, &mut has_invisible_characters)) } }
                    }
                }
            }
        };
    }
    let tree = value(arguments, &mut has_invisible_characters);
    html! {
        @if has_invisible_characters {
            p.notice.waiting { "Some characters here would be invisible. They are shown by their codes, in red." }
        }
        .json { (tree) }
        details { summary { "The exact JSON" } (exact) }
    }
}

/// Renders a long value in a box that scrolls: a text in its own lines, and the rest as JSON.
fn long_value(json: &RawJson) -> Markup {
    let text = json.text().map_or_else(|| json.get().to_owned(), String::from);
    html! {
        small { (text.len()) " bytes, with invisible characters as escapes" }
        pre.long dir="ltr" tabindex="0" { (web::reveal_text(&text)) }
    }
}

/// Renders one JSON value. Numbers, and anything that cannot be decoded, are shown as they were
/// written.
fn value(json: &RawJson, has_invisible_characters: &mut bool) -> Markup {
    let object = json.object().filter(|object| !object.is_empty());
    let items = json.items().filter(|items| !items.is_empty());
    html! {
        @if let Some(object) = object {
            dl.facts {
                @for (key, entry) in object.entries() {
                    dt { (text(key, has_invisible_characters)) }
                    dd { (value(entry, has_invisible_characters)) }
                }
            }
        } @else if let Some(items) = items {
            ol { @for item in &items { li { (value(item, has_invisible_characters)) } } }
        } @else if let Some(string) = json.text().filter(|string| !string.is_empty()) {
            span.text { (text(&string, has_invisible_characters)) }
        } @else {
            span.literal { (text(json.get(), has_invisible_characters)) }
        }
    }
}

fn text(text: &str, has_invisible_characters: &mut bool) -> Markup {
    *has_invisible_characters |= web::has_invisible_characters(text);
    reveal(text)
}
