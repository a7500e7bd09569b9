//! The state that the tools share, and who may see what in it.

use std::sync::Arc;

use identity::{Caller, Reach};
use service::Settings;
use store::{
    Database, Location, Sql,
    jobs::{Policy, Worker},
};

use crate::{
    analysis::{Analyser, AnalysisJob},
    data::DATA,
    intake::Batcher,
};

pub(crate) struct Inbox {
    pub(crate) database: Database,
    pub(crate) worker: Arc<Worker<AnalysisJob>>,
    pub(crate) batcher: Batcher,
}

impl Inbox {
    pub(crate) async fn open(settings: &Settings, location: &Location) -> anyhow::Result<Self> {
        let analyser = Analyser::from_settings(settings)?;
        let hourly_quota = settings.number("FEEDBACK_HOURLY_QUOTA", 0..=u32::MAX)?.unwrap_or(5000);
        let mut policy = Policy::default();
        if let Some(attempts) = settings.number("FEEDBACK_ANALYSIS_ATTEMPTS", 1..=100)? {
            policy.max_attempts = attempts;
        }

        let database = DATA.open(location).await?;
        let job = AnalysisJob { database: database.clone(), analyser };
        let worker = Arc::new(Worker::new(database.clone(), job, policy));
        let batcher = Batcher::start(database.clone(), Arc::clone(&worker), hourly_quota);
        Ok(Self { database, worker, batcher })
    }
}

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The text says what the caller should do instead.
    #[error("{0}")]
    Refused(String),
    /// Shared, as one failure ends a whole batch.
    #[error(transparent)]
    Database(Arc<store::Error>),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Database(error.into())
    }
}

impl Error {
    /// The same whether the item is missing or another person's.
    pub(crate) fn not_found() -> Self {
        Self::Refused("You have no feedback with that `id`. Find ids with search_feedback.".into())
    }
}

/// The condition for rows that `caller` may see. Every query on a caller's behalf includes it.
pub(crate) fn visible_to(caller: &Caller) -> Sql {
    match caller.reach() {
        Reach::Own => sent_by(caller),
        Reach::Organization => {
            Sql::new("(").append(sent_by(caller)).push("OR").append(in_group_of(caller)).push(")")
        }
        Reach::Everyone => Sql::new("1 = 1"),
    }
}

pub(crate) fn sent_by(caller: &Caller) -> Sql {
    Sql::new("(realm = ? AND subject = ?)").bind(&caller.realm).bind(&caller.subject)
}

pub(crate) fn in_group_of(caller: &Caller) -> Sql {
    let org = caller.org.as_deref().unwrap_or_default();
    Sql::new("(realm = ? AND org = ?)").bind(&caller.realm).bind(org)
}
