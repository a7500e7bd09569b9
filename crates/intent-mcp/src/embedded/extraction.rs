//! The job that turns a submission into stored intents.

use std::sync::Arc;

use llm::{Model, ModelError};
use serde::{Deserialize, Serialize};
use store::{
    Database, Transaction,
    jobs::{Failure, Job, Outcome},
};

use super::{
    author::Author,
    content,
    models::{Models, job_failure},
    prompts,
    side::Side,
    table::{self, Draft, Stored},
    words,
};
use crate::{
    error::{Result, refuse},
    extractions::Extractions,
    files::Document,
    intent::{Extraction, Intent, Status},
    submission::{MAX_INTENTS, StatedIntent, Submission},
};

/// The prompt's sizes in characters, each tried if the model finds the one before too long. The
/// first suits 8,192 tokens.
const BUDGETS: [usize; 3] = [16_000, 6000, 2000];
/// How many earlier intents the model compares a new one with.
const MAX_COMPARED: usize = 2;
/// The share of their words that two intents must have in common for the model to compare them.
const MIN_SHARED_PERCENT: usize = 30;

pub(super) struct ExtractJob {
    pub(super) database: Database,
    pub(super) extractions: Extractions,
    pub(super) models: Arc<Models>,
}

/// A submission and its author. It is stored as JSON while it waits: optional fields may be added,
/// and none renamed.
#[derive(Serialize, Deserialize)]
pub(super) struct ExtractionRequest {
    #[serde(rename = "owner")]
    pub(super) author: Author,
    pub(super) submission: Submission,
}

/// The intents that were found in a submission, before they are saved.
pub(super) struct Extracted {
    request: ExtractionRequest,
    drafts: Vec<Draft>,
    duplicates: Vec<Intent>,
    pages: usize,
}

impl Job for ExtractJob {
    const KIND: &str = "extract";
    type Output = Extracted;

    async fn run(&self, id: &str) -> Result<Extracted, Failure> {
        let permanent = |reason: &str| Failure::Permanent { reason: reason.into() };
        let work = self.extractions.work(id).await?;
        let work = work.ok_or_else(|| permanent("The request is gone."))?;
        let mut request: ExtractionRequest =
            serde_json::from_str(&work).map_err(|_| permanent("The stored request is damaged."))?;
        let model = self.models.chat.as_ref().ok_or_else(|| permanent("No model is set."))?;

        let submission = &mut request.submission;
        let pages = content::fetch_pages(&submission.links, &mut submission.notes).await;
        let inferred =
            read(model, submission, &pages).await.map_err(|error| job_failure(&error))?;

        let existing = table::list_active(&self.database, &request.author).await?;
        let (mut drafts, mut duplicates) = (Vec::new(), Vec::new());
        for draft in inferred {
            match same_goal(model, &draft.payload, &existing, |intent| &intent.payload).await {
                Some(earlier) => duplicates.push(earlier.clone()),
                None => drafts.push(draft),
            }
        }
        Ok(Extracted { request, drafts, duplicates, pages: pages.len() })
    }

    async fn record(
        &self,
        transaction: &mut Transaction,
        id: &str,
        outcome: &Outcome<Extracted>,
    ) -> store::Result<()> {
        let outcome = match outcome {
            Outcome::WillRetry(_) => return Ok(()),
            Outcome::Failed(why) => {
                refuse(format!("The text could not be analysed, so nothing was saved. {why}"))
            }
            Outcome::Done(found) => Ok(found.save(&self.models, transaction).await?),
        };
        transaction.run(Extractions::finish_statement(id, &outcome)).await.map(drop)
    }
}

impl Extracted {
    /// Takes the caller's own intents, or else the input as the one intent.
    pub(super) fn as_given(mut request: ExtractionRequest) -> Self {
        let Submission { input, stated, .. } = &mut request.submission;
        if stated.is_empty() {
            stated.push(StatedIntent { payload: input.clone(), stance: None, counterpart: None });
        }
        let draft = |StatedIntent { payload, stance, counterpart }| Draft {
            payload,
            stance,
            counterpart,
            confidence: 1.0,
        };
        let drafts = stated.drain(..).map(draft).collect();
        Self { request, drafts, duplicates: Vec::new(), pages: 0 }
    }

    /// Stores the drafts, or only previews them, and returns the result for the caller.
    pub(super) async fn save(
        &self,
        models: &Models,
        transaction: &mut Transaction,
    ) -> store::Result<Extraction> {
        let ExtractionRequest { author, submission } = &self.request;
        let incognito = submission.incognito;
        let mut intents = Vec::<Intent>::new();
        let mut duplicates = self.duplicates.clone();
        let mut notes = submission.notes.clone();
        for draft in &self.drafts {
            let digest = words::digest(&draft.payload);
            if intents.iter().any(|earlier| words::digest(&earlier.payload) == digest) {
                continue;
            }
            let stored = if submission.preview {
                let id = format!("preview-{}", intents.len() + 1);
                table::preview(transaction, author, id, draft, incognito).await?
            } else {
                table::insert(transaction, author, draft, incognito, models.can_enrich()).await?
            };
            if Side::of(None, &draft.payload) == Side::Declines {
                notes.push("An intent that says only what the person does not want matches nobody. If it is meant to, reword it.".into());
            }
            match stored {
                Stored::New(intent) => intents.push(intent),
                Stored::Duplicate(intent) => duplicates.push(intent),
                Stored::Refused(why) => notes.push(why),
            }
        }
        duplicates.sort_by(|a, b| a.id.cmp(&b.id));
        duplicates.dedup_by(|a, b| a.id == b.id);
        if duplicates.iter().any(|intent| intent.is_incognito != incognito) {
            notes.push("An intent that was saved before keeps its own visibility. update_intent changes that.".into());
        }
        let status = if submission.preview { Status::Preview } else { Status::Done };
        Ok(Extraction {
            files_processed: submission.files.len(),
            links_processed: self.pages,
            ..Extraction::new(status, intents, duplicates, notes)
        })
    }
}

/// Has the model read a submission, in smaller parts whenever it finds one too long.
async fn read(
    model: &Model,
    submission: &mut Submission,
    pages: &[Document],
) -> Result<Vec<Draft>, ModelError> {
    for budget in BUDGETS {
        let (parts, cuts) = content::compose(submission, pages, budget);
        let mut drafts = match read_parts(model, &parts).await {
            Err(ModelError::TooLong) => continue,
            outcome => outcome?,
        };
        submission.notes.extend(cuts);
        if drafts.len() > MAX_INTENTS {
            submission.notes.push(format!(
                "Only the first {MAX_INTENTS} of {} intents were taken.",
                drafts.len()
            ));
            drafts.truncate(MAX_INTENTS);
        }
        return Ok(drafts);
    }
    Err(ModelError::TooLong)
}

async fn read_parts(model: &Model, parts: &[String]) -> Result<Vec<Draft>, ModelError> {
    let mut drafts = Vec::<Draft>::new();
    for part in parts {
        let mut new = Vec::new();
        for draft in prompts::extract(model, part).await? {
            if same_goal(model, &draft.payload, &drafts, |earlier| &earlier.payload).await.is_none()
            {
                new.push(draft);
            }
        }
        drafts.append(&mut new);
    }
    Ok(drafts)
}

/// Finds the one among `existing` whose text `payload` rewords. The model is asked only about those
/// with many of the same words. If it fails, `payload` counts as new.
async fn same_goal<'a, T>(
    model: &Model,
    payload: &str,
    existing: &'a [T],
    text: fn(&T) -> &String,
) -> Option<&'a T> {
    let (own, digest) = (words::stems(payload), words::digest(payload));
    let per_cent_shared = |other: &T| {
        let theirs = words::stems(text(other));
        100 * own.intersection(&theirs).count() / own.union(&theirs).count().max(1)
    };
    let mut near: Vec<_> = existing
        .iter()
        .map(|other| (per_cent_shared(other), other))
        .filter(|(shared, _)| *shared >= MIN_SHARED_PERCENT)
        .collect();
    near.sort_by_key(|(shared, _)| std::cmp::Reverse(*shared));
    for (_, other) in near.into_iter().take(MAX_COMPARED) {
        if words::digest(text(other)) == digest
            || prompts::is_same_goal(model, text(other), payload).await == Ok(true)
        {
            return Some(other);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use store::Owner;

    use super::ExtractionRequest;

    #[test]
    fn a_waiting_request_keeps_its_stored_form() {
        let stored = json!({
            "owner": { "realm": "local", "subject": "ann", "org": "", "name": null },
            "submission": {
                "input": "Hi", "is_verbatim": false, "incognito": false, "preview": false,
                "sections": [{ "label": "Conversation", "text": "a" }],
                "files": [{ "name": "b.md", "extension": "md", "text": "b" }],
                "links": [], "notes": [],
            },
        });
        let request: ExtractionRequest = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(request.author.owner(), Owner::new("local", "ann"));
        assert_eq!(request.author.organization().name.get(), None);
        assert_eq!(json!(request), stored);
    }
}
