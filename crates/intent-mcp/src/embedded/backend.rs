//! The backend that extracts, stores and matches intents itself.

use std::{sync::Arc, time::Duration};

use super::enrichment::EnrichJob;
use super::extraction::{ExtractJob, Extracted, ExtractionRequest};
use super::matching::Matcher;
use super::table::{self, Author, in_list};
use anyhow::Context;
use async_trait::async_trait;
use llm::{Embedder, Model, ModelError};
use service::Settings;
use store::{
    Database, Row,
    jobs::{self, Failure, Job, Policy, Worker},
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    backend::{Backend, Change, Filter, Page, RequestContext},
    error::{Result, refuse},
    extractions::{Extractions, Work},
    intent::{Extraction, Intent, Listing, Matches},
    privacy::Pseudonyms,
    submission::Submission,
};

/// How long a result waits for its summaries and embeddings.
const ENRICHMENT_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Embedded {
    core: Arc<Core>,
    extractor: Worker<ExtractJob>,
    enricher: Worker<EnrichJob>,
    matcher: Matcher,
}

/// What the jobs share with the calls.
pub(super) struct Core {
    pub(super) database: Database,
    pub(super) extractions: Extractions,
    pub(super) model: Option<Model>,
    pub(super) embedder: Option<Embedder>,
}

impl Embedded {
    pub(crate) async fn new(
        database: Database,
        settings: &Settings,
        extractions: Extractions,
    ) -> anyhow::Result<Self> {
        let (model, embedder) = (
            Model::from_settings(settings, "INTENT_LLM_MODEL")?,
            Embedder::from_settings(settings)?,
        );
        let core = Arc::new(Core { database: database.clone(), extractions, model, embedder });
        // Someone is waiting, so a model that fails is reported after seconds.
        let few_attempts = Policy { max_attempts: 3, concurrency: 8, ..Policy::default() };
        Ok(Self {
            extractor: Worker::new(database.clone(), ExtractJob(Arc::clone(&core)), few_attempts),
            enricher: Worker::new(database, EnrichJob(Arc::clone(&core)), Policy::default()),
            matcher: Matcher::new(Arc::clone(&core), Pseudonyms::load(&core.database).await?),
            core,
        })
    }

    /// Reads them again, after a brief wait for their summaries and embeddings. They are stored by
    /// now, so nothing here may fail the call.
    async fn refresh(&self, owner: &Author, intents: &mut [Intent]) {
        let until = Instant::now() + ENRICHMENT_WAIT;
        let stored = loop {
            let select = owner
                .select(table::COLUMNS)
                .push("AND id")
                .append(in_list(intents.iter().map(|intent| &intent.id)));
            let stored = self.core.database.read(select).await.unwrap_or_default();
            if Instant::now() > until
                || stored.iter().all(|row| row.try_get::<i64, _>("fresh").ok() != Some(1))
            {
                break stored;
            }
            self.enricher.wake();
            tokio::time::sleep(Duration::from_millis(20)).await;
        };
        for current in stored.iter().flat_map(table::read) {
            intents
                .iter_mut()
                .filter(|intent| intent.id == current.id)
                .for_each(|intent| intent.clone_from(&current));
        }
    }

    /// As [`Self::refresh`], with a note if that left a matchable intent without its embedding.
    async fn complete(&self, owner: &Author, extraction: &mut Extraction) {
        self.refresh(owner, &mut extraction.intents).await;
        let Some(embedder) = &self.core.embedder else { return };
        let lacking = owner
            .select("id")
            .push("AND incognito = 0 AND coalesce(embedding_model, '') <> ? AND id")
            .bind(embedder.name())
            .append(in_list(extraction.intents.iter().map(|intent| &intent.id)));
        if self.core.database.read(lacking).await.is_ok_and(|rows| !rows.is_empty()) {
            extraction.notes.push(
                "The embedding server has not answered, so matching falls back to words until it does."
                    .into(),
            );
        }
    }

    async fn change(
        &self,
        context: RequestContext<'_>,
        id: &str,
        change: Change,
        archived: Option<bool>,
    ) -> Result<Intent> {
        let (owner, enrich) = (
            Author::of(context.caller),
            change.payload.as_ref().is_some_and(|text| self.core.can_enrich(text)),
        );
        let mut intent = owner.change(&self.core.database, id, change, archived, enrich).await?;
        self.refresh(&owner, std::slice::from_mut(&mut intent)).await;
        Ok(intent)
    }
}

#[async_trait]
impl Backend for Embedded {
    fn describe(&self) -> String {
        let extraction = self
            .core
            .model
            .as_ref()
            .map_or("short texts only, until a model is set".into(), |model| {
                format!("extraction by {}", model.name())
            });
        format!(
            "{extraction}; matching by {}",
            self.core.embedder.as_ref().map_or("words", Embedder::name)
        )
    }

    async fn check(&self) -> anyhow::Result<String> {
        if let Some(model) = &self.core.model {
            super::prompts::is_same_goal(
                model,
                "Seeking a chess partner",
                "Offering piano lessons",
            )
            .await
            .context(model.name().to_owned())?;
        }
        if let Some(embedder) = &self.core.embedder {
            embedder.embed("Seeking a chess partner").await.context("`LLM_EMBEDDING_MODEL`")?;
        }
        Ok(self.describe())
    }

    async fn run_background_work(&self, stop: &CancellationToken) {
        tokio::join!(
            self.extractor.run(stop),
            self.enricher.run(stop),
            stop.run_until_cancelled(self.core.backfill_embeddings()),
            stop.run_until_cancelled(self.matcher.follow_deletions())
        );
    }

    async fn extract(
        &self,
        context: RequestContext<'_>,
        submission: Submission,
    ) -> Result<Extraction> {
        let (core, until) = (&self.core, self.core.extractions.deadline());
        let can_be_read = submission.is_verbatim || core.model.is_some();
        let submission = if can_be_read {
            submission
        } else if let Some(preview) = submission.into_preview_without_model() {
            preview
        } else {
            return refuse(
                "Long text, files and links need a model, and none is set, so nothing was saved. Send each intent by itself, \
                 as `fullInputText` with `verbatim`. The operator can set `LLM_MODEL`.",
            );
        };
        let request = ExtractionRequest { owner: Author::of(context.caller), submission };
        let mut extraction = if request.submission.is_verbatim {
            let mut transaction = core.database.begin().await?;
            let saved = Extracted::verbatim(request).save(core, &mut transaction).await?;
            transaction.commit().await?;
            saved
        } else {
            let (id, mut transaction) = core
                .extractions
                .begin(context.caller, Work::Durable(wire::raw(&request).to_string()))
                .await?;
            jobs::enqueue(&mut transaction, ExtractJob::KIND, &id).await?;
            transaction.commit().await?;
            self.extractor.wake();
            core.extractions.wait_and_delete(context.caller, &id, until).await?
        };
        if !can_be_read {
            // Other previews advise saving what they show, which here may be only "yes please".
            extraction.message =
                "Nothing was saved, because this text may not make sense alone. See the notes."
                    .into();
        }
        self.complete(&Author::of(context.caller), &mut extraction).await;
        Ok(extraction)
    }

    async fn extraction(&self, context: RequestContext<'_>, id: &str) -> Result<Extraction> {
        let mut extraction = self
            .core
            .extractions
            .wait(context.caller, id, self.core.extractions.deadline())
            .await?;
        self.complete(&Author::of(context.caller), &mut extraction).await;
        Ok(extraction)
    }

    async fn matches(&self, context: RequestContext<'_>, filter: Filter) -> Result<Matches> {
        self.matcher.find(&Author::of(context.caller), filter).await
    }

    async fn list(
        &self,
        context: RequestContext<'_>,
        archived: bool,
        page: Page,
    ) -> Result<Listing> {
        let mut intents =
            Author::of(context.caller).page(&self.core.database, archived, page).await?;
        let next_page = (intents.len() > page.size().into()).then(|| page.number() + 1);
        intents.truncate(page.size().into());
        Ok(Listing { intents, next_page, notes: Vec::new() })
    }

    async fn update(
        &self,
        context: RequestContext<'_>,
        id: &str,
        change: Change,
    ) -> Result<Intent> {
        self.change(context, id, change, None).await
    }

    async fn set_archived(
        &self,
        context: RequestContext<'_>,
        id: &str,
        archived: bool,
    ) -> Result<Intent> {
        self.change(context, id, Change { payload: None, incognito: None }, Some(archived)).await
    }
}

pub(super) fn job_failure(error: &ModelError) -> Failure {
    match (error.retry_after(), error) {
        // The same question gets the same answer, and each try may take minutes.
        (None, _) | (_, ModelError::BadAnswer(_) | ModelError::CutOff | ModelError::TimedOut) => {
            Failure::Permanent { reason: error.to_string() }
        }
        (Some(not_before), _) => Failure::Transient { reason: error.to_string(), not_before },
    }
}
