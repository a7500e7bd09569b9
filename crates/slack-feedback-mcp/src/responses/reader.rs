//! Deciding what to read from Slack for one question, so as to make few calls.
//!
//! With few active questions, each fetch reads the channel and the threads. With many, they share one
//! transcript of the channel, which shows whose threads have changed. The other threads are read in
//! rotation, so that edits are still seen. What is too old for the shared transcript is a question's
//! backlog, which is read less often.

use std::time::Duration;

use store::Timestamp;

use super::{later_replies::LATER_REPLY_PERIOD, observation::Observation};
use crate::{
    clock::Clock,
    db::QuestionStore,
    model::{Question, Stage},
    slack::{History, MessageRange, PostedMessage, SlackError, Transcript, Ts},
    waiting::CALL_TIMEOUT,
};

/// Above this many active questions, they share transcripts.
pub(super) const SHARING_THRESHOLD: u32 = 3;
/// The longest `channel_window` that a check can ask for.
const MAX_CHANNEL_WINDOW: Duration = Duration::from_mins(5);
/// How long a shared transcript is used before it is read again.
const SHARED_TTL: Duration = Duration::from_secs(3);
/// The age from which the agent is told that a shared transcript is out of date.
const STALE_AFTER: Duration = Duration::from_secs(15);
/// The time between reads of an unchanged thread, for each active question. It leaves half of the rate
/// limit to threads that have changed.
const ROTATION_INTERVAL: Duration = Duration::from_secs(3);

/// Collects the transcripts of one fetch.
pub(super) struct Reader<'a> {
    pub(super) history: &'a History,
    pub(super) questions: &'a QuestionStore,
    pub(super) clock: &'a Clock,
    pub(super) question: &'a Question,
    /// The number of everyone's active questions.
    pub(super) active: u32,
    /// Whether this fetch shares transcripts with them.
    pub(super) is_sharing: bool,
    /// A transcript that started at this time or later is fresh.
    pub(super) fresh_since: Timestamp,
    /// When to stop waiting for the rate limiter.
    pub(super) rate_limit_deadline: Timestamp,
    /// When to stop waiting for anything.
    pub(super) deadline: Timestamp,
    pub(super) observation: Observation,
}

/// Whether a cached transcript may stand in for a failed read without the agent being told.
#[derive(Clone, Copy)]
enum Fallback {
    Always,
    /// Only if it started at this time or later.
    Since(Timestamp),
    Never,
}

impl Reader<'_> {
    /// Reads the question's channels and threads. `with_channel` asks for all of the channels' messages
    /// since the question.
    pub(super) async fn read_all(mut self, with_channel: bool) -> Result<Observation, SlackError> {
        let first_posts = self.question.first_in_each_channel();
        for first in &first_posts {
            self.read_channel(first, with_channel).await?;
        }
        self.read_threads().await?;
        for first in &first_posts {
            if self.question.has_ended() {
                self.read_after_end(first).await?;
            } else if with_channel {
                self.read_backlog(first).await?;
            }
        }
        Ok(self.observation)
    }

    async fn read_channel(
        &mut self,
        first: &PostedMessage,
        wants_recent: bool,
    ) -> Result<(), SlackError> {
        let (since, fallback) = if self.is_sharing {
            (self.fresh_since - SHARED_TTL, Fallback::Since(self.fresh_since - STALE_AFTER))
        } else {
            (self.fresh_since, Fallback::Since(self.fresh_since))
        };
        let channel = &first.channel;
        if wants_recent || self.is_sharing {
            let oldest = self.recent_start(first).await?;
            let range = MessageRange::Recent { channel: channel.clone(), oldest };
            let transcript = self.read(&range, since, fallback).await?;
            self.observation.add(channel, None, transcript);
        }
        // The shared transcript may have been read for a later question, or truncated.
        if let Some(oldest) = required_start(self.question, first)
            && self.observation.of_channel(channel).all(|transcript| transcript.oldest > oldest)
        {
            let range = MessageRange::Since { channel: channel.clone(), oldest };
            let transcript = self.read(&range, since, fallback).await?;
            self.observation.add(channel, None, transcript);
        }
        Ok(())
    }

    /// Returns where a channel's shared transcript starts. It covers the longest `channel_window` and,
    /// with many active questions, all of them.
    async fn recent_start(&self, first: &PostedMessage) -> store::Result<Ts> {
        let mut start = self.clock.now() - MAX_CHANNEL_WINDOW;
        if self.active > SHARING_THRESHOLD
            && let Some(oldest) = self.questions.oldest_active().await?
        {
            start = start.min(oldest);
        }
        // A margin, because each post gives a slightly different offset of Slack's clock.
        Ok(first.slack_time(start - STALE_AFTER))
    }

    /// Reads the messages between `first` and the start of the shared transcript.
    async fn read_backlog(&mut self, first: &PostedMessage) -> Result<(), SlackError> {
        let transcripts = self.observation.of_channel(&first.channel);
        let Some(shared) = transcripts.min_by_key(|transcript| transcript.oldest) else {
            return Ok(());
        };
        let gap_end = shared.oldest;
        if gap_end <= first.ts {
            return Ok(());
        }
        // An overlap keeps the backlog usable while the shared transcript's start moves on.
        let latest = if shared.is_truncated { gap_end } else { first.slack_time(self.fresh_since) };
        let range =
            MessageRange::Backlog { channel: first.channel.clone(), oldest: first.ts, latest };
        let mut backlog = self.history.cached(&range).await?;
        let closes_gap =
            |backlog: &Transcript| backlog.latest.is_some_and(|latest| latest >= gap_end);
        // It is read again for edits and deletions, and less often the more that costs.
        let ttl = STALE_AFTER.saturating_mul(self.active.max(1)).saturating_mul(backlog.pages);
        if !closes_gap(&backlog) {
            backlog = self.read(&range, backlog.superseded_from(), Fallback::Never).await?;
        } else if backlog.started_at < self.fresh_since - ttl {
            backlog = self.read(&range, backlog.superseded_from(), Fallback::Always).await?;
        }
        self.observation.is_truncated |= backlog.is_truncated || !closes_gap(&backlog);
        self.observation.add(&first.channel, None, backlog);
        Ok(())
    }

    /// Reads the channel messages that may be later replies.
    async fn read_after_end(&mut self, first: &PostedMessage) -> Result<(), SlackError> {
        let question = self.question;
        let Some(end) = question.ended_at().filter(|_| !question.is_direct(&first.channel)) else {
            return Ok(());
        };
        let oldest = match &question.progress.stage {
            Stage::Answered(confirmation) => confirmation.read_from,
            // From before the last read of the call that closed it.
            _ => first.slack_time(end - CALL_TIMEOUT),
        };
        let period_end = end + LATER_REPLY_PERIOD;
        let range = MessageRange::Backlog {
            channel: first.channel.clone(),
            oldest: oldest.max(first.ts),
            latest: first.slack_time(period_end),
        };
        let since = self.fresh_since.min(period_end);
        let transcript = self.read(&range, since, Fallback::Since(since)).await?;
        self.observation.is_truncated |= transcript.is_truncated;
        self.observation.add(&first.channel, None, transcript);
        Ok(())
    }

    /// Reads the threads, stalest first, so that fetches which hit the rate limit get to each in turn.
    async fn read_threads(&mut self) -> Result<(), SlackError> {
        let mut threads = Vec::new();
        for (post, parent) in self.question.threads() {
            let range = MessageRange::Thread { channel: post.channel.clone(), parent };
            threads.push((self.history.cached(&range).await?, range, post, parent));
        }
        threads.sort_by_key(|(cached, ..)| cached.started_at);
        let due_before = self.fresh_since - ROTATION_INTERVAL * self.active;
        for (cached, range, post, parent) in threads {
            let has_replies = cached.messages.len() > 1;
            let transcript = if !self.is_sharing || self.has_changed(post, parent, &cached) {
                self.read(&range, self.fresh_since, Fallback::Since(self.fresh_since)).await?
            } else if has_replies && cached.started_at < due_before {
                self.read(&range, self.fresh_since, Fallback::Always).await?
            } else {
                cached
            };
            self.observation.add(&post.channel, Some(parent), transcript);
        }
        Ok(())
    }

    /// Whether the thread under `parent` may have changed since `cached`, going by the channel's transcript.
    fn has_changed(&self, post: &PostedMessage, parent: Ts, cached: &Transcript) -> bool {
        let Some(channel) = self.observation.of_channel(&post.channel).next() else { return true };
        let known_replies = cached.message(parent).and_then(|parent| parent.replies);
        match channel.message(parent) {
            _ if cached.is_invalidated => true,
            Some(parent) => {
                parent.replies != known_replies && channel.started_at >= cached.started_at
            }
            // The parent is too new for the channel's transcript, or else too old or deleted.
            None => channel.started_at > post.at,
        }
    }

    /// Returns a transcript that started at `since` or later. After a transient error it returns the
    /// cached one, and notes the error unless `fallback` accepts that.
    async fn read(
        &mut self,
        range: &MessageRange,
        since: Timestamp,
        fallback: Fallback,
    ) -> Result<Transcript, SlackError> {
        let reading = self.history.read(range, since, self.rate_limit_deadline);
        let error = match self.clock.timeout_at(self.deadline, reading).await {
            Some(Err(error)) if error.retry_after().is_some() => error,
            Some(outcome) => return outcome,
            None => SlackError::ReadFailed("it is slow to answer".into()),
        };
        let cached = self.history.cached(range).await?;
        let is_acceptable = match fallback {
            Fallback::Always => true,
            Fallback::Since(time) => cached.started_at >= time,
            Fallback::Never => false,
        };
        let noted = &mut self.observation.read_error;
        if !is_acceptable
            && noted.as_ref().is_none_or(|noted| noted.retry_after() < error.retry_after())
        {
            *noted = Some(error);
        }
        Ok(cached)
    }
}

/// Returns the message from which every one counts, however old, in the channel of `first`.
fn required_start(question: &Question, first: &PostedMessage) -> Option<Ts> {
    match &question.progress.stage {
        _ if question.is_direct(&first.channel) => Some(first.ts),
        Stage::Confirming(confirmation) => Some(confirmation.read_from.max(first.ts)),
        _ => None,
    }
}
