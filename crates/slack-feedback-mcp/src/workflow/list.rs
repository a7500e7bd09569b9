//! A caller's questions together: the list, and the statistics.

use std::cmp::Reverse;

use identity::Caller;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use store::{Row, Sql};

use crate::{
    desk::{Desk, owned_by},
    model::question::{Question, Stage, Status, WAS_POSTED},
};

const TOP: usize = 20;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Summary {
    pub(crate) question_id: String,
    /// Its first 300 characters.
    question: String,
    status: Status,
    #[schemars(with = "String")]
    asked_at: Timestamp,
    session_id: Option<String>,
    permalink: Option<String>,
    /// The response that is being confirmed, or was.
    message_ts: Option<String>,
    /// Your interpretation of it, or your assumption.
    outcome: Option<String>,
    /// How many came after it ended, if any. `check_responses` has them, and the current number.
    later_replies: Option<usize>,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Stats {
    asked: i64,
    /// With those that are being confirmed.
    open: i64,
    answered: i64,
    assumed: i64,
    unanswered: i64,
    /// From the question to its confirmed answer.
    median_seconds: Option<i64>,
    /// Who gave the confirmed answers; the 20 who gave most.
    responders: Vec<Responder>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Responder {
    pub(crate) user: String,
    user_name: Option<String>,
    pub(crate) answered: i64,
    average_seconds: i64,
}

impl Desk {
    /// Newest first. `filter` is empty, or starts with `AND`.
    pub(crate) async fn list(
        &self,
        caller: &Caller,
        filter: Sql,
        limit: i64,
    ) -> store::Result<Vec<Summary>> {
        Ok(self.newest(caller, filter, limit).await?.into_iter().map(summarize).collect())
    }

    pub(crate) async fn newest(
        &self,
        caller: &Caller,
        filter: Sql,
        limit: i64,
    ) -> store::Result<Vec<Question>> {
        let select = Sql::new("SELECT *")
            .append(own(caller, filter))
            .push("ORDER BY id DESC LIMIT ?")
            .bind(limit);
        self.database.read(select).await?.iter().map(Question::from_row).collect()
    }

    pub(crate) async fn stats(&self, caller: &Caller, filter: Sql) -> store::Result<Stats> {
        let (mut stats, chosen) = (Stats::default(), own(caller, filter.clone()));
        for row in self
            .database
            .read(
                Sql::new("SELECT status, count(*) AS count")
                    .append(chosen.clone())
                    .push("GROUP BY status"),
            )
            .await?
        {
            let count: i64 = row.try_get("count")?;
            stats.asked += count;
            *match &*row.try_get::<String, _>("status")? {
                "answered" => &mut stats.answered,
                "assumed" => &mut stats.assumed,
                "unanswered" => &mut stats.unanswered,
                _ => &mut stats.open,
            } += count;
        }
        let median = Sql::new("SELECT answer_seconds")
            .append(chosen)
            .push("AND status = 'answered' ORDER BY 1 LIMIT 1 OFFSET ?");
        let median = self.database.read(median.bind(stats.answered / 2)).await?;
        stats.median_seconds =
            median.first().map(|row| row.try_get("answer_seconds")).transpose()?;
        stats.responders = self.answerers(caller, filter).await?;
        stats.responders.sort_by_key(|answerer| Reverse(answerer.answered));
        stats.responders.truncate(TOP);
        let naming = stats
            .responders
            .iter_mut()
            .map(async |answerer| answerer.user_name = self.slack.name_of(&answerer.user).await);
        futures::future::join_all(naming).await;
        Ok(stats)
    }

    pub(crate) async fn answerers(
        &self,
        caller: &Caller,
        filter: Sql,
    ) -> store::Result<Vec<Responder>> {
        let select = Sql::new(
            "SELECT answered_by, count(*) AS count, CAST(avg(answer_seconds) AS BIGINT) AS seconds",
        )
        .append(own(caller, filter))
        .push("AND status = 'answered' GROUP BY 1 ORDER BY 1");
        let answerer = |row: &store::AnyRow| {
            Ok(Responder {
                user: row.try_get("answered_by")?,
                user_name: None,
                answered: row.try_get("count")?,
                average_seconds: row.try_get("seconds")?,
            })
        };
        self.database.read(select).await?.iter().map(answerer).collect()
    }
}

fn own(caller: &Caller, filter: Sql) -> Sql {
    Sql::new("FROM questions WHERE")
        .append(owned_by(caller))
        .push("AND")
        .push(WAS_POSTED)
        .append(filter)
}

fn summarize(question: Question) -> Summary {
    let (message_ts, outcome) = match &question.progress.stage {
        Stage::Confirming(confirmation) | Stage::Answered(confirmation) => {
            (Some(confirmation.answer.ts.to_string()), Some(confirmation.interpretation.clone()))
        }
        Stage::Closed { assumption, .. } => (None, assumption.clone()),
        Stage::Open | Stage::Corrected(..) => (None, None),
    };
    Summary {
        question: format!("{:.300}", question.content.question),
        status: question.status(),
        asked_at: store::time(question.created_at),
        permalink: question.progress.posts.first().map(|post| post.permalink.clone()),
        message_ts,
        outcome,
        later_replies: Some(question.progress.later_replies).filter(|&count| count > 0),
        question_id: question.id,
        session_id: question.session,
    }
}
