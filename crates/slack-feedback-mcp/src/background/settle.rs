//! Finishing in Slack what a tool call has begun, if that call does not live to do it.

use std::{sync::Arc, time::Duration};

use store::{
    Transaction,
    jobs::{self, Failure, Job, Outcome, Policy, Worker},
};
use tokio_util::sync::CancellationToken;

use crate::{
    clock::Clock,
    desk::{Desk, Error},
    model::question::{Question, Stage, Status},
    posts::render,
};

/// How long the call that made a change gets to follow it up itself.
const HEAD_START: Duration = Duration::from_secs(3);

struct Settle(Arc<Desk>);

pub(crate) async fn work(desk: Arc<Desk>, stop: &CancellationToken) {
    let forgetting = async {
        loop {
            if let Err(error) = desk.slack.forget_old_readings().await {
                tracing::warn!(%error, "cannot remove old readings");
            }
            tokio::time::sleep(Duration::from_mins(10)).await;
        }
    };
    let worker = Worker::new(
        desk.database.clone(),
        Settle(Arc::clone(&desk)),
        Policy { max_attempts: 12, ..Policy::default() },
    );
    tokio::join!(worker.run(stop), stop.run_until_cancelled(forgetting));
}

/// Each revision has its own job, and only that of the latest does anything.
pub(crate) async fn schedule(
    transaction: &mut Transaction,
    question: &Question,
    clock: &Clock,
) -> store::Result<()> {
    let wait = match &question.progress.stage {
        Stage::Confirming(confirmation) => {
            confirmation.ends_at().map_or(Duration::ZERO, |end| clock.until(end))
        }
        _ if question.has_ended() && !question.progress.shows_outcome => Duration::ZERO,
        _ => return Ok(()),
    };
    jobs::enqueue_after(
        transaction,
        Settle::KIND,
        &format!("{} {}", question.id, question.revision),
        wait + HEAD_START,
    )
    .await
}

impl Desk {
    /// Makes an ended question's messages say how it ended, without their buttons.
    pub(crate) async fn tidy(&self, question: &Question) -> Result<(), Error> {
        if !question.has_ended() || question.progress.shows_outcome {
            return Ok(());
        }
        for post in &question.progress.posts {
            self.slack
                .update(&post.message, &render::question(question, &post.kind, false))
                .await?;
        }
        let done = |now: &mut Question| {
            now.progress.shows_outcome = now.progress.posts.len() == question.progress.posts.len()
                && now.progress.later_replies == question.progress.later_replies;
            Ok(())
        };
        self.change(&question.id, done).await.map(drop)
    }
}

impl Job for Settle {
    const KIND: &'static str = "settle_question";
    type Output = ();

    async fn run(&self, key: &str) -> Result<(), Failure> {
        let (Self(desk), (id, revision)) = (self, key.split_once(' ').unwrap_or_default());
        let question = desk.reload(id).await?;
        if question.revision.to_string() != revision {
            return Ok(());
        }
        let settling = async {
            desk.require_allowed(&question).await?;
            let (question, read_error) = desk.advance(question).await?;
            desk.tidy(&question).await?;
            read_error
                .filter(|_| question.status() == Status::Confirming)
                .map_or(Ok(question), |fault| Err(fault.into()))
        };
        match settling.await {
            // Another replica's clock is ahead of ours.
            Ok(question)
                if question.revision.to_string() == revision
                    && question.status() == Status::Confirming =>
            {
                Err(Failure::Transient {
                    reason: "The window is still open.".into(),
                    not_before: HEAD_START,
                })
            }
            Ok(_) => Ok(()),
            Err(Error::Slack(crate::slack::SlackError::Database(cause))) => Err(cause.into()),
            Err(error) => Err(match &error {
                Error::Slack(fault) if let Some(not_before) = fault.retry_after() => {
                    Failure::Transient { reason: error.to_string(), not_before }
                }
                _ => Failure::Permanent { reason: error.to_string() },
            }),
        }
    }

    async fn record(&self, _: &mut Transaction, _: &str, _: &Outcome<()>) -> store::Result<()> {
        Ok(())
    }
}
