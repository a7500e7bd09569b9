//! Reading a channel or a thread, once for everyone who wants it.
//!
//! A reading is always whole, from the start, because an edit or a deletion leaves no newer trace.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use store::{Row, Sql};

use super::{
    Message, Slack, SlackError, Ts,
    api::{TIMEOUT, next_cursor},
    message::list,
};
use crate::desk::{from_json, to_json};

/// Of a channel. Questions that are further back have their threads read one by one.
const MAX_CHANNEL_PAGES: u32 = 5;
const MAX_BACKLOG_PAGES: u32 = 20;
const WHILE_LEASED: Duration = Duration::from_millis(200);
const KEPT_FOR: i64 = 3_600_000;

#[derive(Clone, Debug)]
pub(crate) enum MessageRange {
    /// Its top-level messages and broadcasts, back to about a time: all questions share it.
    Channel(String, Ts),
    /// The same, back to exactly this message, however many pages that takes.
    Since(String, Ts),
    /// The same, from a message to about a later time.
    Backlog(String, Ts, Ts),
    /// A message and its replies.
    Thread(String, Ts),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// Whatever happened before this is in it.
    pub(crate) started_at: i64,
    /// Nothing is known about earlier messages.
    pub(crate) oldest: Ts,
    /// Nor about later ones, for a backlog.
    #[serde(default)]
    pub(crate) latest: Option<Ts>,
    /// Whether there were too many pages, so that `oldest` is later than was asked.
    #[serde(default, rename = "is_cut")]
    pub(crate) is_truncated: bool,
    /// Oldest first.
    pub(crate) messages: Vec<Message>,
    /// Whether Slack has told of a change since.
    #[serde(skip)]
    pub(crate) is_outdated: bool,
    cursor: Option<String>,
    pub(crate) pages: u32,
}

impl MessageRange {
    fn key(&self) -> String {
        match self {
            Self::Channel(channel, _) => channel.clone(),
            Self::Since(channel, ts) => format!("{channel} from {ts}"),
            Self::Backlog(channel, ts, _) => format!("{channel} after {ts}"),
            Self::Thread(channel, ts) => format!("{channel} {ts}"),
        }
    }

    fn max_pages(&self) -> u32 {
        match self {
            Self::Channel(..) => MAX_CHANNEL_PAGES,
            Self::Backlog(..) => MAX_BACKLOG_PAGES,
            Self::Since(..) | Self::Thread(..) => u32::MAX,
        }
    }
}

impl Transcript {
    /// Whether it would have a top-level message of this time.
    pub(crate) fn covers(&self, ts: Ts) -> bool {
        ts >= self.oldest && self.latest.is_none_or(|latest| ts <= latest)
    }

    pub(crate) fn message(&self, ts: Ts) -> Option<&Message> {
        self.messages.get(self.messages.binary_search_by_key(&ts, |message| message.ts).ok()?)
    }
}

impl Slack {
    /// The last whole reading, however old. One that was never made started at 0.
    pub(crate) async fn last_reading(&self, place: &MessageRange) -> store::Result<Transcript> {
        let select =
            Sql::new("SELECT whole, touched_at FROM readings WHERE place = ?").bind(&place.key());
        let Some(row) = self.database.read(select).await?.pop() else {
            return Ok(Transcript::default());
        };
        let transcript = from_json::<Option<Transcript>>(&row, "whole")?.unwrap_or_default();
        Ok(Transcript {
            is_outdated: row.try_get::<i64, _>("touched_at")? >= transcript.started_at,
            ..transcript
        })
    }

    /// A reading that started no earlier than `since`, by us or by another. Waits until `deadline`.
    pub(crate) async fn read(
        self: &Arc<Self>,
        place: &MessageRange,
        since: i64,
        deadline: i64,
    ) -> Result<Transcript, SlackError> {
        loop {
            let last = self.last_reading(place).await?;
            if last.started_at >= since {
                return Ok(last);
            }
            // In a task of its own, or a caller that hangs up would leave the others locked out.
            let page = tokio::spawn(Arc::clone(self).read_page(place.clone(), deadline)).await;
            if !page.map_err(|error| SlackError::ReadFailed(error.to_string()))?? {
                if self.clock.now() >= deadline {
                    return Err(SlackError::RateLimited(WHILE_LEASED));
                }
                self.clock.sleep_until(self.clock.after(WHILE_LEASED)).await;
            }
        }
    }

    pub(crate) async fn mark_changed(&self, place: &MessageRange) -> store::Result<()> {
        let touch =
            Sql::new("UPDATE readings SET touched_at = ? WHERE place = ?").bind(self.clock.now());
        self.database.write(touch.bind(&place.key())).await.map(drop)
    }

    /// Readings hold other people's talk, and can be made again.
    pub(crate) async fn forget_old_readings(&self) -> store::Result<()> {
        let delete = Sql::new("DELETE FROM readings WHERE leased_until < ?")
            .bind(self.clock.now() - KEPT_FOR);
        self.database.write(delete).await.map(drop)
    }

    /// Adds a page to the reading that is under way, unless someone else is doing so.
    async fn read_page(
        self: Arc<Self>,
        place: MessageRange,
        deadline: i64,
    ) -> Result<bool, SlackError> {
        let (now, key) = (self.clock.now(), place.key());
        let lease = deadline.max(now) + 2 * store::millis(TIMEOUT);
        let claim =
            Sql::insert("readings", [("place", (&key).into()), ("leased_until", lease.into())])
                .push("ON CONFLICT (place) DO UPDATE SET leased_until = excluded.leased_until")
                .push("WHERE readings.leased_until <= ? RETURNING partial");
        let Some(row) = self.database.write(claim.bind(now)).await?.pop() else { return Ok(false) };
        let mut transcript = from_json::<Option<Transcript>>(&row, "partial")?.unwrap_or_default();

        let outcome = self.extend(&mut transcript, &place, deadline).await;
        let mut changes = vec![("leased_until", now.into())];
        match (&outcome, &transcript.cursor) {
            (Ok(()), None) => changes.extend([
                ("whole", (&to_json(&transcript)).into()),
                ("partial", None::<&str>.into()),
            ]),
            (Ok(()), Some(_)) => changes.push(("partial", (&to_json(&transcript)).into())),
            (Err(SlackError::Refused { .. }), _) => changes.push(("partial", None::<&str>.into())),
            (Err(_), _) => {}
        }
        let release = Sql::update("readings", changes).push("WHERE place = ? AND leased_until = ?");
        self.database.write(release.bind(&key).bind(lease)).await?;
        match outcome {
            Err(error) if error.is("invalid_cursor") => Ok(true),
            outcome => outcome.map(|()| true),
        }
    }

    async fn extend(
        &self,
        transcript: &mut Transcript,
        place: &MessageRange,
        deadline: i64,
    ) -> Result<(), SlackError> {
        let own_user = self.own_user().await?;
        if transcript.pages == 0 {
            transcript.started_at = self.clock.now();
            (transcript.oldest, transcript.latest) = match place {
                MessageRange::Channel(_, oldest) | MessageRange::Since(_, oldest) => {
                    (*oldest, None)
                }
                MessageRange::Backlog(_, oldest, latest) => (*oldest, Some(*latest)),
                MessageRange::Thread(..) => (Ts::default(), None),
            };
        }
        let (method, channel, (bound, ts)) = match place {
            MessageRange::Channel(channel, _)
            | MessageRange::Since(channel, _)
            | MessageRange::Backlog(channel, ..) => {
                ("conversations.history", channel, ("oldest", transcript.oldest))
            }
            MessageRange::Thread(channel, ts) => ("conversations.replies", channel, ("ts", *ts)),
        };
        let cursor = transcript.cursor.as_deref().unwrap_or_default();
        let latest = transcript.latest.unwrap_or(Ts::beyond(transcript.started_at));
        let arguments = [
            ("channel", &**channel),
            (bound, &ts.to_string()),
            ("latest", &latest.to_string()),
            ("inclusive", "true"),
            ("limit", "200"),
            ("cursor", cursor),
        ];
        let page = match self.call_by(deadline, method, &arguments).await {
            Err(error) if error.is("thread_not_found") => serde_json::Value::Null,
            page => page?,
        };
        transcript
            .messages
            .extend(list(&page, "messages").filter_map(|json| Message::read(json, own_user)));
        transcript.messages.sort_by_key(|message| message.ts);
        // Later pages of a thread may repeat its parent.
        transcript.messages.dedup_by_key(|message| message.ts);
        (transcript.cursor, transcript.pages) = (next_cursor(&page), transcript.pages + 1);

        let reached = transcript.messages.first().map(|message| message.ts);
        if !matches!(place, MessageRange::Thread(..)) && transcript.cursor.is_some() {
            if reached.is_some_and(|ts| ts < transcript.oldest) {
                transcript.cursor = None;
            } else if transcript.pages >= place.max_pages() {
                transcript.is_truncated = true;
                (transcript.cursor, transcript.oldest) =
                    (None, reached.unwrap_or(transcript.oldest));
            }
        }
        Ok(())
    }
}
