//! Something that a person said or clicked, which may be an answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Row, Sql};

use crate::{
    desk::{Desk, from_json, to_json},
    slack::{Message, Posted, Ts},
};

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Source {
    Thread,
    Channel,
    Button,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Response {
    pub(crate) source: Source,
    pub(crate) channel: String,
    pub(crate) ts: Ts,
    /// The message of ours that it follows.
    pub(crate) asked: Ts,
    pub(crate) author: String,
    pub(crate) text: String,
    pub(crate) edited: bool,
}

pub(crate) struct Recorded {
    pub(crate) response: Response,
    /// Whether the agent has seen it.
    pub(crate) shown: bool,
}

impl Response {
    /// `None` for a bot's message or a notice.
    pub(crate) fn of(message: &Message, source: Source, asked: &Posted) -> Option<Self> {
        let Message { ts, text, edited, .. } = message.clone();
        Some(Self {
            source,
            channel: asked.channel.clone(),
            ts,
            asked: asked.ts,
            author: message.author.clone()?,
            text,
            edited,
        })
    }

    pub(crate) fn key(&self) -> String {
        format!("{} {}", self.channel, self.ts)
    }

    pub(crate) fn delay_seconds(&self) -> i64 {
        self.ts.seconds_since(self.asked)
    }

    /// Where a reaction to it goes. A click is no message, so that is the question.
    pub(crate) fn message(&self) -> Ts {
        if self.source == Source::Button { self.asked } else { self.ts }
    }
}

impl Desk {
    pub(crate) async fn recorded(&self, question: &str) -> store::Result<Vec<Recorded>> {
        let rows = self
            .database
            .read(
                Sql::new("SELECT response, shown FROM responses WHERE question = ?").bind(question),
            )
            .await?;
        rows.iter()
            .map(|row| {
                Ok(Recorded {
                    response: from_json(row, "response")?,
                    shown: row.try_get::<i64, _>("shown")? != 0,
                })
            })
            .collect()
    }

    /// A click that Slack delivers twice does not become unseen again.
    pub(crate) async fn record(
        &self,
        question: &str,
        responses: &[&Response],
        shown: bool,
    ) -> store::Result<()> {
        for batch in responses.chunks(100) {
            let rows = batch.iter().map(|response| {
                [
                    ("question", question.into()),
                    ("channel", (&response.channel).into()),
                    ("ts", (&response.ts.to_string()).into()),
                    ("source", <&str>::from(response.source).into()),
                    ("author", (&response.author).into()),
                    ("response", (&to_json(response)).into()),
                    ("shown", i64::from(shown).into()),
                ]
            });
            let on_repeat = if shown {
                "UPDATE SET response = excluded.response, shown = 1"
            } else {
                "NOTHING"
            };
            self.database
                .write(
                    Sql::insert_all("responses", rows)
                        .push("ON CONFLICT (question, channel, ts) DO")
                        .push(on_repeat),
                )
                .await?;
        }
        Ok(())
    }

    /// What a person has deleted is not kept here either.
    pub(crate) async fn forget(&self, question: &str, response: &Response) -> store::Result<()> {
        let delete =
            Sql::new("DELETE FROM responses WHERE question = ? AND channel = ? AND ts = ?");
        self.database
            .write(delete.bind(question).bind(&response.channel).bind(&response.ts.to_string()))
            .await
            .map(drop)
    }
}
