//! Keeps the server to the channels that the operator has configured.

use std::sync::Arc;

use crate::{
    config::Channels,
    error::Error,
    model::Question,
    slack::{Address, Directory, SlackError},
};

/// Resolves channels to ids, and refuses those that are not configured.
#[derive(Clone)]
pub(crate) struct Allowlist {
    pub(crate) channels: Channels,
    pub(crate) directory: Arc<Directory>,
}

impl Allowlist {
    /// Returns the id of the channel that `text` names, if questions may be asked in it.
    pub(crate) async fn question_channel(&self, text: &str) -> Result<String, Error> {
        self.resolve(text, self.channels.for_questions().collect()).await
    }

    /// Like [`Self::question_channel`], but accepts the escalation target too.
    pub(crate) async fn any_channel(&self, text: &str) -> Result<String, Error> {
        self.resolve(text, self.channels.all().collect()).await
    }

    /// Refuses a question that was posted where the operator no longer lets us read or write.
    pub(crate) async fn check(&self, question: &Question) -> Result<(), Error> {
        for post in &question.progress.posts {
            self.any_channel(&post.message.channel).await?;
        }
        Ok(())
    }

    async fn resolve(&self, text: &str, allowed: Vec<&Address>) -> Result<String, Error> {
        let wanted = Address::parse(text);
        if let Some(wanted) = &wanted
            && allowed.contains(&wanted)
        {
            return Ok(self.directory.conversation_id(wanted).await?);
        }
        // A name and an id may still be one channel. Only allowed channels are ever looked up.
        for address in allowed {
            let id = match self.directory.conversation_id(address).await {
                Err(SlackError::Refused { .. }) => continue,
                id => id?,
            };
            let is_same = match &wanted {
                Some(Address::ChannelId(wanted)) => *wanted == id,
                Some(Address::ChannelName(name)) if matches!(address, Address::ChannelId(_)) => {
                    self.directory.is_named(&id, name).await?
                }
                _ => false,
            };
            if is_same {
                return Ok(id);
            }
        }
        let names: Vec<_> = self.channels.for_questions().map(ToString::to_string).collect();
        Err(Error::Refused(format!(
            "`{text:.80}` is not a channel that this server may use. Use one of: {}. The operator can add more to `SLACK_CHANNELS`.",
            names.join(", ")
        )))
    }
}
