//! Replying and reacting to what people have said.

use store::Owner;
use wire::fingerprint;

use crate::{
    allowlist::Allowlist,
    db::QuestionStore,
    error::Error,
    posts::render,
    responses::Fetcher,
    slack::{PostKey, PostedMessage, Ts, Writer},
};

/// Asks for clarification, and adds reactions.
pub(crate) struct FollowUps {
    pub(crate) questions: QuestionStore,
    pub(crate) allowlist: Allowlist,
    pub(crate) fetcher: Fetcher,
    pub(crate) writer: Writer,
}

impl FollowUps {
    /// Posts `request` in the thread of the response `about`, or else of the question's latest post.
    pub(crate) async fn clarify(
        &self,
        owner: &Owner,
        id: &str,
        about: Option<Ts>,
        request: &str,
    ) -> Result<PostedMessage, Error> {
        let question = self.questions.get(owner, id).await?;
        question.require_open()?;
        self.allowlist.check(&question).await?;
        let (channel, thread, message, lead) = if let Some(ts) = about {
            let response = self.fetcher.response(&question, ts).await?;
            self.questions.update(&question.id, |question| question.follow(&response)).await?;
            let lead = format!(":question: <@{}> ", response.author);
            (response.channel.clone(), response.thread(), response.message_ts(), lead)
        } else {
            let PostedMessage { channel, ts, .. } = &question.latest_post()?.message;
            (channel.clone(), *ts, *ts, ":question: ".to_owned())
        };
        self.writer.react(&channel, message, "question").await?;
        let key =
            PostKey::new(&question.id, &format!("clarify {}", fingerprint(&(message, request))));
        let note = render::note(&lead, request);
        Ok(self.writer.post_once(&key, &channel, Some(thread), &note).await?)
    }

    /// Reacts to a message that belongs to one of `owner`'s questions. Returns the channel's id, and
    /// whether the reaction is new.
    pub(crate) async fn react(
        &self,
        owner: &Owner,
        channel: &str,
        ts: Ts,
        emoji: &str,
    ) -> Result<(String, bool), Error> {
        let channel = self.allowlist.any_channel(channel).await?;
        if !self.questions.owns_message(owner, &channel, ts).await? {
            return Err(Error::Refused(
                "That message is not part of a question of yours. Use a `ts` from send_question or check_responses.".into(),
            ));
        }
        let is_new = self.writer.react(&channel, ts, emoji).await?;
        Ok((channel, is_new))
    }
}
