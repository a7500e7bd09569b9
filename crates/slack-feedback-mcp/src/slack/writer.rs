//! Writing to Slack. It has no idempotency key, so we keep our own.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use slack_morphism::blocks::SlackBlock;
use store::{Row, Sql, millis};

use super::{
    Slack, SlackError, Ts,
    api::{PATIENCE, TIMEOUT, next_cursor},
    directory::text_at,
    message::list,
};
use crate::desk::to_json;

/// By this long after an attempt, whatever Slack did with it can be read back.
const SETTLED: Duration = Duration::from_secs(30);
/// How far our clock may be from Slack's when we look for a lost post.
const CLOCK_MARGIN: i64 = 600_000;
/// On every post and update, so that Slack neither links names nor fetches what an agent wrote.
const INERT: [(&str, &str); 3] =
    [("parse", "none"), ("unfurl_links", "false"), ("unfurl_media", "false")];
/// Of the rows of `posts`, those that ask a question.
pub(crate) const IS_ASKING: &str = "post_key LIKE (question || ' ask%')";

pub(crate) struct OutgoingMessage {
    /// For notifications and screen readers. Already escaped.
    pub(crate) text: String,
    pub(crate) blocks: Vec<SlackBlock>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PostedMessage {
    pub(crate) channel: String,
    pub(crate) ts: Ts,
    /// By our clock, which ties it to Slack's.
    pub(crate) at: i64,
}

impl PostedMessage {
    /// What Slack's clock showed when ours showed `time`.
    pub(crate) fn slack_time(&self, time: i64) -> Ts {
        self.ts.plus_millis(time - self.at)
    }
}

impl Slack {
    /// Posts `card`, unless the same `purpose` has been posted for this question before.
    pub(crate) async fn post_once(
        &self,
        (question, purpose): (&str, &str),
        channel: &str,
        thread: Option<Ts>,
        card: &OutgoingMessage,
    ) -> Result<PostedMessage, SlackError> {
        let key = format!("{question} {purpose}");
        if let Some(earlier) = self.claim(&key, question, channel, thread).await? {
            return Ok(earlier);
        }
        let mut blocks = serde_json::to_value(&card.blocks).unwrap_or_default();
        if let Some(first) = blocks.get_mut(0).and_then(|block| block.as_object_mut()) {
            first.insert("block_id".into(), key.clone().into());
        }
        let (blocks, parent) = (blocks.to_string(), thread.map(String::from).unwrap_or_default());
        let arguments = [
            ("channel", channel),
            ("thread_ts", &parent),
            ("text", &card.text),
            ("blocks", &blocks),
        ];
        let posted = self
            .call("chat.postMessage", &[&arguments[..], &INERT].concat())
            .await
            .and_then(|reply| {
                let ts = text_at(&reply, "/ts").ok().and_then(|ts| ts.parse().ok());
                ts.ok_or_else(|| SlackError::OutcomeUnknown("its reply has no timestamp".into()))
            });
        match posted {
            Ok(ts) => self.record(&key, channel, ts, self.clock.now()).await,
            Err(unknown @ SlackError::OutcomeUnknown(_)) => {
                self.database
                    .write(Sql::new("UPDATE posts SET in_flight = 0 WHERE post_key = ?").bind(&key))
                    .await?;
                self.recover(&key, channel, thread, self.clock.now())
                    .await
                    .ok()
                    .flatten()
                    .ok_or(unknown)
            }
            Err(unsent) => {
                self.database
                    .write(Sql::new("DELETE FROM posts WHERE post_key = ?").bind(&key))
                    .await?;
                Err(unsent)
            }
        }
    }

    /// The earlier post, or `None` once it is ours to make.
    async fn claim(
        &self,
        key: &str,
        question: &str,
        channel: &str,
        thread: Option<Ts>,
    ) -> Result<Option<PostedMessage>, SlackError> {
        loop {
            let now = self.clock.now();
            let row = [
                ("post_key", key.into()),
                ("question", question.into()),
                ("channel", channel.into()),
                ("attempted_at", now.into()),
                ("in_flight", 1.into()),
            ];
            if !self
                .database
                .write(Sql::insert("posts", row).push("ON CONFLICT DO NOTHING RETURNING 1"))
                .await?
                .is_empty()
            {
                return Ok(None);
            }
            let Some(row) = self
                .database
                .read(Sql::new("SELECT * FROM posts WHERE post_key = ?").bind(key))
                .await?
                .pop()
            else {
                continue;
            };
            let (channel, at): (String, i64) =
                (row.try_get("channel")?, row.try_get("attempted_at")?);
            if let Some(ts) = row.try_get::<Option<String>, _>("ts")?.and_then(|ts| ts.parse().ok())
            {
                return Ok(Some(PostedMessage { channel, ts, at }));
            }
            if row.try_get::<i64, _>("in_flight")? == 1 && now < at + millis(PATIENCE + TIMEOUT) {
                self.clock.sleep_until(now + 100).await;
                continue;
            }
            match self.recover(key, &channel, thread, at).await {
                Ok(None) => {}
                Err(fault)
                    if !fault.is_thread_deleted() && !matches!(fault, SlackError::Database(_)) =>
                {
                    let cause = format!("the earlier attempt cannot be looked for. {fault}");
                    return Err(SlackError::OutcomeUnknown(cause));
                }
                outcome => return outcome,
            }
            if now < at + millis(SETTLED) {
                return Err(SlackError::OutcomeUnknown(
                    "the earlier attempt has not shown up yet".into(),
                ));
            }
            let forget = Sql::new(
                "DELETE FROM posts WHERE post_key = ? AND attempted_at = ? AND ts IS NULL",
            );
            self.database.write(forget.bind(key).bind(at)).await?;
        }
    }

    /// Looks for a post that Slack did not confirm.
    async fn recover(
        &self,
        key: &str,
        channel: &str,
        thread: Option<Ts>,
        at: i64,
    ) -> Result<Option<PostedMessage>, SlackError> {
        let (method, bound, ts) = match thread {
            Some(parent) => ("conversations.replies", "ts", parent),
            None => {
                ("conversations.history", "oldest", Ts::default().plus_millis(at - CLOCK_MARGIN))
            }
        };
        let mut cursor = Some(String::new());
        while let Some(place) = cursor {
            let page = self
                .call(
                    method,
                    &[
                        ("channel", channel),
                        (bound, &ts.to_string()),
                        ("latest", &Ts::beyond(at).to_string()),
                        ("limit", "200"),
                        ("cursor", &place),
                    ],
                )
                .await?;
            let found = list(&page, "messages")
                .find(|message| message.pointer("/blocks/0/block_id") == Some(&key.into()));
            if let Some(ts) = found.and_then(|message| message.get("ts")?.as_str()?.parse().ok()) {
                return self.record(key, channel, ts, at).await.map(Some);
            }
            cursor = next_cursor(&page);
        }
        Ok(None)
    }

    async fn record(
        &self,
        key: &str,
        channel: &str,
        ts: Ts,
        at: i64,
    ) -> Result<PostedMessage, SlackError> {
        let changes = [
            ("ts", (&ts.to_string()).into()),
            ("attempted_at", at.into()),
            ("in_flight", 0.into()),
        ];
        self.database
            .write(Sql::update("posts", changes).push("WHERE post_key = ?").bind(key))
            .await?;
        Ok(PostedMessage { channel: channel.to_owned(), ts, at })
    }

    /// A message that someone has deleted needs no update.
    pub(crate) async fn update(
        &self,
        posted: &PostedMessage,
        card: &OutgoingMessage,
    ) -> Result<(), SlackError> {
        let arguments = [
            ("channel", &*posted.channel),
            ("ts", &posted.ts.to_string()),
            ("text", &card.text),
            ("blocks", &to_json(&card.blocks)),
        ];
        match self.call("chat.update", &[&arguments[..], &INERT].concat()).await {
            Err(error) if !error.is("message_not_found") => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether the reaction is new.
    pub(crate) async fn react(
        &self,
        channel: &str,
        ts: Ts,
        emoji: &str,
    ) -> Result<bool, SlackError> {
        match self
            .call(
                "reactions.add",
                &[("channel", channel), ("timestamp", &ts.to_string()), ("name", emoji)],
            )
            .await
        {
            Err(error) if error.is("already_reacted") => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// If Slack is too busy to say, this gives the link that works in any workspace.
    pub(crate) async fn permalink(
        &self,
        PostedMessage { channel, ts, .. }: &PostedMessage,
    ) -> String {
        let reply = self
            .call_by(
                0,
                "chat.getPermalink",
                &[("channel", channel), ("message_ts", &ts.to_string())],
            )
            .await;
        let general = |_| {
            format!("https://slack.com/archives/{channel}/p{}", ts.to_string().replace('.', ""))
        };
        reply.and_then(|reply| text_at(&reply, "/permalink")).unwrap_or_else(general)
    }
}
