//! Gathering a submission's text, files and pages into one text for the model.

use std::time::Duration;

use fetch::Fetcher;
use futures::future::join_all;
use url::Url;

use crate::{
    files::Document,
    submission::{MAX_PART_CHARS, Submission, keep_end, keep_start},
};

pub(super) const INPUT_LABEL: &str = "What the person says";

const FETCHER: Fetcher = Fetcher {
    accept: "text/html, text/markdown, text/plain, text/*, application/json, application/xml",
    max_bytes: 2 << 20,
    max_redirects: 5,
    deadline: Duration::from_secs(10),
};

/// Fetches `links`, and returns the pages that could be read. The others are reported in `notes`.
pub(super) async fn fetch_pages(links: &[Url], notes: &mut Vec<String>) -> Vec<Document> {
    let mut pages = Vec::new();
    for (link, fetched) in
        links.iter().zip(join_all(links.iter().map(|link| FETCHER.get(link))).await)
    {
        let name = format!("{:.200}", link.as_str());
        let read = |page: fetch::Document| {
            Document::read(link.path(), page.content_type.as_deref(), &page.body)
                .map_err(|why| format!("it {why}"))
        };
        match fetched.map_err(|error| error.to_string()).and_then(read) {
            Ok(page) => pages.push(Document {
                text: keep_start(&format!("`{name}`"), &page.text, MAX_PART_CHARS, notes),
                name,
                ..page
            }),
            Err(why) => notes.push(format!("The link `{name}` was left out: {why}.")),
        }
    }
    pages
}

/// Joins a submission's parts into one text of about `budget` characters at most. Returns it with
/// notes on what was cut.
pub(super) fn compose(
    submission: &Submission,
    pages: &[Document],
    budget: usize,
) -> (String, Vec<String>) {
    type Cut = fn(&str, &str, usize, &mut Vec<String>) -> String;
    let said = [(INPUT_LABEL, &submission.input)].into_iter();
    let said =
        said.chain(submission.sections.iter().map(|section| (&*section.label, &section.text)));
    let attached = submission
        .files
        .iter()
        .chain(pages)
        .map(|document| (&*document.name, &document.text, keep_start as Cut));
    let parts: Vec<_> =
        said.map(|(label, text)| (label, text, keep_end as Cut)).chain(attached).collect();

    let share = fair_share(parts.iter().map(|(_, text, _)| text.chars().count()).collect(), budget);
    let (mut content, mut notes) = (String::new(), Vec::new());
    for (label, text, cut) in parts {
        let text = cut(&format!("`{label}`, to fit the model"), text, share, &mut notes);
        content += &section(label, &text);
    }
    (content, notes)
}

pub(super) fn section(label: &str, text: &str) -> String {
    format!("=== {label} ===\n{text}\n\n")
}

/// Returns the longest that any part may be, where short parts leave their share to the long ones.
fn fair_share(mut lengths: Vec<usize>, mut budget: usize) -> usize {
    lengths.sort_unstable();
    for (left, length) in (1..=lengths.len()).rev().zip(lengths) {
        if length > budget / left {
            return budget / left;
        }
        budget -= length;
    }
    usize::MAX
}
