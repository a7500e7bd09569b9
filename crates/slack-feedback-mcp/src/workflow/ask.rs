//! Putting a question to people.

use std::sync::Arc;

use identity::Caller;
use store::Owner;

use crate::{
    allowlist::Allowlist,
    db::{QuestionStore, SessionStore},
    error::Error,
    model::{Content, PostKind, Question, Session},
    posts::Publisher,
    slack::Directory,
};

/// Stores and posts new questions.
pub(crate) struct Asker {
    pub(crate) questions: QuestionStore,
    pub(crate) sessions: SessionStore,
    pub(crate) allowlist: Allowlist,
    pub(crate) directory: Arc<Directory>,
    pub(crate) publisher: Publisher,
}

/// A question that is in Slack.
pub(crate) struct Asked {
    pub(crate) question: Question,
    /// Whether an earlier call had posted it.
    pub(crate) is_duplicate: bool,
}

impl Asker {
    /// Posts a question, unless the same one is still open. `content.mention` and `content.asker` are
    /// filled in here.
    pub(crate) async fn ask(
        &self,
        caller: &Caller,
        session_id: Option<&str>,
        mut content: Content,
    ) -> Result<Asked, Error> {
        let owner = Owner::of(caller);
        let session_id = session_id.map(str::trim);
        let Session { label, channel, mention } = match session_id {
            Some(id) => self.sessions.get(&owner, id).await?,
            None => Session::default(),
        };
        let channel = match channel {
            // The operator may have withdrawn the session's channel since.
            Some(id) => self.allowlist.question_channel(&id).await?,
            None => self.directory.conversation_id(&self.allowlist.channels.default).await?,
        };
        self.directory.join(&channel).await?;
        content.mention = mention;
        content.asker = match label {
            Some(label) => format!("{:.80} ({label})", caller.display_name()),
            None => format!("{:.80}", caller.display_name()),
        };

        let question = self.questions.create(&owner, session_id, &channel, &content).await?;
        let is_duplicate = question.revision > 0;
        let question = self.publisher.post(&question, &channel, PostKind::First).await?;
        Ok(Asked { question, is_duplicate })
    }
}
