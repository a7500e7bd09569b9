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
    let mut hides_something = false;
    let tree = value(arguments, &mut hides_something);
    html! {
        @if hides_something {
            p.notice.waiting { "Some characters here would be invisible. They are shown by their codes, in red." }
        }
        .json { (tree) }
        details { summary { "The exact JSON" } (exact) }
    }
}

/// Renders one JSON value. Numbers, and anything that cannot be decoded, are shown as they were
/// written.
fn value(json: &RawJson, hides_something: &mut bool) -> Markup {
    let object = json.object().filter(|object| !object.is_empty());
    let items = json.items().filter(|items| !items.is_empty());
    html! {
        @if let Some(object) = object {
            dl.facts {
                @for (key, entry) in object.entries() {
                    dt { (text(key, hides_something)) }
                    dd { (value(entry, hides_something)) }
                }
            }
        } @else if let Some(items) = items {
            ol { @for item in &items { li { (value(item, hides_something)) } } }
        } @else if let Some(string) = json.text().filter(|string| !string.is_empty()) {
            span.text { (text(&string, hides_something)) }
        } @else {
            span.literal { (text(json.get(), hides_something)) }
        }
    }
}

fn text(text: &str, hides_something: &mut bool) -> Markup {
    *hides_something |= web::hides_something(text);
    reveal(text)
}
