//! What one look at Slack has found.

use crate::{
    model::question::Question,
    model::response::{Response, Source, StoredResponse},
    slack::{Message, PostedMessage, SlackError, Transcript, Ts},
};

#[derive(Default)]
pub(crate) struct Observation {
    /// Oldest first, from anyone, and of channel messages all that the readings have.
    pub(crate) responses: Vec<Response>,
    /// Oldest first.
    pub(crate) stored: Vec<StoredResponse>,
    /// Each reading with its channel and, for a thread, its parent. The newest is first.
    pub(crate) transcripts: Vec<(String, Option<Ts>, Transcript)>,
    /// For each asking, the next post of another question in its channel.
    pub(crate) next_questions: Vec<(String, Ts)>,
    /// Whether some of what was said in a channel since the question is in no reading.
    pub(crate) is_truncated: bool,
    /// Why something that should have been read was not.
    pub(crate) read_error: Option<SlackError>,
}

impl Observation {
    pub(crate) fn add(&mut self, channel: &str, thread: Option<Ts>, transcript: Transcript) {
        let place = self
            .transcripts
            .partition_point(|(.., other)| other.started_at > transcript.started_at);
        self.transcripts.insert(place, (channel.to_owned(), thread, transcript));
    }

    /// The readings of a channel's top-level messages.
    pub(crate) fn of_channel(&self, channel: &str) -> impl Iterator<Item = &Transcript> {
        self.since(channel, 0)
            .filter(|(thread, _)| thread.is_none())
            .map(|(_, transcript)| transcript)
    }

    /// A message as it was last read, unless that was before `since`.
    pub(crate) fn message(&self, channel: &str, ts: Ts, since: i64) -> Option<&Message> {
        self.since(channel, since).find_map(|(_, transcript)| transcript.message(ts))
    }

    /// A thread's parent and replies, each as it was last read.
    pub(crate) fn in_thread(&self, channel: &str, parent: Ts) -> Vec<&Message> {
        let transcripts = self.since(channel, 0).filter(|(thread, _)| *thread == Some(parent));
        let replies = transcripts.flat_map(|(_, transcript)| &transcript.messages);
        let replies = replies.filter(|message| message.ts != parent);
        self.message(channel, parent, 0).into_iter().chain(replies).collect()
    }

    /// Whether a reading that started after `since`, and that would have this response, does not.
    pub(crate) fn is_deleted_since(&self, response: &Response, since: i64) -> bool {
        if let Some(message) = response.on.and_then(|on| self.message(&response.channel, on, since))
        {
            return !message.reactions.iter().any(|reaction| {
                (&reaction.user, &reaction.emoji) == (&response.author, &response.text)
            });
        }
        self.since(&response.channel, since).any(|(thread, transcript)| {
            let would_have_it = match response.source {
                Source::Thread | Source::Reaction => thread == Some(response.thread()),
                Source::Channel => {
                    thread.map_or(transcript.covers(response.ts), |parent| parent == response.ts)
                }
                Source::Button => false,
            };
            would_have_it && transcript.message(response.message()).is_none()
        })
    }

    /// Whether this post of the question has been deleted.
    pub(crate) fn is_post_deleted(&self, posted: &PostedMessage) -> bool {
        self.since(&posted.channel, posted.at).any(|(thread, transcript)| {
            thread == Some(posted.ts) && transcript.message(posted.ts).is_none()
        })
    }

    /// Whether it is a channel message that may as well answer a later question.
    pub(crate) fn follows_other_question(&self, response: &Response) -> bool {
        response.source == Source::Channel
            && self.next_questions.iter().any(|(channel, ts)| {
                *channel == response.channel && (response.asked..response.ts).contains(ts)
            })
    }

    /// Whether the agent has seen it, with the text that it has now.
    pub(crate) fn was_shown(&self, response: &Response) -> bool {
        self.shown_at(response).is_some()
    }

    /// When the agent first saw it so.
    pub(crate) fn shown_at(&self, response: &Response) -> Option<i64> {
        let start = self.stored.partition_point(|old| old.response.ts < response.ts);
        let rest = self.stored.get(start..)?.iter();
        rest.take_while(|old| old.response.ts == response.ts)
            .find(|StoredResponse { response: old, .. }| {
                (&old.channel, &old.text) == (&response.channel, &response.text)
            })?
            .shown_at
    }

    /// Fills in `responses`. A broadcast is in the channel too, but counts only in its own thread.
    pub(crate) fn gather(&mut self, question: &Question) {
        let clicks = self.stored.iter().map(|stored| &stored.response);
        let mut responses: Vec<_> =
            clicks.filter(|response| response.source == Source::Button).cloned().collect();
        for (channel, thread, transcript) in &self.transcripts {
            responses.extend(transcript.messages.iter().filter_map(|message| {
                let counts =
                    thread.map_or(message.reply_to.is_none(), |parent| parent != message.ts);
                let post = question.post_before(channel, thread.unwrap_or(message.ts))?;
                let response = Response::of(message, *thread, &post.message)?;
                // A backlog is kept for a while, and a newer reading may know better.
                let is_deleted = self.is_deleted_since(&response, transcript.started_at + 1);
                (counts && !is_deleted).then_some(response)
            }));
        }
        // Everyone's escalations share one conversation with that person.
        responses.retain(|response| {
            !(question.is_direct(&response.channel) && self.follows_other_question(response))
        });
        responses.sort_by_key(|response| (response.ts, response.source != Source::Thread));
        responses.dedup_by_key(|response| response.key());
        self.responses = responses;
    }

    fn since(&self, channel: &str, since: i64) -> impl Iterator<Item = (Option<Ts>, &Transcript)> {
        self.transcripts
            .iter()
            .filter(move |(read, _, transcript)| read == channel && transcript.started_at >= since)
            .map(|(_, thread, transcript)| (*thread, transcript))
    }
}
