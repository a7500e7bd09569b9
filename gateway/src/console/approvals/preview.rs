//! Rendering what a call would change.

use maud::{Markup, html};
use web::reveal;

use crate::{approvals::PreviewKind, console::widgets::lines};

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
            PreviewKind::Diff | PreviewKind::Text => (lines(text, is_diff)),
        }
    }
}
