//! The job that gives a stored intent its summary and its embedding.

use std::{sync::Arc, time::Duration};

use store::{
    Database, FromRow, Organization, Rows, Sql, Transaction,
    jobs::{Failure, Job, Outcome},
};

use super::{
    enrichment_queue::{self, intent_id, job_key},
    models::{Models, job_failure},
    prompts,
    table::next_sequence,
    vector::Vector,
};

const BACKFILL_BATCH_SIZE: i64 = 500;
const BACKFILL_INTERVAL: Duration = Duration::from_mins(10);

pub(super) struct EnrichJob {
    pub(super) database: Database,
    pub(super) models: Arc<Models>,
}

/// What the models added to an intent.
#[derive(Default)]
pub(super) struct Enrichment {
    summary: Option<String>,
    embedding: Option<String>,
}

/// The intent that a job is about.
#[derive(FromRow)]
struct Target {
    id: String,
    #[sqlx(flatten)]
    organization: Organization,
    payload: String,
    summary: Option<String>,
}

impl Job for EnrichJob {
    const KIND: &str = enrichment_queue::KIND;
    type Output = Enrichment;

    /// Asks for the summary and the embedding, and keeps whichever it gets. A missing embedding is
    /// tried again, by this job or by [`backfill_embeddings`].
    async fn run(&self, key: &str) -> Result<Enrichment, Failure> {
        let Some(target) = self.database.read(select_target(key)).await?.optional::<Target>()?
        else {
            return Ok(Enrichment::default());
        };
        let summariser =
            self.models.summariser_for(&target.payload).filter(|_| target.summary.is_none());
        let summary = async { prompts::summarise(summariser?, &target.payload).await.ok() };
        let embedding = async { Some(self.models.embedder.as_ref()?.embed(&target.payload).await) };
        match tokio::join!(summary, embedding) {
            (None, Some(Err(error))) => Err(job_failure(&error)),
            (summary, embedding) => Ok(Enrichment {
                summary,
                embedding: embedding.and_then(Result::ok).map(|exact| Vector::encode(&exact)),
            }),
        }
    }

    async fn record(
        &self,
        transaction: &mut Transaction,
        key: &str,
        outcome: &Outcome<Enrichment>,
    ) -> store::Result<()> {
        let target = transaction.run(select_target(key)).await?.optional::<Target>()?;
        // The intent may have been deleted or reworded meanwhile.
        let Some(target) = target.filter(|target| job_key(&target.id, &target.payload) == key)
        else {
            return Ok(());
        };
        let mut changes = vec![("fresh", false.into())];
        if let Outcome::Done(Enrichment { summary, embedding }) = outcome {
            changes.extend(summary.iter().map(|summary| ("summary", summary.into())));
            if let (Some(embedding), Some(embedder)) = (embedding, &self.models.embedder) {
                let sequence = next_sequence(transaction, &target.organization).await?;
                changes.extend([
                    ("embedding", embedding.into()),
                    ("embedding_model", embedder.name().into()),
                    ("sequence", sequence.into()),
                ]);
            }
        }
        let update = Sql::update("intents", changes).push("WHERE id = ? AND payload = ?");
        transaction.run(update.bind(&target.id).bind(&target.payload)).await.map(drop)
    }
}

fn select_target(key: &str) -> Sql {
    Sql::new("SELECT id, realm, org, payload, summary FROM intents WHERE id = ?")
        .bind(intent_id(key))
}

/// Periodically queues the intents that have no embedding by the current model, as after an outage
/// or a change of model. Returns at once if there is no embedding model, and otherwise never.
pub(super) async fn backfill_embeddings(database: &Database, models: &Models) {
    let Some(embedder) = &models.embedder else { return };
    loop {
        if let Err(error) = queue_missing(database, embedder.name()).await {
            tracing::warn!(%error, "cannot look for intents without an embedding");
        }
        tokio::time::sleep(BACKFILL_INTERVAL).await;
    }
}

async fn queue_missing(database: &Database, model: &str) -> store::Result<()> {
    let mut last_id = String::new();
    loop {
        let select = Sql::new("SELECT id, payload FROM intents WHERE id > ? AND archived = 0")
            .bind(&last_id)
            .push("AND coalesce(embedding_model, '') <> ? ORDER BY id LIMIT ?")
            .bind(model)
            .bind(BACKFILL_BATCH_SIZE);
        let missing: Vec<(String, String)> = database.read(select).await?.all()?;
        if missing.is_empty() {
            return Ok(());
        }
        let mut transaction = database.begin().await?;
        for (id, payload) in missing {
            enrichment_queue::enqueue(&mut transaction, &id, &payload).await?;
            last_id = id;
        }
        transaction.commit().await?;
    }
}
