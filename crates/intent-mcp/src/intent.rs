//! The results that the backends return, and their text forms.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The audience of an intent that is incognito or archived.
pub(crate) const ONLY_YOU: &str = "only you";

/// `seeks` if they need something, `offers` if they have something to give, `both` if they want a peer who wants the same.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::AsRefStr,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Stance {
    Seeks,
    Offers,
    Both,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Intent {
    pub(crate) id: String,
    pub(crate) payload: String,
    /// As it was given, or as the payload's words show it.
    pub(crate) stance: Option<Stance>,
    #[serde(skip)]
    pub(crate) is_stance_given: bool,
    /// Used for matching, and shown to nobody else.
    pub(crate) counterpart: Option<String>,
    /// Of a long one.
    pub(crate) summary: Option<String>,
    /// From 0 to 1, where it is known. A model's own word, and not calibrated.
    pub(crate) confidence: Option<f64>,
    pub(crate) is_incognito: bool,
    pub(crate) is_archived: bool,
    /// Tell the person this.
    pub(crate) visible_to: String,
    pub(crate) created_at: Option<String>,
}

/// Stored for a day: optional fields may be added, and none renamed.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Extraction {
    pub(crate) success: bool,
    pub(crate) status: Status,
    pub(crate) message: String,
    /// While it is `running`: pass it to `get_extraction`.
    pub(crate) job_id: Option<String>,
    pub(crate) intents: Vec<Intent>,
    /// Intents that the person had already, and that were not saved again.
    pub(crate) duplicates: Vec<Intent>,
    pub(crate) files_processed: usize,
    pub(crate) links_processed: usize,
    pub(crate) intents_generated: usize,
    /// What was cut, left out or could not be read.
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Done,
    Preview,
    Running,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    pub(crate) intents: Vec<Intent>,
    pub(crate) next_page: Option<u16>,
    pub(crate) notes: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "it is the name in the result")]
pub(crate) struct Matches {
    /// One for each person, best first.
    pub(crate) matches: Vec<Match>,
    pub(crate) next_page: Option<u16>,
    pub(crate) notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Match {
    pub(crate) name: Option<String>,
    pub(crate) subject: String,
    /// From 0 to 100, and 5 at most if both seek or both offer. On Index Network it is a sum, and can be more.
    pub(crate) score: f64,
    /// A model's judgement, where there was one.
    pub(crate) fit: Option<Fit>,
    pub(crate) reason: String,
    /// Their intent, or on Index Network their introduction.
    pub(crate) about: Option<String>,
    /// Which of the caller's intents they fit.
    pub(crate) intent_ids: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fit {
    Possible,
    Strong,
}

impl Extraction {
    pub(crate) fn new(
        status: Status,
        intents: Vec<Intent>,
        duplicates: Vec<Intent>,
        notes: Vec<String>,
    ) -> Self {
        let counted =
            format!("{} intent{}", intents.len(), if intents.len() == 1 { "" } else { "s" });
        let message = match status {
            Status::Running => "It is still being worked on. Do not send it again; call get_extraction with the `jobId`.".into(),
            _ if intents.is_empty() && duplicates.is_empty() && !notes.is_empty() => "No intents detected, but see the notes.".into(),
            _ if intents.is_empty() && duplicates.is_empty() => "No intents detected, so nothing was saved.".into(),
            _ if intents.is_empty() => "No new intents: the person has said this before.".into(),
            Status::Preview => format!("Found {counted}, and saved nothing. To save exactly these, send them as `intents`; another reading may find others."),
            Status::Done => format!("Saved {counted}."),
        };
        let intents_generated = intents.len();
        Self {
            success: true,
            status,
            message,
            job_id: None,
            intents,
            duplicates,
            files_processed: 0,
            links_processed: 0,
            intents_generated,
            notes,
        }
    }
}

impl fmt::Display for Extraction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}", self.message)?;
        if let Some(id) = &self.job_id {
            return write!(formatter, "jobId: {id}");
        }
        write_numbered(formatter, &self.intents)?;
        if !self.duplicates.is_empty() {
            writeln!(formatter, "Already saved:")?;
            write_numbered(formatter, &self.duplicates)?;
        }
        write!(
            formatter,
            "Files processed: {}. Links processed: {}.",
            self.files_processed, self.links_processed
        )?;
        self.notes.iter().try_for_each(|note| write!(formatter, "\n{note}"))
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write_numbered(formatter, &self.intents)?;
        match self.next_page {
            Some(page) => write!(formatter, "There are more on page {page}."),
            None if self.intents.is_empty() => write!(formatter, "There are no intents here."),
            None => write!(formatter, "That is all."),
        }?;
        self.notes.iter().try_for_each(|note| write!(formatter, "\n{note}"))
    }
}

fn write_numbered(formatter: &mut fmt::Formatter, intents: &[Intent]) -> fmt::Result {
    for (number, intent) in (1..).zip(intents) {
        let Intent { id, payload, visible_to, .. } = intent;
        // Indented, so that no line of an intent can pass for another entry.
        writeln!(formatter, "{number}. {}", payload.replace('\n', "\n   "))?;
        let facts = [
            Some(format!("id {id}")),
            Some(format!("visible to {visible_to}")),
            intent.stance.map(|stance| format!("stance {}", stance.as_ref())),
            intent.is_incognito.then(|| "incognito".into()),
            intent.is_archived.then(|| "archived".into()),
            intent.confidence.map(|confidence| format!("confidence {confidence}")),
            intent.created_at.as_ref().map(|time| format!("created {time}")),
            intent
                .summary
                .as_ref()
                .map(|summary| format!("in short: {}", summary.replace('\n', " "))),
        ];
        writeln!(formatter, "   ({})", facts.into_iter().flatten().collect::<Vec<_>>().join("; "))?;
    }
    Ok(())
}
