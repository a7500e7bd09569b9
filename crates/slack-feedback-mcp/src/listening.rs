//! Finding a question's responses with as few calls as will do.
//!
//! With a few questions, each look reads the channel and the thread. With many, they share one
//! reading of the channel, which shows whose threads have moved; the other threads take turns, so
//! that edits are still seen.

use std::time::Duration;

use store::{Row, Sql};

use crate::{
    desk::Desk,
    question::Question,
    response::{Recorded, Response, Source},
    slack::{Place, Posted, Reading, SlackError, Ts},
};

pub(crate) const LONGEST_WINDOW: Duration = Duration::from_mins(5);
/// Up to this many questions are read one by one.
const FEW: i64 = 3;
/// How long a look waits for the budget, when it waits at all.
const PATIENCE: Duration = Duration::from_secs(3);

// In milliseconds.
/// A question counts as being asked about for this long after a check.
const ACTIVE_FOR: i64 = 60_000;
const SHARED_FOR: i64 = 3000;
/// Past this, the agent is told that a reading is behind.
const CURRENT_FOR: i64 = 15_000;
/// For each active question, which leaves half of the budget to threads that have moved.
const TURN: i64 = 3000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Care {
    /// As the budget allows.
    Routine,
    /// Every thread is read afresh, because something will be decided on it.
    Thorough,
}

#[derive(Default)]
pub(crate) struct Heard {
    /// Oldest first, from anyone, and of channel messages all that the reading has.
    pub(crate) responses: Vec<Response>,
    pub(crate) recorded: Vec<Recorded>,
    /// Each reading with its channel and, for a thread, its parent.
    pub(crate) readings: Vec<(String, Option<Ts>, Reading)>,
    /// Why something that should have been read was not.
    pub(crate) hindrance: Option<SlackError>,
}

impl Heard {
    /// Whether a reading that started after `since`, and that would have this message, does not.
    pub(crate) fn is_deleted_since(&self, response: &Response, since: i64) -> bool {
        self.readings.iter().filter(|(channel, ..)| *channel == response.channel).any(
            |(_, thread, reading)| {
                let would_have_it = match response.source {
                    Source::Thread => *thread == Some(response.asked),
                    Source::Channel => {
                        thread.map_or(response.ts >= reading.oldest, |parent| parent == response.ts)
                    }
                    Source::Button => false,
                };
                would_have_it
                    && reading.started_at >= since
                    && reading.message(response.ts).is_none()
            },
        )
    }

    /// The reading, or else the last one, and a note of why.
    async fn or_last(
        &mut self,
        desk: &Desk,
        place: &Place,
        read: Result<Reading, SlackError>,
        tolerance: i64,
    ) -> Result<Reading, SlackError> {
        match read {
            Err(fault) if fault.retry_after().is_some() => {
                let last = desk.slack.last_reading(place).await?;
                if last.started_at < desk.clock.now() - tolerance
                    && self
                        .hindrance
                        .as_ref()
                        .is_none_or(|worst| worst.retry_after() < fault.retry_after())
                {
                    self.hindrance = Some(fault);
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
        with_channel: bool,
        care: Care,
    ) -> Result<Heard, SlackError> {
        let (now, active) = (self.clock.now(), self.count_active(question).await?);
        let is_crowded = active > FEW && care == Care::Routine;
        let (since, deadline) =
            if is_crowded { (now - SHARED_FOR, now) } else { (now, self.clock.after(PATIENCE)) };
        let mut heard = Heard { recorded: self.recorded(&question.id).await?, ..Heard::default() };

        for posted in question.progress.askings.iter().map(|asking| &asking.posted) {
            let is_read = heard
                .readings
                .iter()
                .any(|(channel, thread, _)| *channel == posted.channel && thread.is_none());
            if (with_channel || is_crowded) && !is_read {
                let place = Place::Channel(
                    posted.channel.clone(),
                    self.horizon(posted, active > FEW).await?,
                );
                let read = self.slack.read(&place, since, deadline).await;
                let reading = heard
                    .or_last(self, &place, read, if is_crowded { CURRENT_FOR } else { 0 })
                    .await?;
                heard.readings.push((posted.channel.clone(), None, reading));
            }
            let place = Place::Thread(posted.channel.clone(), posted.ts);
            let last = self.slack.last_reading(&place).await?;
            let has_moved = !is_crowded || has_moved(&heard, posted, &last);
            let has_its_turn = last.messages.len() > 1 && last.started_at < now - active * TURN;
            let reading = if has_moved || has_its_turn {
                let read = self.slack.read(&place, now, deadline).await;
                heard.or_last(self, &place, read, if has_moved { 0 } else { now }).await?
            } else {
                last
            };
            heard.readings.push((posted.channel.clone(), Some(posted.ts), reading));
        }
        heard.responses = responses(question, &heard);
        Ok(heard)
    }

    /// Adds the thread under a channel message, which shows its edits and reactions however old it is.
    pub(crate) async fn look_at(
        &self,
        heard: &mut Heard,
        message: &Response,
    ) -> Result<(), SlackError> {
        let place = Place::Thread(message.channel.clone(), message.ts);
        let read = self.slack.read(&place, self.clock.now(), self.clock.after(PATIENCE)).await;
        let reading = heard.or_last(self, &place, read, 0).await?;
        heard.readings.push((message.channel.clone(), Some(message.ts), reading));
        Ok(())
    }

    /// How many questions are being asked about, this one included.
    async fn count_active(&self, question: &Question) -> store::Result<i64> {
        let now = self.clock.now();
        if question.checked_at < now - ACTIVE_FOR / 2 {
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
    async fn horizon(&self, posted: &Posted, is_crowded: bool) -> store::Result<Ts> {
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

fn has_moved(heard: &Heard, posted: &Posted, last: &Reading) -> bool {
    let channel = heard
        .readings
        .iter()
        .find(|(channel, thread, _)| *channel == posted.channel && thread.is_none());
    let Some((.., channel)) = channel else { return true };
    let known = last.message(posted.ts).and_then(|parent| parent.replies);
    match channel.message(posted.ts) {
        _ if last.is_outdated && last.started_at > 0 => true,
        Some(parent) => parent.replies != known && channel.started_at >= last.started_at,
        // It is too new for the channel's reading, or else too old.
        None => channel.started_at > posted.at,
    }
}

/// A broadcast is in the channel too, but counts only in its own thread.
fn responses(question: &Question, heard: &Heard) -> Vec<Response> {
    let mut responses: Vec<_> = heard
        .recorded
        .iter()
        .map(|recorded| &recorded.response)
        .filter(|response| response.source == Source::Button)
        .cloned()
        .collect();
    for (channel, thread, reading) in &heard.readings {
        let askings = question
            .progress
            .askings
            .iter()
            .map(|asking| &asking.posted)
            .filter(|posted| posted.channel == *channel);
        for message in &reading.messages {
            let found = match thread {
                Some(parent) => askings
                    .clone()
                    .find(|posted| posted.ts == *parent)
                    .map(|posted| (Source::Thread, posted)),
                None if message.reply_to.is_some() => None,
                None => askings
                    .clone()
                    .rfind(|posted| posted.ts < message.ts)
                    .map(|posted| (Source::Channel, posted)),
            };
            responses
                .extend(found.and_then(|(source, posted)| Response::of(message, source, posted)));
        }
    }
    responses.sort_by_key(|response| (response.ts, response.source != Source::Thread));
    responses.dedup_by_key(|response| response.key());
    responses
}
