//! Finding a question's responses with as few calls as will do.
//!
//! With a few questions, each look reads the channel and the thread. With many, they share one
//! reading of the channel, which shows whose threads have moved; the other threads take turns, so
//! that edits are still seen. What is too old for the shared reading is a question's backlog, which
//! is read less often.

use std::time::Duration;

use store::{Row, Sql};

use crate::{
    desk::{CALL_TIMEOUT, Desk},
    model::question::{Question, Stage},
    responses::later_replies::LATER_REPLY_PERIOD,
    responses::observation::Observation,
    slack::{IS_ASKING, MessageRange, PostedMessage, SlackError, Transcript, Ts},
};

pub(crate) const LONGEST_WINDOW: Duration = Duration::from_mins(5);
/// Up to this many questions are read one by one.
const FEW: i64 = 3;
/// How long a look waits for the budget, when it waits at all.
const PATIENCE: Duration = Duration::from_secs(3);
/// For all of a look's calls together.
const LONGEST_LOOK: Duration = Duration::from_secs(12);

// In milliseconds.
/// A question counts as being asked about for this long after a check.
const ACTIVE_FOR: i64 = 60_000;
const SHARED_FOR: i64 = 3000;
/// Past this, the agent is told that a reading is behind.
const CURRENT_FOR: i64 = 15_000;
/// For each active question, which leaves half of the budget to threads that have moved.
const TURN: i64 = 3000;

#[derive(Clone, Copy, Default)]
pub(crate) struct FetchOptions {
    /// Whether the channels' messages since the question are wanted.
    pub(crate) with_channel: bool,
    /// When something will be decided on it, every reading must have started at this time or later.
    /// Otherwise they are as fresh as the budget allows.
    pub(crate) fresh_since: Option<i64>,
    /// When the caller can wait no longer.
    pub(crate) cutoff: Option<i64>,
}

/// A look that is under way.
struct Listener<'a> {
    desk: &'a Desk,
    question: &'a Question,
    observation: Observation,
    /// How many questions are being asked about.
    active: i64,
    /// Whether readings are shared with them.
    is_crowded: bool,
    /// A reading that started at this time or later is fresh.
    since: i64,
    /// Until when it waits for the budget, and for anything at all.
    patience: i64,
    cutoff: i64,
}

impl Listener<'_> {
    async fn channel(
        &mut self,
        posted: &PostedMessage,
        wants_recent: bool,
    ) -> Result<(), SlackError> {
        let (since, current) = if self.is_crowded {
            (self.since - SHARED_FOR, self.since - CURRENT_FOR)
        } else {
            (self.since, self.since)
        };
        let channel = &posted.channel;
        if wants_recent || self.is_crowded {
            let horizon = self.desk.horizon(posted, self.active > FEW).await?;
            let transcript =
                self.read(&MessageRange::Channel(channel.clone(), horizon), since, current).await?;
            self.observation.add(channel, None, transcript);
        }
        // The shared reading may have been made for a later question, or cut short.
        if let Some(reach) = reach(self.question, posted)
            && self.observation.of_channel(channel).all(|transcript| transcript.oldest > reach)
        {
            let transcript =
                self.read(&MessageRange::Since(channel.clone(), reach), since, current).await?;
            self.observation.add(channel, None, transcript);
        }
        Ok(())
    }

    /// Reads what was said between `first` and the start of the shared reading.
    async fn backlog(&mut self, first: &PostedMessage) -> Result<(), SlackError> {
        let transcripts = self.observation.of_channel(&first.channel);
        let Some(shared) = transcripts.min_by_key(|transcript| transcript.oldest) else {
            return Ok(());
        };
        let gap_end = shared.oldest;
        if gap_end <= first.ts {
            return Ok(());
        }
        // Otherwise it overlaps the shared reading, so that it will do while that moves on.
        let latest = if shared.is_truncated { gap_end } else { first.slack_time(self.since) };
        let place = MessageRange::Backlog(first.channel.clone(), first.ts, latest);
        let mut transcript = self.desk.slack.last_reading(&place).await?;
        let closes_gap =
            |transcript: &Transcript| transcript.latest.is_some_and(|latest| latest >= gap_end);
        // It is read again for edits and deletions, and less often the more that costs.
        let keeps_for = CURRENT_FOR * self.active.max(1) * i64::from(transcript.pages);
        if !closes_gap(&transcript) || transcript.started_at < self.since - keeps_for {
            let current = if closes_gap(&transcript) { 0 } else { i64::MAX };
            transcript = self.read(&place, transcript.started_at + 1, current).await?;
        }
        self.observation.is_truncated |= transcript.is_truncated || !closes_gap(&transcript);
        self.observation.add(&first.channel, None, transcript);
        Ok(())
    }

    /// Reads what was said in the channel soon after the question ended.
    async fn after_end(&mut self, first: &PostedMessage) -> Result<(), SlackError> {
        let question = self.question;
        let Some(end) = question.ended_at().filter(|_| !question.is_direct(&first.channel)) else {
            return Ok(());
        };
        let oldest = match &question.progress.stage {
            Stage::Answered(confirmation) => confirmation.read_from,
            // From before the last look of the call that closed it.
            _ => first.slack_time(end - store::millis(CALL_TIMEOUT)),
        };
        let last = end + LATER_REPLY_PERIOD;
        let place = MessageRange::Backlog(
            first.channel.clone(),
            oldest.max(first.ts),
            first.slack_time(last),
        );
        let since = self.since.min(last);
        let transcript = self.read(&place, since, since).await?;
        self.observation.is_truncated |= transcript.is_truncated;
        self.observation.add(&first.channel, None, transcript);
        Ok(())
    }

    /// The stalest goes first, so that looks which run out of budget get to each in turn.
    async fn threads(&mut self) -> Result<(), SlackError> {
        let mut threads = Vec::new();
        for (posted, parent) in self.question.threads() {
            let place = MessageRange::Thread(posted.channel.clone(), parent);
            threads.push((self.desk.slack.last_reading(&place).await?, place, posted, parent));
        }
        threads.sort_by_key(|(last, ..)| last.started_at);
        for (last, place, posted, parent) in threads {
            let has_moved = !self.is_crowded || has_moved(&self.observation, posted, parent, &last);
            let has_its_turn =
                last.messages.len() > 1 && last.started_at < self.since - self.active * TURN;
            let transcript = if has_moved || has_its_turn {
                self.read(&place, self.since, if has_moved { self.since } else { 0 }).await?
            } else {
                last
            };
            self.observation.add(&posted.channel, Some(parent), transcript);
        }
        Ok(())
    }

    /// A reading from `since` on, or else the last one: a hindrance if that is from before `current`.
    async fn read(
        &mut self,
        place: &MessageRange,
        since: i64,
        current: i64,
    ) -> Result<Transcript, SlackError> {
        let Desk { slack, clock, .. } = self.desk;
        let read = clock.by(self.cutoff, slack.read(place, since, self.patience)).await;
        match read.unwrap_or_else(|| Err(SlackError::ReadFailed("it is slow to answer".into()))) {
            Err(fault) if fault.retry_after().is_some() => {
                let (last, worst) =
                    (slack.last_reading(place).await?, &mut self.observation.read_error);
                if last.started_at < current
                    && worst.as_ref().is_none_or(|worst| worst.retry_after() < fault.retry_after())
                {
                    *worst = Some(fault);
                }
                Ok(last)
            }
            read => read,
        }
    }
}

impl Desk {
    pub(crate) async fn listen(
        &self,
        question: &Question,
        look: FetchOptions,
    ) -> Result<Observation, SlackError> {
        let (now, active) = (self.clock.now(), self.count_active(question).await?);
        let is_crowded = active > FEW && look.fresh_since.is_none();
        let cutoff = self.clock.after(LONGEST_LOOK).min(look.cutoff.unwrap_or(i64::MAX));
        let mut listener = Listener {
            desk: self,
            question,
            observation: Observation::default(),
            active,
            is_crowded,
            since: look.fresh_since.unwrap_or(now),
            patience: if is_crowded { now } else { self.clock.after(PATIENCE).min(cutoff) },
            cutoff,
        };
        let firsts = question.first_in_each_channel();
        for first in &firsts {
            listener.channel(first, look.with_channel).await?;
        }
        listener.threads().await?;
        for first in &firsts {
            if question.has_ended() {
                listener.after_end(first).await?;
            } else if look.with_channel {
                listener.backlog(first).await?;
            }
        }

        // Last, so that a click that came while Slack was read is not missed.
        let mut observation = Observation {
            stored: self.stored(&question.id).await?,
            next_questions: self.next_questions(question).await?,
            ..listener.observation
        };
        observation.gather(question);
        self.gather_reactions(question, &mut observation).await;
        Ok(observation)
    }

    async fn next_questions(&self, question: &Question) -> store::Result<Vec<(String, Ts)>> {
        let mut next_questions = Vec::new();
        for PostedMessage { channel, ts, .. } in
            question.progress.posts.iter().map(|post| &post.message)
        {
            let next =
                Sql::new("SELECT ts FROM posts WHERE channel = ? AND ts > ? AND question <> ? AND")
                    .bind(channel)
                    .bind(&ts.to_string())
                    .bind(&question.id)
                    .push(IS_ASKING);
            if let Some(row) = self.database.read(next.push("ORDER BY ts LIMIT 1")).await?.pop() {
                let ts = row.try_get::<String, _>("ts")?.parse().unwrap_or_default();
                next_questions.push((channel.clone(), ts));
            }
        }
        Ok(next_questions)
    }

    /// How many questions are being asked about, this one included.
    async fn count_active(&self, question: &Question) -> store::Result<i64> {
        let now = self.clock.now();
        if question.checked_at < now - ACTIVE_FOR / 2 && !question.has_ended() {
            let mark =
                Sql::new("UPDATE questions SET checked_at = ? WHERE id = ? AND checked_at < ?");
            self.database
                .write(mark.bind(now).bind(&question.id).bind(now - ACTIVE_FOR / 2))
                .await?;
        }
        let count = Sql::new(
            "SELECT count(*) AS count FROM questions WHERE checked_at > ? AND status IN ('open', 'confirming')",
        );
        self.database
            .read(count.bind(now - ACTIVE_FOR))
            .await?
            .first()
            .map_or(Ok(0), |row| row.try_get("count"))
    }

    /// How far back to read a channel: the longest window, and when crowded, every active question.
    async fn horizon(&self, posted: &PostedMessage, is_crowded: bool) -> store::Result<Ts> {
        let mut earliest = self.clock.now() - store::millis(LONGEST_WINDOW);
        if is_crowded {
            let oldest = Sql::new(
                "SELECT coalesce(min(created_at), ?) AS oldest FROM questions WHERE checked_at > ?",
            );
            let rows = self
                .database
                .read(oldest.bind(earliest).bind(self.clock.now() - ACTIVE_FOR))
                .await?;
            earliest =
                earliest.min(rows.first().map_or(Ok(earliest), |row| row.try_get("oldest"))?);
        }
        // Each question ties the clocks together a little differently.
        Ok(posted.slack_time(earliest - CURRENT_FOR))
    }
}

/// From where on every message counts, however old, in the channel where `first` asked.
fn reach(question: &Question, first: &PostedMessage) -> Option<Ts> {
    match &question.progress.stage {
        _ if question.is_direct(&first.channel) => Some(first.ts),
        Stage::Confirming(confirmation) => Some(confirmation.read_from.max(first.ts)),
        _ => None,
    }
}

fn has_moved(
    observation: &Observation,
    asked: &PostedMessage,
    parent: Ts,
    last: &Transcript,
) -> bool {
    let Some(channel) = observation.of_channel(&asked.channel).next() else { return true };
    let known = last.message(parent).and_then(|parent| parent.replies);
    match channel.message(parent) {
        _ if last.is_outdated && last.started_at > 0 => true,
        Some(parent) => parent.replies != known && channel.started_at >= last.started_at,
        // It is too new for the channel's reading, or else too old or deleted.
        None => channel.started_at > asked.at,
    }
}
