//! Checking the arguments of `extract_intent`, and cutting them to size for either backend.

use linkify::{LinkFinder, LinkKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    error::{Result, refuse},
    files::{Document, Upload},
};

/// An input of fewer characters than this, with nothing beside it, is saved word for word.
pub(crate) const SHORT_INPUT: usize = 100;
/// The most that is read of each section, file and page.
pub(crate) const MAX_PART_CHARS: usize = 5000;
/// The length of the longest intent.
pub(crate) const MAX_PAYLOAD_CHARS: usize = 2000;
pub(crate) const HISTORY_LABEL: &str = "Conversation";
const PASTED_LABEL: &str = "File Content";
const MAX_LINKS: usize = 5;
const MAX_UPLOAD_BYTES: usize = 2 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Arguments {
    /// What the person said. Links in it are read. Alone and under 100 characters, it is saved word for word.
    #[schemars(length(min = 1))]
    full_input_text: String,
    /// Text that they pasted or attached.
    raw_text: Option<String>,
    conversation_history: Option<String>,
    user_memory: Option<String>,
    /// Text, Markdown, CSV, JSON, XML or HTML; 2 MiB in all.
    #[serde(default)]
    #[schemars(length(max = 10))]
    files: Vec<Upload>,
    /// Keep the intents from everyone else, and so from matching.
    #[serde(default)]
    incognito: bool,
    /// Show what would be saved, and save nothing.
    #[serde(default)]
    preview: bool,
    /// Save `fullInputText` word for word as one intent, up to 2000 characters, and read nothing else.
    #[serde(default)]
    verbatim: bool,
}

/// Checked arguments. They are stored as JSON with a waiting extraction, so no field may be
/// renamed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Submission {
    pub(crate) input: String,
    /// Whether `input` is the intent itself, and there is nothing else to read.
    pub(crate) is_verbatim: bool,
    pub(crate) sections: Vec<Section>,
    pub(crate) files: Vec<Document>,
    pub(crate) links: Vec<Url>,
    pub(crate) incognito: bool,
    pub(crate) preview: bool,
    pub(crate) notes: Vec<String>,
}

/// Text that came with the input, such as the conversation.
#[derive(Serialize, Deserialize)]
pub(crate) struct Section {
    pub(crate) label: String,
    pub(crate) text: String,
}

impl Arguments {
    pub(crate) fn into_submission(self) -> Result<Submission> {
        let mut notes = Vec::new();
        let input =
            keep_end("`fullInputText`", self.full_input_text.trim(), MAX_PART_CHARS, &mut notes);
        if !input.contains(|c: char| c.is_alphanumeric() || c > '\u{2100}') {
            return refuse("`fullInputText` is blank. Give what the person said.");
        }
        let (incognito, preview) = (self.incognito, self.preview);
        if self.verbatim {
            if input.chars().count() > MAX_PAYLOAD_CHARS || !self.files.is_empty() {
                return refuse(format!(
                    "`verbatim` takes up to {MAX_PAYLOAD_CHARS} characters, and no `files`. Nothing was saved."
                ));
            }
            let (sections, files, links) = Default::default();
            return Ok(Submission {
                input,
                is_verbatim: true,
                sections,
                files,
                links,
                incognito,
                preview,
                notes,
            });
        }
        let mut sections = Vec::new();
        for (argument, label, text) in [
            ("`rawText`", PASTED_LABEL, self.raw_text),
            ("`conversationHistory`", HISTORY_LABEL, self.conversation_history),
            ("`userMemory`", "User Memory", self.user_memory),
        ] {
            // Models also repeat the input here.
            if let Some(text) =
                text.as_deref().map(str::trim).filter(|text| !text.is_empty() && *text != input)
            {
                sections.push(Section {
                    label: label.into(),
                    text: keep_end(argument, text, MAX_PART_CHARS, &mut notes),
                });
            }
        }

        let mut links = links_in(&input);
        if links.len() > MAX_LINKS {
            notes.push(format!("Only the first {MAX_LINKS} of {} links were used.", links.len()));
            links.truncate(MAX_LINKS);
        }
        // Beside any other text, the input may be a mere reply such as "yes please".
        let is_alone = sections.is_empty() && links.is_empty() && self.files.is_empty();
        let is_verbatim = is_alone && input.chars().count() < SHORT_INPUT;
        let files = read_files(&self.files, &mut notes)?;
        Ok(Submission { input, is_verbatim, sections, files, links, incognito, preview, notes })
    }
}

impl Submission {
    /// Turns the submission into a preview of the input alone, for when no model is set. Returns
    /// `None` if the intents are more likely in a long text, a file or a page.
    pub(crate) fn into_preview_without_model(mut self) -> Option<Self> {
        let length = self.input.chars().count();
        let has_background = self.sections.iter().any(|section| section.label != PASTED_LABEL);
        let besides: usize = self.sections.iter().map(|section| section.text.chars().count()).sum();
        let has_text =
            !self.sections.is_empty() && (has_background || length + besides < SHORT_INPUT);
        if !has_text
            || length > MAX_PAYLOAD_CHARS
            || !self.files.is_empty()
            || !self.links.is_empty()
        {
            return None;
        }
        self.notes.push(
            "No model is set to read the text around `fullInputText`, so this is only a preview of \
             `fullInputText` itself. Write what the person wants as a sentence that a stranger \
             would understand, and send that alone."
                .into(),
        );
        Some(Self { is_verbatim: true, preview: true, sections: Vec::new(), ..self })
    }
}

fn read_files(uploads: &[Upload], notes: &mut Vec<String>) -> Result<Vec<Document>> {
    let contents: Vec<_> = uploads.iter().map(Upload::bytes).collect();
    let total: usize = contents.iter().flatten().map(Vec::len).sum();
    if total > MAX_UPLOAD_BYTES {
        return refuse(format!(
            "The `files` hold {total} bytes, and the limit is 2 MiB in all. Nothing was saved. Send less."
        ));
    }
    let mut files = Vec::new();
    for (upload, bytes) in uploads.iter().zip(contents) {
        match bytes.and_then(|bytes| upload.read(&bytes)) {
            Ok(file) => files.push(Document {
                text: keep_start(&format!("`{}`", file.name), &file.text, MAX_PART_CHARS, notes),
                ..file
            }),
            Err(why) => notes
                .push(format!("The file `{}` was left out: it {why}.", upload.name.escape_debug())),
        }
    }
    Ok(files)
}

fn links_in(text: &str) -> Vec<Url> {
    let mut links = Vec::new();
    for link in LinkFinder::new().kinds(&[LinkKind::Url]).links(text) {
        let url =
            Url::parse(link.as_str()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        links.extend(url.filter(|url| !links.contains(url)));
    }
    links
}

/// Keeps the last `limit` characters, which are the newest part of a conversation. A cut is
/// reported in `notes`.
pub(crate) fn keep_end(name: &str, text: &str, limit: usize, notes: &mut Vec<String>) -> String {
    let length = text.chars().count();
    notes
        .extend((length > limit).then(|| {
            format!("Of {name}, only the last {limit} of {length} characters were read.")
        }));
    text.chars().skip(length.saturating_sub(limit)).collect()
}

/// Keeps the first `limit` characters. A cut is reported in `notes`.
pub(crate) fn keep_start(name: &str, text: &str, limit: usize, notes: &mut Vec<String>) -> String {
    let length = text.chars().count();
    notes.extend(
        (length > limit).then(|| {
            format!("Of {name}, only the first {limit} of {length} characters were read.")
        }),
    );
    text.chars().take(limit).collect()
}
