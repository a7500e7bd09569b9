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
pub(crate) enum Place {
    /// Its top-level messages and broadcasts, back to about a time: all questions share it.
    Channel(String, Ts),
    /// The same, back to exactly this message, however many pages that takes.
    Stretch(String, Ts),
    /// The same, from a message to about a later time.
    Backlog(String, Ts, Ts),
    /// A message and its replies.
    Thread(String, Ts),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// Whatever happened before this is in it.
    pub(crate) started_at: i64,
    /// Nothing is known about earlier messages.
    pub(crate) oldest: Ts,
    /// Nor about later ones, for a backlog.
    #[serde(default)]
    pub(crate) latest: Option<Ts>,
    /// Whether there were too many pages, so that `oldest` is later than was asked.
    #[serde(default)]
    pub(crate) is_cut: bool,
    /// Oldest first.
    pub(crate) messages: Vec<Message>,
    /// Whether Slack has told of a change since.
    #[serde(skip)]
    pub(crate) is_outdated: bool,
    cursor: Option<String>,
    pub(crate) pages: u32,
}

impl Place {
    fn key(&self) -> String {
        match self {
            Self::Channel(channel, _) => channel.clone(),
            Self::Stretch(channel, ts) => format!("{channel} from {ts}"),
            Self::Backlog(channel, ts, _) => format!("{channel} after {ts}"),
            Self::Thread(channel, ts) => format!("{channel} {ts}"),
        }
    }

    fn max_pages(&self) -> u32 {
        match self {
            Self::Channel(..) => MAX_CHANNEL_PAGES,
            Self::Backlog(..) => MAX_BACKLOG_PAGES,
            Self::Stretch(..) | Self::Thread(..) => u32::MAX,
        }
    }
}

impl Reading {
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
    pub(crate) async fn last_reading(&self, place: &Place) -> store::Result<Reading> {
        let select =
            Sql::new("SELECT whole, touched_at FROM readings WHERE place = ?").bind(&place.key());
        let Some(row) = self.database.read(select).await?.pop() else {
            return Ok(Reading::default());
        };
        let reading = from_json::<Option<Reading>>(&row, "whole")?.unwrap_or_default();
        Ok(Reading {
            is_outdated: row.try_get::<i64, _>("touched_at")? >= reading.started_at,
            ..reading
        })
    }

    /// A reading that started no earlier than `since`, by us or by another. Waits until `deadline`.
    pub(crate) async fn read(
        self: &Arc<Self>,
        place: &Place,
        since: i64,
        deadline: i64,
    ) -> Result<Reading, SlackError> {
        loop {
            let last = self.last_reading(place).await?;
            if last.started_at >= since {
                return Ok(last);
            }
            // In a task of its own, or a caller that hangs up would leave the others locked out.
            let page = tokio::spawn(Arc::clone(self).read_page(place.clone(), deadline)).await;
            if !page.map_err(|error| SlackError::Unread(error.to_string()))?? {
                if self.clock.now() >= deadline {
                    return Err(SlackError::Busy(WHILE_LEASED));
                }
                self.clock.sleep_until(self.clock.after(WHILE_LEASED)).await;
            }
        }
    }

    pub(crate) async fn mark_changed(&self, place: &Place) -> store::Result<()> {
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
    async fn read_page(self: Arc<Self>, place: Place, deadline: i64) -> Result<bool, SlackError> {
        let (now, key) = (self.clock.now(), place.key());
        let lease = deadline.max(now) + 2 * store::millis(TIMEOUT);
        let claim =
            Sql::insert("readings", [("place", (&key).into()), ("leased_until", lease.into())])
                .push("ON CONFLICT (place) DO UPDATE SET leased_until = excluded.leased_until")
                .push("WHERE readings.leased_until <= ? RETURNING partial");
        let Some(row) = self.database.write(claim.bind(now)).await?.pop() else { return Ok(false) };
        let mut reading = from_json::<Option<Reading>>(&row, "partial")?.unwrap_or_default();

        let outcome = self.extend(&mut reading, &place, deadline).await;
        let mut changes = vec![("leased_until", now.into())];
        match (&outcome, &reading.cursor) {
            (Ok(()), None) => changes
                .extend([("whole", (&to_json(&reading)).into()), ("partial", None::<&str>.into())]),
            (Ok(()), Some(_)) => changes.push(("partial", (&to_json(&reading)).into())),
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
        reading: &mut Reading,
        place: &Place,
        deadline: i64,
    ) -> Result<(), SlackError> {
        let own_user = self.own_user().await?;
        if reading.pages == 0 {
            reading.started_at = self.clock.now();
            (reading.oldest, reading.latest) = match place {
                Place::Channel(_, oldest) | Place::Stretch(_, oldest) => (*oldest, None),
                Place::Backlog(_, oldest, latest) => (*oldest, Some(*latest)),
                Place::Thread(..) => (Ts::default(), None),
            };
        }
        let (method, channel, (bound, ts)) = match place {
            Place::Channel(channel, _)
            | Place::Stretch(channel, _)
            | Place::Backlog(channel, ..) => {
                ("conversations.history", channel, ("oldest", reading.oldest))
            }
            Place::Thread(channel, ts) => ("conversations.replies", channel, ("ts", *ts)),
        };
        let cursor = reading.cursor.as_deref().unwrap_or_default();
        let latest = reading.latest.unwrap_or(Ts::beyond(reading.started_at));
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
        reading
            .messages
            .extend(list(&page, "messages").filter_map(|json| Message::read(json, own_user)));
        reading.messages.sort_by_key(|message| message.ts);
        // Later pages of a thread may repeat its parent.
        reading.messages.dedup_by_key(|message| message.ts);
        (reading.cursor, reading.pages) = (next_cursor(&page), reading.pages + 1);

        let reached = reading.messages.first().map(|message| message.ts);
        if !matches!(place, Place::Thread(..)) && reading.cursor.is_some() {
            if reached.is_some_and(|ts| ts < reading.oldest) {
                reading.cursor = None;
            } else if reading.pages >= place.max_pages() {
                reading.is_cut = true;
                (reading.cursor, reading.oldest) = (None, reached.unwrap_or(reading.oldest));
            }
        }
        Ok(())
    }
}
