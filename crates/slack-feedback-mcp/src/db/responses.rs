//! The `responses` table: clicks, and what the agent has been shown.

use store::{Database, FromRow, Json, Param, Rows, Sql, Timestamp};

use crate::{
    clock::Clock,
    json,
    model::{Response, StoredResponse},
};

/// The value of the `shown` column until the agent has been shown the response.
const NOT_SHOWN: Timestamp = Timestamp::UNIX_EPOCH;
const ROWS_PER_INSERT: usize = 100;

/// Loads and saves responses.
#[derive(Clone)]
pub(crate) struct ResponseStore {
    pub(crate) database: Database,
    pub(crate) clock: Clock,
}

#[derive(FromRow)]
struct ResponseRow {
    response: Json<Response>,
    shown: Timestamp,
}

impl ResponseStore {
    /// Returns a question's stored responses, oldest first.
    pub(crate) async fn list(&self, question_id: &str) -> store::Result<Vec<StoredResponse>> {
        let select =
            Sql::new("SELECT response, shown FROM responses WHERE question = ?").bind(question_id);
        let rows: Vec<ResponseRow> = self.database.read(select).await?.all()?;
        let mut responses: Vec<_> = rows.into_iter().map(StoredResponse::from).collect();
        responses.sort_by_key(|stored| stored.response.ts);
        Ok(responses)
    }

    /// Stores a click. One that Slack delivers again is ignored, so that it does not become unseen.
    pub(crate) async fn add_click(&self, question_id: &str, click: &Response) -> store::Result<()> {
        let insert = Sql::insert("responses", row(question_id, click, NOT_SHOWN)?)
            .push("ON CONFLICT (question, channel, ts) DO NOTHING");
        self.database.write(insert).await.map(drop)
    }

    /// Stores `responses` as the agent is being shown them, in place of any earlier versions.
    pub(crate) async fn mark_shown(
        &self,
        question_id: &str,
        responses: &[&Response],
    ) -> store::Result<()> {
        let now = self.clock.now();
        for batch in responses.chunks(ROWS_PER_INSERT) {
            let rows = batch.iter().map(|response| row(question_id, response, now));
            let upsert = Sql::insert_all("responses", rows.collect::<store::Result<Vec<_>>>()?)
                .push("ON CONFLICT (question, channel, ts) DO UPDATE")
                .push("SET response = excluded.response, shown = excluded.shown");
            self.database.write(upsert).await?;
        }
        Ok(())
    }

    /// Deletes our copy of a response that was deleted in Slack.
    pub(crate) async fn delete(&self, question_id: &str, response: &Response) -> store::Result<()> {
        let delete =
            Sql::new("DELETE FROM responses WHERE question = ? AND channel = ? AND ts = ?")
                .bind(question_id)
                .bind(&response.channel)
                .bind(&response.ts.to_string());
        self.database.write(delete).await.map(drop)
    }
}

impl From<ResponseRow> for StoredResponse {
    fn from(ResponseRow { response: Json(response), shown }: ResponseRow) -> Self {
        Self { response, shown_at: (shown != NOT_SHOWN).then_some(shown) }
    }
}

fn row(
    question_id: &str,
    response: &Response,
    shown: Timestamp,
) -> store::Result<[(&'static str, Param); 7]> {
    Ok([
        ("question", question_id.into()),
        ("channel", (&response.channel).into()),
        ("ts", (&response.ts.to_string()).into()),
        ("source", <&str>::from(response.source).into()),
        ("author", (&response.author).into()),
        ("response", json::to_param(response)?),
        ("shown", shown.into()),
    ])
}
