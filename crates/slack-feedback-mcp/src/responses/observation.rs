//! What one fetch of a question's responses has found.

use store::Timestamp;

use crate::{
    model::{Question, Response, Source, StoredResponse},
    slack::{Message, PostedMessage, SlackError, Transcript, Ts},
};

/// A question's responses at one moment, with the transcripts that they came from.
#[derive(Default)]
pub(crate) struct Observation {
    /// The responses, oldest first. They are not yet filtered by author, nor channel messages by age.
    pub(crate) responses: Vec<Response>,
    /// The responses in the database, oldest first.
    pub(crate) stored: Vec<StoredResponse>,
    /// Each transcript with its channel and, for a thread, its parent. The newest is first.
    pub(crate) transcripts: Vec<(String, Option<Ts>, Transcript)>,
    /// For each post, its channel and the next post of another question there.
    pub(crate) next_questions: Vec<(String, Ts)>,
    /// Whether some channel messages since the question are in no transcript.
    pub(crate) is_truncated: bool,
    /// The transient error that kept a transcript from being up to date.
    pub(crate) read_error: Option<SlackError>,
}

impl Observation {
    pub(super) fn add(&mut self, channel: &str, thread: Option<Ts>, transcript: Transcript) {
        let index = self
            .transcripts
            .partition_point(|(.., other)| other.started_at > transcript.started_at);
        self.transcripts.insert(index, (channel.to_owned(), thread, transcript));
    }

    /// Returns the transcripts of a channel's top-level messages, newest first.
    pub(super) fn of_channel(&self, channel: &str) -> impl Iterator<Item = &Transcript> {
        self.read_since(channel, Timestamp::UNIX_EPOCH)
            .filter(|(thread, _)| thread.is_none())
            .map(|(_, transcript)| transcript)
    }

    /// Returns a message as it was last read, unless that was before `since`.
    pub(crate) fn message(&self, channel: &str, ts: Ts, since: Timestamp) -> Option<&Message> {
        self.read_since(channel, since).find_map(|(_, transcript)| transcript.message(ts))
    }

    /// Returns a thread's parent and replies, each as it was last read.
    pub(super) fn in_thread(&self, channel: &str, parent: Ts) -> Vec<&Message> {
        let transcripts = self
            .read_since(channel, Timestamp::UNIX_EPOCH)
            .filter(|(thread, _)| *thread == Some(parent));
        let replies = transcripts.flat_map(|(_, transcript)| &transcript.messages);
        let replies = replies.filter(|message| message.ts != parent);
        self.message(channel, parent, Timestamp::UNIX_EPOCH).into_iter().chain(replies).collect()
    }

    /// Whether `response` is missing from a transcript that should have it, and that started at `since`
    /// or later.
    pub(crate) fn is_deleted_since(&self, response: &Response, since: Timestamp) -> bool {
        if let Some(message) =
            response.reacted_to.and_then(|on| self.message(&response.channel, on, since))
        {
            return !message.reactions.iter().any(|reaction| {
                (&reaction.user, &reaction.emoji) == (&response.author, &response.text)
            });
        }
        self.read_since(&response.channel, since).any(|(thread, transcript)| {
            let would_have_it = match response.source {
                Source::Thread | Source::Reaction => thread == Some(response.thread()),
                Source::Channel => {
                    thread.map_or(transcript.covers(response.ts), |parent| parent == response.ts)
                }
                Source::Button => false,
            };
            would_have_it && transcript.message(response.message_ts()).is_none()
        })
    }

    /// Whether this post of the question has been deleted.
    pub(crate) fn is_post_deleted(&self, post: &PostedMessage) -> bool {
        self.read_since(&post.channel, post.at).any(|(thread, transcript)| {
            thread == Some(post.ts) && transcript.message(post.ts).is_none()
        })
    }

    /// Whether `response` is a channel message that may as well answer a later question.
    pub(crate) fn follows_other_question(&self, response: &Response) -> bool {
        response.source == Source::Channel
            && self.next_questions.iter().any(|(channel, ts)| {
                *channel == response.channel && (response.post_ts..response.ts).contains(ts)
            })
    }

    /// Whether the agent has been shown `response` with its current text.
    pub(crate) fn was_shown(&self, response: &Response) -> bool {
        self.shown_at(response).is_some()
    }

    /// Returns when the agent was shown `response` with its current text.
    pub(crate) fn shown_at(&self, response: &Response) -> Option<Timestamp> {
        let start = self.stored.partition_point(|old| old.response.ts < response.ts);
        let rest = self.stored.get(start..)?.iter();
        rest.take_while(|old| old.response.ts == response.ts)
            .find(|StoredResponse { response: old, .. }| {
                (&old.channel, &old.text) == (&response.channel, &response.text)
            })?
            .shown_at
    }

    /// Fills in `responses` from the stored clicks and the transcripts. A broadcast is in the channel too,
    /// but counts only in its own thread.
    pub(super) fn collect_responses(&mut self, question: &Question) {
        let clicks = self.stored.iter().map(|stored| &stored.response);
        let mut responses: Vec<_> =
            clicks.filter(|response| response.source == Source::Button).cloned().collect();
        for (channel, thread, transcript) in &self.transcripts {
            responses.extend(transcript.messages.iter().filter_map(|message| {
                let counts =
                    thread.map_or(message.reply_to.is_none(), |parent| parent != message.ts);
                let post = question.post_before(channel, thread.unwrap_or(message.ts))?;
                let response = Response::from_message(message, *thread, &post.message)?;
                // A backlog is kept for a while, and a newer transcript may show a deletion.
                let is_deleted = self.is_deleted_since(&response, transcript.superseded_from());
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

    fn read_since(
        &self,
        channel: &str,
        since: Timestamp,
    ) -> impl Iterator<Item = (Option<Ts>, &Transcript)> {
        self.transcripts
            .iter()
            .filter(move |(read, _, transcript)| read == channel && transcript.started_at >= since)
            .map(|(_, thread, transcript)| (*thread, transcript))
    }
}
