//! The job that gives a stored intent its summary and its embedding.

use std::{sync::Arc, time::Duration};

use store::{
    Row, Sql, Transaction,
    jobs::{self, Failure, Job, Outcome},
};

use super::{
    backend::Core,
    prompts::{self, MAX_SUMMARY_CHARS},
    table::next_sequence,
    vector::Vector,
};

pub(super) const KIND: &str = "enrich";
const BATCH_SIZE: i64 = 500;

pub(super) struct EnrichJob(pub(super) Arc<Core>);

#[derive(Default)]
pub(super) struct Enrichment {
    summary: Option<String>,
    embedding: Option<String>,
}

/// With the text in the key, a job for an older text can neither block nor overwrite the newer one's.
pub(super) fn key(id: &str, payload: &str) -> String {
    format!("{id} {}", wire::fingerprint(&payload.replace('\0', "\u{fffd}")))
}

impl Core {
    pub(super) fn can_enrich(&self, payload: &str) -> bool {
        self.embedder.is_some() || (self.model.is_some() && is_long(payload))
    }

    /// Queues whatever lacks an embedding by the present model: after an outage, or a change of model.
    pub(super) async fn backfill_embeddings(&self) {
        while let Some(embedder) = &self.embedder {
            if let Err(error) = self.queue_missing(embedder.name()).await {
                tracing::warn!(%error, "cannot look for intents without an embedding");
            }
            tokio::time::sleep(Duration::from_mins(10)).await;
        }
    }

    async fn queue_missing(&self, model: &str) -> store::Result<()> {
        let mut last = String::new();
        loop {
            let missing = Sql::new("SELECT id, payload FROM intents WHERE id > ? AND archived = 0")
                .push("AND coalesce(embedding_model, '') <> ? ORDER BY id LIMIT ?");
            let missing =
                self.database.read(missing.bind(&last).bind(model).bind(BATCH_SIZE)).await?;
            if missing.is_empty() {
                return Ok(());
            }
            let mut transaction = self.database.begin().await?;
            for row in missing {
                last = row.try_get("id")?;
                jobs::enqueue(
                    &mut transaction,
                    KIND,
                    &key(&last, &row.try_get::<String, _>("payload")?),
                )
                .await?;
            }
            transaction.commit().await?;
        }
    }
}

fn is_long(payload: &str) -> bool {
    payload.chars().count() >= MAX_SUMMARY_CHARS
}

fn select(key: &str) -> Sql {
    Sql::new("SELECT id, realm, org, payload, summary FROM intents WHERE id = ?")
        .bind(key.split(' ').next())
}

impl Job for EnrichJob {
    const KIND: &str = KIND;
    type Output = Enrichment;

    /// Keeps whichever of the two it gets. A missing embedding is tried again, now or by `backfill_embeddings`.
    async fn run(&self, key: &str) -> Result<Enrichment, Failure> {
        let Some(row) = self.0.database.read(select(key)).await?.pop() else {
            return Ok(Enrichment::default());
        };
        let payload: String = row.try_get("payload")?;
        let needs_summary =
            is_long(&payload) && row.try_get::<Option<String>, _>("summary")?.is_none();
        let summary = async {
            prompts::summarise(self.0.model.as_ref().filter(|_| needs_summary)?, &payload)
                .await
                .ok()
        };
        let embedding = async { Some(self.0.embedder.as_ref()?.embed(&payload).await) };
        match tokio::join!(summary, embedding) {
            (None, Some(Err(error))) => Err(super::backend::job_failure(&error)),
            (summary, embedding) => Ok(Enrichment {
                summary,
                embedding: embedding.and_then(Result::ok).map(|exact| Vector::encode(&exact)),
            }),
        }
    }

    async fn record(
        &self,
        transaction: &mut Transaction,
        job_key: &str,
        outcome: &Outcome<Enrichment>,
    ) -> store::Result<()> {
        let Some(row) = transaction.run(select(job_key)).await?.pop() else { return Ok(()) };
        let text = |column| row.try_get::<String, _>(column);
        let (id, payload) = (text("id")?, text("payload")?);
        if key(&id, &payload) != job_key {
            return Ok(());
        }
        let mut changes = vec![("fresh", 0.into())];
        if let Outcome::Done(Enrichment { summary, embedding }) = outcome {
            changes.extend(summary.iter().map(|summary| ("summary", summary.into())));
            if let Some((embedding, embedder)) = embedding.as_ref().zip(self.0.embedder.as_ref()) {
                let sequence = next_sequence(transaction, &text("realm")?, &text("org")?).await?;
                changes.extend([
                    ("embedding", embedding.into()),
                    ("embedding_model", embedder.name().into()),
                    ("sequence", sequence.into()),
                ]);
            }
        }
        transaction
            .run(
                Sql::update("intents", changes)
                    .push("WHERE id = ? AND payload = ?")
                    .bind(&id)
                    .bind(&payload),
            )
            .await
            .map(drop)
    }
}
