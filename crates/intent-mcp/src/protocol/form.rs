//! The form that `POST /discover/new` takes.

use std::fmt::Write;

use linkify::{LinkFinder, LinkKind};
use reqwest::multipart::{Form, Part};
use url::Url;

use crate::submission::{SHORT_INPUT, Submission};

/// The most that Index Network reads.
pub(super) const MAX_TEXT_CHARS: usize = 5000;
const PREFIX: &str = "User instruction:";

/// Builds the form, and returns it with the length of its text in bytes.
pub(super) fn form(submission: &mut Submission) -> (Form, usize) {
    let payload = payload(submission);
    let attached: usize = submission.files.iter().map(|file| file.text.chars().count()).sum();
    if (attached > 0 || !submission.links.is_empty())
        && attached + payload.chars().count() > MAX_TEXT_CHARS
    {
        submission.notes.push(format!("Index Network reads only {MAX_TEXT_CHARS} characters of text, files and pages together, so it did not read all of these."));
    }
    let length = payload.len();
    let files = submission.files.iter().filter_map(|file| {
        // It answers 500 unless the extension and the type agree.
        let stem = file.name.strip_suffix(&format!(".{}", file.extension)).unwrap_or(&file.name);
        let name = format!("{}.{}", stem.replace(['/', '\\', '"'], "_"), file.extension);
        Part::text(file.text.clone()).file_name(name).mime_str(file.media_type()).ok()
    });
    (
        files.fold(Form::new().text("payload", payload), |form, file| form.part("files", file)),
        length,
    )
}

fn payload(submission: &Submission) -> String {
    if submission.is_verbatim {
        return submission.input.clone();
    }
    // The server adds this itself.
    let input = submission.input.trim_start_matches(PREFIX).trim_start();
    let mut payload = break_other_links(input, submission.links.clone());
    for section in &submission.sections {
        let _ = write!(
            payload,
            "\n\n=== {} ===\n{}",
            section.label,
            break_other_links(&section.text, Vec::new())
        );
    }
    // The server saves a shorter text word for word. It measures before it trims, so padding helps.
    format!("{payload:SHORT_INPUT$}")
}

/// Keeps one copy of each `wanted` URL in `text`, and puts a space into every other URL. The server
/// fetches every URL that it sees, as often as it sees it.
fn break_other_links(text: &str, mut wanted: Vec<Url>) -> String {
    let mut finder = LinkFinder::new();
    let keep_or_break = |span: linkify::Span| {
        let url = Url::parse(span.as_str()).ok().filter(|_| span.kind().is_some());
        match wanted.iter().position(|link| Some(link) == url.as_ref()) {
            // It would take a bracket or a full stop for part of the address.
            Some(place) => format!("{} ", wanted.swap_remove(place)),
            None => span.as_str().replace("://", ": //"),
        }
    };
    finder.kinds(&[LinkKind::Url]).spans(text).map(keep_or_break).collect()
}
