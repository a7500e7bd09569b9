//! Aggregates over a caller's questions.

use store::{Database, FromRow, Owner, Rows, Sql};

use super::filter::QuestionFilter;
use crate::model::Status;

/// Counts questions and their answers.
#[derive(Clone)]
pub(crate) struct StatsStore {
    pub(crate) database: Database,
}

/// The confirmed answers that one Slack user gave.
#[derive(FromRow)]
pub(crate) struct AnswerCount {
    #[sqlx(rename = "answered_by")]
    pub(crate) user: String,
    pub(crate) count: i64,
    pub(crate) average_seconds: i64,
}

impl StatsStore {
    /// Returns the number of questions with each status that occurs.
    pub(crate) async fn count_by_status(
        &self,
        owner: &Owner,
        filter: &QuestionFilter,
    ) -> store::Result<Vec<(Status, i64)>> {
        let select = Sql::new("SELECT status, count(*) FROM questions WHERE")
            .append(filter.condition(owner))
            .push("GROUP BY status");
        self.database.read(select).await?.all()
    }

    /// Returns the median time to a confirmed answer, given how many of the questions are `answered`.
    pub(crate) async fn median_answer_seconds(
        &self,
        owner: &Owner,
        filter: &QuestionFilter,
        answered: i64,
    ) -> store::Result<Option<i64>> {
        let select = Sql::new("SELECT answer_seconds FROM questions WHERE")
            .append(filter.condition(owner))
            .push("AND status = 'answered' ORDER BY 1 LIMIT 1 OFFSET ?")
            .bind(answered / 2);
        self.database.read(select).await?.optional_scalar()
    }

    /// Returns who gave the confirmed answers, in order of user id.
    pub(crate) async fn answers_by_user(
        &self,
        owner: &Owner,
        filter: &QuestionFilter,
    ) -> store::Result<Vec<AnswerCount>> {
        let select = Sql::new("SELECT answered_by, count(*) AS count,")
            .push("CAST(avg(answer_seconds) AS BIGINT) AS average_seconds FROM questions WHERE")
            .append(filter.condition(owner))
            .push("AND status = 'answered' GROUP BY 1 ORDER BY 1");
        self.database.read(select).await?.all()
    }
}
