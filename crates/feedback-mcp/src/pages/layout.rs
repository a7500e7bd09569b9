//! The heading and tabs that the pages share.

use maud::{Markup, html};
use web::{Frame, widgets::heading};

pub(crate) const TITLE: &str = "Feedback";

/// Renders a page around `content`. `current` is the path of the tab to mark.
pub(super) fn page(frame: &Frame, current: &str, content: &Markup) -> Markup {
    let pages = [("Overview", "/"), ("Inbox", "/inbox")]
        .map(|(label, path)| (label, frame.url(path), path == current));
    let content = html! {
        .spread { (heading(TITLE, "What agents report about the tools that they use.")) (tabs("Feedback", pages)) }
        (content)
    };
    frame.page(TITLE, &content)
}

/// Renders a row of tabs, each given as its label, its target and whether it is the current one.
pub(super) fn tabs<'a>(
    name: &str,
    tabs: impl IntoIterator<Item = (&'a str, String, bool)>,
) -> Markup {
    html! {
        nav.tabs aria-label=(name) {
            @for (label, href, current) in tabs { a href=(href) aria-current=[current.then_some("true")] { (label) } }
        }
    }
}
