//! Gathering a submission's text, files and pages into texts that fit the model.

use std::time::Duration;

use fetch::Fetcher;
use futures::future::join_all;
use unicode_segmentation::UnicodeSegmentation;
use url::Url;

use crate::{
    files::{self, Document},
    submission::{Section, Submission, keep_end, keep_start},
};

pub(super) const INPUT_LABEL: &str = "What the person says";
/// The most that is read of all of a submission's text, files and pages together.
pub(super) const MAX_TEXT_CHARS: usize = 60_000;
/// For a model with a small context, about the most parts that a text is read in.
const MAX_PARTS: usize = 8;

const FETCHER: Fetcher = Fetcher {
    accept: "text/html, text/markdown, text/plain, text/*, application/json, application/xml, application/pdf",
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
        match read_page(link, fetched).await {
            Ok(page) => pages.push(Document { name, ..page }),
            Err(why) => notes.push(format!("The link `{name}` was left out: {why}.")),
        }
    }
    pages
}

async fn read_page(
    link: &Url,
    fetched: Result<fetch::Document, fetch::FetchError>,
) -> anyhow::Result<Document> {
    let (page, path) = (fetched?, link.path().to_owned());
    let read =
        files::off_thread(move || Document::read(&path, page.content_type.as_deref(), &page.body));
    read.await?.map_err(|why| anyhow::anyhow!("it {why}"))
}

/// Lays a submission out in parts of about `budget` characters at most, each of which starts with
/// what the person says. Returns them with notes on what was cut.
pub(super) fn compose(
    submission: &Submission,
    pages: &[Document],
    budget: usize,
) -> (Vec<String>, Vec<String>) {
    let documents = || submission.files.iter().chain(pages);
    let texts = [&submission.input].into_iter();
    let texts = texts.chain(submission.sections.iter().map(|section| &section.text));
    let lengths = texts.chain(documents().map(|document| &document.text)).map(|text| length(text));
    let share = fair_share(lengths.collect(), MAX_TEXT_CHARS.min(budget * MAX_PARTS));

    let mut notes = Vec::new();
    let input = keep_end(&format!("`{INPUT_LABEL}`"), &submission.input, share, &mut notes);
    let mut background = Vec::new();
    for Section { label, text } in &submission.sections {
        background.push((label, keep_end(&format!("`{label}`"), text, share, &mut notes)));
    }
    for Document { name, text, .. } in documents() {
        background.push((name, keep_start(&format!("`{name}`"), text, share, &mut notes)));
    }

    let lead_chars = budget / 4;
    let lead = section(INPUT_LABEL, &keep_end("", &input, lead_chars, &mut Vec::new()));
    let mut parts: Vec<_> =
        split(&input, budget).iter().map(|piece| section(INPUT_LABEL, piece)).collect();
    for (label, text) in background {
        for piece in split(&text, budget - lead_chars).iter().map(|piece| section(label, piece)) {
            match parts.last_mut() {
                Some(last) if length(last) + length(&piece) <= budget => last.push_str(&piece),
                _ => parts.push(format!("{lead}{piece}")),
            }
        }
    }
    (parts, notes)
}

/// Splits `text` into pieces of at most `limit` characters, between sentences where it can.
fn split(text: &str, limit: usize) -> Vec<String> {
    let (mut pieces, mut room) = (Vec::<String>::new(), 0);
    for sentence in text.split_sentence_bounds() {
        for run in sentence.chars().collect::<Vec<_>>().chunks(limit) {
            match pieces.last_mut() {
                Some(last) if run.len() <= room => last.extend(run),
                _ => {
                    pieces.push(run.iter().collect());
                    room = limit;
                }
            }
            room -= run.len();
        }
    }
    pieces
}

fn length(text: &str) -> usize {
    text.chars().count()
}

pub(super) fn section(label: &str, text: &str) -> String {
    format!("=== {label} ===\n{text}\n\n")
}

/// Returns the longest that any text may be, where short ones leave their share to the long ones.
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
