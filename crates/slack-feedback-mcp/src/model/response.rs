//! Something that a person said, clicked or reacted with, which may be an answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Row, Sql};
use wire::fingerprint;

use crate::{
    desk::{Desk, from_json, to_json},
    slack::{Message, PostedMessage, Ts},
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
    Reaction,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Response {
    pub(crate) source: Source,
    pub(crate) channel: String,
    /// Slack keeps no time of a reaction, so there it is when we first saw it.
    pub(crate) ts: Ts,
    /// The message of ours that it follows.
    pub(crate) asked: Ts,
    /// The channel message that it is a reply to, if it is not in our own thread.
    pub(crate) under: Option<Ts>,
    /// The message that a reaction is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) on: Option<Ts>,
    pub(crate) author: String,
    pub(crate) text: String,
    pub(crate) edited: bool,
}

pub(crate) struct StoredResponse {
    pub(crate) response: Response,
    /// When the agent saw it.
    pub(crate) shown_at: Option<i64>,
}

impl Response {
    /// `None` for a bot's message or a notice.
    pub(crate) fn of(message: &Message, thread: Option<Ts>, asked: &PostedMessage) -> Option<Self> {
        let Message { ts, text, edited, .. } = message.clone();
        Some(Self {
            source: if thread.is_some() { Source::Thread } else { Source::Channel },
            channel: asked.channel.clone(),
            ts,
            asked: asked.ts,
            under: thread.filter(|&parent| parent != asked.ts),
            on: None,
            author: message.author.clone()?,
            text,
            edited,
        })
    }

    pub(crate) fn key(&self) -> String {
        match self.on {
            Some(message) => format!("{} {message} {} {}", self.channel, self.author, self.text),
            None => format!("{} {}", self.channel, self.ts),
        }
    }

    /// Changes when its text does.
    pub(crate) fn text_digest(&self) -> String {
        fingerprint(&self.text)
    }

    /// Its key and its wording together.
    pub(crate) fn version(&self) -> String {
        format!("{} {}", self.key(), self.text_digest())
    }

    /// Where we reply to it.
    pub(crate) fn thread(&self) -> Ts {
        self.under.unwrap_or(self.asked)
    }

    pub(crate) fn delay_seconds(&self) -> i64 {
        self.ts.seconds_since(self.asked)
    }

    /// Where a reaction to it goes. For a click or a reaction, that is the message that it is on.
    pub(crate) fn message(&self) -> Ts {
        if self.source == Source::Button { self.asked } else { self.on.unwrap_or(self.ts) }
    }
}

impl Desk {
    /// Oldest first.
    pub(crate) async fn stored(&self, question: &str) -> store::Result<Vec<StoredResponse>> {
        let rows = self
            .database
            .read(
                Sql::new("SELECT response, shown FROM responses WHERE question = ?").bind(question),
            )
            .await?;
        let mut stored = rows
            .iter()
            .map(|row| {
                Ok(StoredResponse {
                    response: from_json(row, "response")?,
                    shown_at: Some(row.try_get("shown")?).filter(|&time| time != 0),
                })
            })
            .collect::<store::Result<Vec<_>>>()?;
        stored.sort_by_key(|stored| stored.response.ts);
        Ok(stored)
    }

    /// A click that Slack delivers twice does not become unseen again.
    pub(crate) async fn record(
        &self,
        question: &str,
        responses: &[&Response],
        shown: bool,
    ) -> store::Result<()> {
        let shown_at = if shown { self.clock.now() } else { 0 };
        for batch in responses.chunks(100) {
            let rows = batch.iter().map(|response| {
                [
                    ("question", question.into()),
                    ("channel", (&response.channel).into()),
                    ("ts", (&response.ts.to_string()).into()),
                    ("source", <&str>::from(response.source).into()),
                    ("author", (&response.author).into()),
                    ("response", (&to_json(response)).into()),
                    ("shown", shown_at.into()),
                ]
            });
            let on_repeat = if shown {
                "UPDATE SET response = excluded.response, shown = excluded.shown"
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
