//! Rendering what a call would change.

use maud::{Markup, html};
use web::reveal;

use crate::approvals::PreviewKind;

pub(super) fn show(kind: PreviewKind, text: &str) -> Markup {
    // A dry run often answers with a diff of its own.
    let is_diff = kind == PreviewKind::Diff || text.lines().any(|line| line.starts_with("@@ -"));
    html! {
        @match kind {
            PreviewKind::Failed => {
                p.notice.waiting.prose { strong { "The preview failed. " } (reveal(text)) }
            }
            PreviewKind::Diff if text.is_empty() => p.muted { "It would change nothing." },
            PreviewKind::Text if text.is_empty() => p.muted { "The preview is empty." },
            PreviewKind::Diff | PreviewKind::Text => {
                .diff dir="ltr" { @for text in text.split_terminator('\n') { (line(text, is_diff)) } }
            }
        }
    }
}

fn line(text: &str, is_diff: bool) -> Markup {
    // Tabs are everyday text in a file, and a mark for each would hide the change.
    let shown = html! { @for (place, piece) in text.split('\t').enumerate() { @if place > 0 { "\t" } (reveal(piece)) } };
    match text.chars().next().filter(|_| is_diff) {
        Some('+') => html! { ins { (shown) } },
        Some('-') => html! { del { (shown) } },
        Some('@' | '\\') => html! { span.muted { (shown) } },
        _ => html! { span { (shown) } },
    }
}
