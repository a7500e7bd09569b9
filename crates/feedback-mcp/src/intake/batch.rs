//! Storing whatever has arrived together in one transaction, which shares the wait for the disk.

use std::{
    collections::{BTreeMap, HashMap},
    iter::{from_fn, once},
    sync::Arc,
    time::Duration,
};

use identity::Caller;
use store::{
    Database, Param, Rows, Sql, Timestamp, Transaction,
    jobs::{self, Job, Worker},
};
use tokio::sync::{mpsc, oneshot};

use super::quota::{QuotaHolder, Quotas};
use crate::{analysis::AnalysisJob, error::Error};

const MAX_BATCH_SIZE: usize = 32;
const DUPLICATE_WINDOW: Duration = Duration::from_mins(1);

pub(super) struct NewItem {
    pub(super) caller: Caller,
    pub(super) digest: String,
    /// All but its id, time and digest.
    pub(super) columns: [(&'static str, Param); 14],
}

pub(super) enum Stored {
    New(String),
    Duplicate(String),
}

type StoreResult = Result<Stored, Error>;

pub(crate) struct Batcher(mpsc::Sender<(NewItem, oneshot::Sender<StoreResult>)>);

impl Batcher {
    /// `hourly_quota` is 0 for no limit.
    pub(crate) fn start(
        database: Database,
        worker: Arc<Worker<AnalysisJob>>,
        hourly_quota: u32,
    ) -> Self {
        let (sender, mut receiver) = mpsc::channel::<(_, oneshot::Sender<_>)>(MAX_BATCH_SIZE);
        tokio::spawn(async move {
            while let Some(first) = receiver.recv().await {
                // First, so that what arrives during the wait for another writer comes along.
                let transaction = database.begin().await;
                let waiting =
                    once(first).chain(from_fn(|| receiver.try_recv().ok())).take(MAX_BATCH_SIZE);
                // Whoever has run out of time was not told that theirs is stored.
                let wanted = waiting.filter(|(_, reply)| !reply.is_closed());
                let (items, replies): (Vec<_>, Vec<_>) = wanted.unzip();
                let committing = async { commit(transaction?, items, hourly_quota).await };
                let results = committing.await.unwrap_or_else(|error| {
                    let error = Arc::new(error);
                    replies.iter().map(|_| Err(Error::Database(Arc::clone(&error)))).collect()
                });
                for (reply, result) in replies.into_iter().zip(results) {
                    let _ = reply.send(result);
                }
                worker.wake();
            }
        });
        Self(sender)
    }

    /// Returns once it is on the disk, with the job that will analyse it.
    pub(super) async fn store(&self, item: NewItem) -> StoreResult {
        let (reply, result) = oneshot::channel();
        let _ = self.0.send((item, reply)).await;
        result.await.map_err(|_| store::Error::WorkerCrashed)?
    }
}

async fn commit(
    mut transaction: Transaction,
    items: Vec<NewItem>,
    hourly_quota: u32,
) -> store::Result<Vec<StoreResult>> {
    let holders: BTreeMap<_, _> =
        items.iter().map(|NewItem { caller, .. }| (QuotaHolder::of(caller), caller)).collect();
    // One sender's repeats share a quota, so these locks settle both questions on all replicas.
    // Each takes them in the same order.
    for holder in holders.keys() {
        transaction.lock(&format!("feedback {holder:?}")).await?;
    }
    let now = Timestamp::now();
    let mut recent = recent_ids(&mut transaction, &items, now).await?;
    let mut quotas = Quotas::read(&mut transaction, holders, hourly_quota, now).await?;

    let (mut results, mut rows, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    for NewItem { caller, digest, columns } in items {
        results.push(match recent.get(&digest) {
            Some(id) => Ok(Stored::Duplicate(id.clone())),
            None => quotas.consume(&caller).map(|()| {
                let id = uuid::Uuid::now_v7().to_string();
                let own = [
                    ("id", (&id).into()),
                    ("created_at", now.into()),
                    ("digest", (&digest).into()),
                ];
                rows.push(own.into_iter().chain(columns));
                ids.push(id.clone());
                recent.insert(digest, id.clone());
                Stored::New(id)
            }),
        });
    }
    if !rows.is_empty() {
        transaction.run(Sql::insert_all("feedback", rows)).await?;
        jobs::enqueue_all(&mut transaction, AnalysisJob::KIND, &ids).await?;
        transaction.commit().await?;
    }
    Ok(results)
}

/// By digest, those of `items` that are already stored.
async fn recent_ids(
    transaction: &mut Transaction,
    items: &[NewItem],
    now: Timestamp,
) -> store::Result<HashMap<String, String>> {
    let digests = items.iter().map(|item| Sql::new(", ?").bind(&item.digest));
    let select = Sql::new("SELECT digest, id FROM feedback WHERE digest IN (NULL");
    let select =
        digests.fold(select, Sql::append).push(") AND created_at > ?").bind(now - DUPLICATE_WINDOW);
    Ok(transaction.run(select).await?.all::<(String, String)>()?.into_iter().collect())
}
