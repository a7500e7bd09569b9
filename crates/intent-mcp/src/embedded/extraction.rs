//! The job that turns a submission into stored intents.

use std::sync::Arc;

use llm::{Model, ModelError};
use serde::{Deserialize, Serialize};
use store::{
    Transaction,
    jobs::{Failure, Job, Outcome},
};

use super::{
    backend::Core,
    content, prompts,
    table::{self, Author, COLUMNS, Draft, Stored},
    words,
};
use crate::{
    error::{Result, refuse},
    extractions::Extractions,
    intent::{Extraction, Intent, Status},
    submission::Submission,
};

/// In characters, each tried while the model finds the last too long. The first suits 8,192 tokens.
const BUDGETS: [usize; 3] = [16_000, 6000, 2000];
/// How many earlier intents the model compares a new one with.
const MAX_COMPARED: usize = 2;

pub(super) struct ExtractJob(pub(super) Arc<Core>);

/// Stored while it waits: optional fields may be added, and none renamed.
#[derive(Serialize, Deserialize)]
pub(super) struct ExtractionRequest {
    pub(super) owner: Author,
    pub(super) submission: Submission,
}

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
        let work = self.0.extractions.work(id).await?.unwrap_or_default();
        let mut request: ExtractionRequest =
            serde_json::from_str(&work).map_err(|_| permanent("The request is gone."))?;
        let model = self.0.model.as_ref().ok_or_else(|| permanent("No model is set."))?;

        let submission = &mut request.submission;
        let pages = content::fetch_pages(&submission.links, &mut submission.notes).await;
        let mut inferred = Err(ModelError::TooLong);
        for budget in BUDGETS {
            let (content, cuts) = content::compose(submission, &pages, budget);
            inferred = prompts::extract(model, &content).await;
            if !matches!(inferred, Err(ModelError::TooLong)) {
                submission.notes.extend(cuts);
                break;
            }
        }
        let inferred = inferred.map_err(|error| super::backend::job_failure(&error))?;

        let existing = self.0.database.read(request.owner.select_active(COLUMNS)).await?;
        let existing = existing.iter().map(table::read).collect::<store::Result<Vec<_>>>()?;
        let (mut drafts, mut duplicates) = (Vec::new(), Vec::new());
        for draft in inferred {
            match same_goal(model, &draft.payload, &existing).await {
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
            Outcome::Done(found) => Ok(found.save(&self.0, transaction).await?),
        };
        transaction.run(Extractions::finish_statement(id, &outcome)).await.map(drop)
    }
}

impl Extracted {
    pub(super) fn verbatim(request: ExtractionRequest) -> Self {
        let drafts = vec![Draft { payload: request.submission.input.clone(), confidence: 1.0 }];
        Self { request, drafts, duplicates: Vec::new(), pages: 0 }
    }

    pub(super) async fn save(
        &self,
        core: &Core,
        transaction: &mut Transaction,
    ) -> store::Result<Extraction> {
        let ExtractionRequest {
            owner,
            submission: Submission { incognito, preview, files, notes, .. },
        } = &self.request;
        let (mut intents, mut duplicates, mut notes) =
            (Vec::<Intent>::new(), self.duplicates.clone(), notes.clone());
        for draft in &self.drafts {
            if intents
                .iter()
                .any(|earlier| words::digest(&earlier.payload) == words::digest(&draft.payload))
            {
                continue;
            }
            let stored = if *preview {
                owner
                    .preview(
                        transaction,
                        format!("preview-{}", intents.len() + 1),
                        draft,
                        *incognito,
                    )
                    .await?
            } else {
                owner.store(transaction, draft, *incognito, core.can_enrich(&draft.payload)).await?
            };
            match stored {
                Stored::New(intent) => intents.push(intent),
                Stored::Duplicate(intent) => duplicates.push(intent),
                Stored::Refused(why) => notes.push(why),
            }
        }
        duplicates.sort_by(|a, b| a.id.cmp(&b.id));
        duplicates.dedup_by(|a, b| a.id == b.id);
        if duplicates.iter().any(|intent| intent.is_incognito != *incognito) {
            notes.push("An intent that was saved before keeps its own visibility. update_intent changes that.".into());
        }
        let extraction = Extraction::new(
            if *preview { Status::Preview } else { Status::Done },
            intents,
            duplicates,
            notes,
        );
        Ok(Extraction { files_processed: files.len(), links_processed: self.pages, ..extraction })
    }
}

/// Only intents with many of the same words are put to the model, and doubt keeps the new one.
async fn same_goal<'a>(model: &Model, payload: &str, existing: &'a [Intent]) -> Option<&'a Intent> {
    let (own, digest) = (words::stems(payload), words::digest(payload));
    let per_cent_shared = |other: &Intent| {
        let theirs = words::stems(&other.payload);
        100 * own.intersection(&theirs).count() / own.union(&theirs).count().max(1)
    };
    let mut near: Vec<_> = existing
        .iter()
        .map(|other| (per_cent_shared(other), other))
        .filter(|(shared, _)| *shared >= 30)
        .collect();
    near.sort_by_key(|(shared, _)| std::cmp::Reverse(*shared));
    for (_, other) in near.into_iter().take(MAX_COMPARED) {
        if words::digest(&other.payload) == digest
            || prompts::is_same_goal(model, &other.payload, payload).await == Ok(true)
        {
            return Some(other);
        }
    }
    None
}
