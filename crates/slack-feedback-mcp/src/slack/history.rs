//! Reading channels and threads, through a cache that all questions and replicas share.
//!
//! A range is always read again from its start, because an edit or a deletion leaves no newer message.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use slack_api::{
    SlackError, TIMEOUT, Ts,
    reply::{list, next_cursor},
};
use store::{Database, FromRow, Json, Rows, Sql, Timestamp};

use super::{api::WebApi, directory::Directory, message::Message};
use crate::{clock::Clock, json};

/// The page limit of [`MessageRange::Recent`]. Questions that are further back have their threads
/// read one by one.
const MAX_RECENT_PAGES: u32 = 5;
const MAX_BACKLOG_PAGES: u32 = 20;
/// How often to look at the cache while another caller is reading the same range.
const LEASE_POLL_INTERVAL: Duration = Duration::from_millis(200);
const CACHE_TTL: Duration = Duration::from_hours(1);

/// Reads messages from Slack, and caches them in the `readings` table.
#[derive(Clone)]
pub(crate) struct History {
    pub(crate) api: Arc<WebApi>,
    pub(crate) directory: Arc<Directory>,
    pub(crate) database: Database,
    pub(crate) clock: Clock,
}

/// The messages to read. A range other than a thread has top-level messages and broadcasts.
#[derive(Clone, Debug)]
pub(crate) enum MessageRange {
    /// A channel's newest messages, back to about `oldest`. All questions share its cache entry.
    Recent { channel: String, oldest: Ts },
    /// A channel's messages back to exactly `oldest`, however many pages that takes.
    Since { channel: String, oldest: Ts },
    /// A channel's messages from `oldest` to about `latest`.
    Backlog { channel: String, oldest: Ts, latest: Ts },
    /// A message and its replies.
    Thread { channel: String, parent: Ts },
}

/// The messages of a range, as they were when it was read. Its JSON is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// When the read started, so it has whatever happened earlier. The epoch if it was never read.
    pub(crate) started_at: Timestamp,
    /// The lower bound. Nothing is known about earlier messages.
    pub(crate) oldest: Ts,
    /// The upper bound, for a backlog.
    #[serde(default)]
    pub(crate) latest: Option<Ts>,
    /// Whether there were too many pages, so that `oldest` is later than was asked.
    #[serde(default, rename = "is_cut")]
    pub(crate) is_truncated: bool,
    /// The messages, oldest first.
    pub(crate) messages: Vec<Message>,
    /// Whether Socket Mode has reported a change since the read started.
    #[serde(skip)]
    pub(crate) is_invalidated: bool,
    /// The cursor of the next page, while the transcript is incomplete.
    cursor: Option<String>,
    pub(crate) pages: u32,
}

#[derive(FromRow)]
struct CacheEntry {
    /// The last complete transcript.
    whole: Option<Json<Transcript>>,
    touched_at: Timestamp,
}

impl MessageRange {
    fn cache_key(&self) -> String {
        match self {
            Self::Recent { channel, .. } => channel.clone(),
            Self::Since { channel, oldest } => format!("{channel} from {oldest}"),
            Self::Backlog { channel, oldest, .. } => format!("{channel} after {oldest}"),
            Self::Thread { channel, parent } => format!("{channel} {parent}"),
        }
    }

    fn max_pages(&self) -> u32 {
        match self {
            Self::Recent { .. } => MAX_RECENT_PAGES,
            Self::Backlog { .. } => MAX_BACKLOG_PAGES,
            Self::Since { .. } | Self::Thread { .. } => u32::MAX,
        }
    }
}

impl Transcript {
    /// Returns the transcript of a range that was never read.
    fn empty() -> Self {
        Self {
            started_at: Timestamp::UNIX_EPOCH,
            oldest: Ts::default(),
            latest: None,
            is_truncated: false,
            messages: Vec::new(),
            is_invalidated: false,
            cursor: None,
            pages: 0,
        }
    }

    /// Whether a top-level message with this `ts` is within its bounds.
    pub(crate) fn covers(&self, ts: Ts) -> bool {
        ts >= self.oldest && self.latest.is_none_or(|latest| ts <= latest)
    }

    pub(crate) fn message(&self, ts: Ts) -> Option<&Message> {
        self.messages.get(self.messages.binary_search_by_key(&ts, |message| message.ts).ok()?)
    }

    /// Returns the earliest start of a read that is newer than this one.
    pub(crate) fn superseded_from(&self) -> Timestamp {
        self.started_at + Duration::from_millis(1)
    }
}

impl History {
    /// Returns the last complete transcript of `range`, however old, or an empty one.
    pub(crate) async fn cached(&self, range: &MessageRange) -> store::Result<Transcript> {
        let select = Sql::new("SELECT whole, touched_at FROM readings WHERE place = ?")
            .bind(&range.cache_key());
        let Some(CacheEntry { whole: Some(Json(transcript)), touched_at }) =
            self.database.read(select).await?.optional()?
        else {
            return Ok(Transcript::empty());
        };
        Ok(Transcript { is_invalidated: touched_at >= transcript.started_at, ..transcript })
    }

    /// Returns a transcript that was started at `since` or later, by this caller or another. Waits
    /// for the rate limiter, and for another caller's read, until `deadline`.
    pub(crate) async fn read(
        &self,
        range: &MessageRange,
        since: Timestamp,
        deadline: Timestamp,
    ) -> Result<Transcript, SlackError> {
        loop {
            let cached = self.cached(range).await?;
            if cached.started_at >= since {
                return Ok(cached);
            }
            // In a task of its own, or a caller that hangs up would leave the lease held.
            let task = tokio::spawn(self.clone().read_next_page(range.clone(), deadline));
            let got_lease =
                task.await.map_err(|error| SlackError::ReadFailed(error.to_string()))??;
            if !got_lease {
                if self.clock.now() >= deadline {
                    return Err(SlackError::RateLimited(LEASE_POLL_INTERVAL));
                }
                self.clock.sleep_until(self.clock.now() + LEASE_POLL_INTERVAL).await;
            }
        }
    }

    /// Marks the cached transcript of `range` as out of date.
    pub(crate) async fn invalidate(&self, range: &MessageRange) -> store::Result<()> {
        let touch =
            Sql::new("UPDATE readings SET touched_at = ? WHERE place = ?").bind(self.clock.now());
        self.database.write(touch.bind(&range.cache_key())).await.map(drop)
    }

    /// Deletes old transcripts. They hold other people's messages, and can be read again.
    pub(crate) async fn evict_expired(&self) -> store::Result<()> {
        let delete = Sql::new("DELETE FROM readings WHERE leased_until < ?")
            .bind(self.clock.now() - CACHE_TTL);
        self.database.write(delete).await.map(drop)
    }

    /// Adds a page to the incomplete transcript of `range`, under a lease. Returns false if another
    /// caller holds the lease.
    async fn read_next_page(
        self,
        range: MessageRange,
        deadline: Timestamp,
    ) -> Result<bool, SlackError> {
        let (now, key) = (self.clock.now(), range.cache_key());
        let leased_until = deadline.max(now) + 2 * TIMEOUT;
        let lease = Sql::insert(
            "readings",
            [("place", (&key).into()), ("leased_until", leased_until.into())],
        )
        .push("ON CONFLICT (place) DO UPDATE SET leased_until = excluded.leased_until")
        .push("WHERE readings.leased_until <= ? RETURNING partial")
        .bind(now);
        let Some(partial) =
            self.database.write(lease).await?.optional_scalar::<Option<Json<Transcript>>>()?
        else {
            return Ok(false);
        };
        let mut transcript = partial.map_or_else(Transcript::empty, |Json(partial)| partial);

        let outcome = self.append_page(&mut transcript, &range, deadline).await;
        let no_partial = ("partial", None::<&str>.into());
        let mut changes = vec![("leased_until", now.into())];
        match (&outcome, &transcript.cursor) {
            (Ok(()), None) => changes.extend([("whole", json::to_param(&transcript)?), no_partial]),
            (Ok(()), Some(_)) => changes.push(("partial", json::to_param(&transcript)?)),
            (Err(SlackError::Refused { .. }), _) => changes.push(no_partial),
            (Err(_), _) => {}
        }
        let release = Sql::update("readings", changes).push("WHERE place = ? AND leased_until = ?");
        self.database.write(release.bind(&key).bind(leased_until)).await?;
        match outcome {
            // The partial transcript is gone, so the next attempt starts again.
            Err(error) if error.is("invalid_cursor") => Ok(true),
            outcome => outcome.map(|()| true),
        }
    }

    async fn append_page(
        &self,
        transcript: &mut Transcript,
        range: &MessageRange,
        deadline: Timestamp,
    ) -> Result<(), SlackError> {
        let own_user = self.directory.own_user().await?;
        if transcript.pages == 0 {
            transcript.started_at = self.clock.now();
            (transcript.oldest, transcript.latest) = match *range {
                MessageRange::Recent { oldest, .. } | MessageRange::Since { oldest, .. } => {
                    (oldest, None)
                }
                MessageRange::Backlog { oldest, latest, .. } => (oldest, Some(latest)),
                MessageRange::Thread { .. } => (Ts::default(), None),
            };
        }
        let (method, channel, (bound, ts)) = match range {
            MessageRange::Recent { channel, .. }
            | MessageRange::Since { channel, .. }
            | MessageRange::Backlog { channel, .. } => {
                ("conversations.history", channel, ("oldest", transcript.oldest))
            }
            MessageRange::Thread { channel, parent } => {
                ("conversations.replies", channel, ("ts", *parent))
            }
        };
        let cursor = transcript.cursor.as_deref().unwrap_or_default();
        let latest = transcript.latest.unwrap_or(Ts::upper_bound(transcript.started_at));
        let arguments = [
            ("channel", &**channel),
            (bound, &ts.to_string()),
            ("latest", &latest.to_string()),
            ("inclusive", "true"),
            ("limit", "200"),
            ("cursor", cursor),
        ];
        let page = match self.api.call_by(deadline, method, &arguments).await {
            Err(error) if error.is("thread_not_found") => serde_json::Value::Null,
            page => page?,
        };
        transcript
            .messages
            .extend(list(&page, "messages").filter_map(|json| Message::parse(json, own_user)));
        transcript.messages.sort_by_key(|message| message.ts);
        // Later pages of a thread may repeat its parent.
        transcript.messages.dedup_by_key(|message| message.ts);
        (transcript.cursor, transcript.pages) = (next_cursor(&page), transcript.pages + 1);

        let reached = transcript.messages.first().map(|message| message.ts);
        if !matches!(range, MessageRange::Thread { .. }) && transcript.cursor.is_some() {
            if reached.is_some_and(|ts| ts < transcript.oldest) {
                transcript.cursor = None;
            } else if transcript.pages >= range.max_pages() {
                transcript.is_truncated = true;
                (transcript.cursor, transcript.oldest) =
                    (None, reached.unwrap_or(transcript.oldest));
            }
        }
        Ok(())
    }
}
