//! Rendering a call's arguments in full, with invisible characters made visible.

use maud::{Markup, html};
use web::reveal;
use wire::RawJson;

/// The largest arguments that are shown as a tree. The tree parses each level again, and the markup
/// for an invisible character is many times its size.
const MAX_TREE_BYTES: usize = 32 << 10;

pub(super) fn show(arguments: Option<&RawJson>) -> Markup {
    let Some(arguments) = arguments else { return html! { p.muted { "None." } } };
    let exact = html! { pre dir="ltr" { (web::reveal_json(arguments.get())) } };
    if arguments.get().len() > MAX_TREE_BYTES {
        return html! { p.muted { "They are long, so this is the exact JSON, with invisible characters as escapes." } (exact) };
    }
    let mut has_invisible_characters = false;
    let tree = value(arguments, &mut has_invisible_characters);
    html! {
        @if has_invisible_characters {
            p.notice.waiting { "Some characters here would be invisible. They are shown by their codes, in red." }
        }
        .json { (tree) }
        details { summary { "The exact JSON" } (exact) }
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
