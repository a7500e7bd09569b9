//! A stored question. Its JSON is part of the data format: fields may be added, never renamed.

use std::collections::{BTreeMap, BTreeSet};

use identity::Caller;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{AnyRow, Row, Sql};

use crate::{
    background::settle,
    desk::{Desk, Error, from_json, owned_by, to_json},
    model::response::{Response, Source},
    slack::{PostedMessage, Ts},
};

/// Each is one more thread to read on every check.
const MAX_FOLLOWED: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Urgent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResponseType {
    Quick,
    Detailed,
    #[default]
    Any,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    Open,
    Confirming,
    Answered,
    Assumed,
    Unanswered,
}

#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) id: String,
    pub(crate) session: Option<String>,
    pub(crate) created_at: i64,
    pub(crate) checked_at: i64,
    pub(crate) content: Content,
    pub(crate) progress: Progress,
    pub(crate) revision: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Content {
    pub(crate) question: String,
    pub(crate) context: Option<String>,
    pub(crate) options: Vec<String>,
    pub(crate) priority: Priority,
    pub(crate) response_type: ResponseType,
    /// Slack user ids. With none, anyone may answer.
    pub(crate) responders: Vec<String>,
    pub(crate) mention: Vec<String>,
    /// The person's name, and the label of their session.
    pub(crate) asker: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Each time that it was posted, in order. Empty until the first has succeeded.
    #[serde(rename = "askings")]
    pub(crate) posts: Vec<Post>,
    pub(crate) stage: Stage,
    /// The cross marks and deleted posts that have been reported, and stay as they are in Slack.
    #[serde(rename = "crosses_told")]
    pub(crate) reported_marks: BTreeSet<String>,
    /// The channel messages that the agent last confirmed or asked about. People reply under them.
    #[serde(default)]
    pub(crate) followed: Vec<(String, Ts)>,
    /// What the agent had not seen when it wanted to give up, and has been warned of.
    #[serde(default)]
    pub(crate) warned_of: BTreeSet<String>,
    /// Whether the agent's last check left the channel out.
    #[serde(default)]
    pub(crate) ignores_channel: bool,
    /// When it was closed without an answer.
    #[serde(default)]
    pub(crate) closed_at: Option<i64>,
    /// How many replies had come after its end, when Slack was last read.
    #[serde(default)]
    pub(crate) later_replies: usize,
    /// Whether the askings show how it ended, and that there are later replies.
    #[serde(rename = "tidied")]
    pub(crate) shows_outcome: bool,
}

/// One top-level message that asks the question.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Post {
    #[serde(rename = "posted")]
    pub(crate) message: PostedMessage,
    pub(crate) permalink: String,
    #[serde(rename = "occasion")]
    pub(crate) kind: PostKind,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PostKind {
    First,
    Again {
        reason: String,
        wording: Option<String>,
    },
    /// `person` may answer, too.
    Escalated {
        reason: String,
        wording: Option<String>,
        person: Option<String>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    #[default]
    Open,
    Confirming(Box<Confirmation>),
    /// Open again, and the agent may not have heard why.
    Corrected(Box<Confirmation>, Vec<Correction>),
    Answered(Box<Confirmation>),
    Closed {
        reason: String,
        assumption: Option<String>,
    },
}

/// An answer that the agent has accepted, and the time that people get to correct it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Confirmation {
    pub(crate) id: String,
    /// As the agent saw it.
    pub(crate) answer: Response,
    pub(crate) interpretation: String,
    pub(crate) confidence: Option<crate::matching::confidence::Confidence>,
    /// The [`Response::text_digest`] of each response that the agent had seen, by [`Response::key`].
    #[serde(default)]
    pub(crate) seen: BTreeMap<String, String>,
    /// Channels are read from here: the answer, or an earlier message that its author may edit.
    #[serde(default)]
    #[serde(rename = "reach")]
    pub(crate) read_from: Ts,
    #[serde(rename = "length")]
    pub(crate) window: i64,
    /// The window opens when this is posted.
    pub(crate) notice: Option<PostedMessage>,
    /// Whether a result has told the agent that it was corrected.
    #[serde(default)]
    #[serde(rename = "told")]
    pub(crate) is_reported: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Correction {
    pub(crate) kind: CorrectionKind,
    pub(crate) response: Response,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CorrectionKind {
    Reply,
    Edit,
    Deletion,
    CrossMark,
    Reaction,
    QuestionDeleted,
}

impl PostKind {
    /// Whom it was sent to directly.
    pub(crate) fn person(&self) -> Option<&String> {
        if let Self::Escalated { person, .. } = self { person.as_ref() } else { None }
    }
}

impl Confirmation {
    pub(crate) fn ends_at(&self) -> Option<i64> {
        Some(self.notice.as_ref()?.at + self.length)
    }
}

impl Question {
    pub(crate) fn from_row(row: &AnyRow) -> store::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            session: row.try_get("session")?,
            created_at: row.try_get("created_at")?,
            checked_at: row.try_get("checked_at")?,
            content: from_json(row, "content")?,
            progress: from_json(row, "progress")?,
            revision: row.try_get("revision")?,
        })
    }

    pub(crate) fn status(&self) -> Status {
        match &self.progress.stage {
            Stage::Open | Stage::Corrected(..) => Status::Open,
            Stage::Confirming(_) => Status::Confirming,
            Stage::Answered(_) => Status::Answered,
            Stage::Closed { assumption: Some(_), .. } => Status::Assumed,
            Stage::Closed { assumption: None, .. } => Status::Unanswered,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.status(), Status::Open | Status::Confirming)
    }

    pub(crate) fn ended_at(&self) -> Option<i64> {
        match &self.progress.stage {
            Stage::Answered(confirmation) => confirmation.ends_at(),
            _ => self.progress.closed_at,
        }
    }

    pub(crate) fn may_answer(&self, user: &str) -> bool {
        let escalated_to = |post: &Post| post.kind.person().is_some_and(|id| id == user);
        let listed = &self.content.responders;
        listed.is_empty()
            || listed.iter().any(|id| id == user)
            || self.progress.posts.iter().any(escalated_to)
    }

    /// Whether `channel` holds the direct messages of the person that it was escalated to.
    pub(crate) fn is_direct(&self, channel: &str) -> bool {
        let mut posts = self.progress.posts.iter();
        posts.any(|post| post.message.channel == channel && post.kind.person().is_some())
    }

    /// The first asking in each channel.
    pub(crate) fn first_in_each_channel(&self) -> Vec<&PostedMessage> {
        let mut channels = BTreeSet::new();
        let posts = self.progress.posts.iter().map(|post| &post.message);
        posts.filter(|posted| channels.insert(&posted.channel)).collect()
    }

    /// The last asking in `channel` that is no later than `ts`.
    pub(crate) fn post_before(&self, channel: &str, ts: Ts) -> Option<&Post> {
        let mut posts = self.progress.posts.iter();
        posts.rfind(|post| post.message.channel == channel && post.message.ts <= ts)
    }

    /// The parent of each thread where replies count, with the asking that it is or follows.
    pub(crate) fn threads(&self) -> Vec<(&PostedMessage, Ts)> {
        let own = self.progress.posts.iter().map(|post| (&post.message, post.message.ts));
        let followed = self.progress.followed.iter().filter_map(|(channel, parent)| {
            Some((&self.post_before(channel, *parent)?.message, *parent))
        });
        own.chain(followed).collect()
    }

    /// From now on, replies under the channel message that `response` is, or is under, count.
    pub(crate) fn follow(&mut self, response: &Response) {
        let parent =
            if response.source == Source::Channel { Some(response.ts) } else { response.under };
        let Some(thread) = parent.map(|parent| (response.channel.clone(), parent)) else { return };
        let followed = &mut self.progress.followed;
        followed.retain(|other| *other != thread);
        followed.insert(0, thread);
        followed.truncate(MAX_FOLLOWED);
    }

    /// The window that was corrected while the agent was away.
    pub(crate) fn unreported_correction(&self) -> Option<&Confirmation> {
        match &self.progress.stage {
            Stage::Corrected(confirmation, _) if !confirmation.is_reported => Some(confirmation),
            _ => None,
        }
    }

    /// For a question that people may still be asked about.
    pub(crate) fn require_open(&self) -> Result<(), Error> {
        let advice = match &self.progress.stage {
            Stage::Confirming(confirmation) if confirmation.notice.is_some() => {
                format!(
                    "The answer {} is in its correction window. Call confirm_response with it again for the outcome.",
                    confirmation.answer.ts
                )
            }
            Stage::Answered(confirmation) => format!(
                "This question is already answered, by the message {}. Send a new question.",
                confirmation.answer.ts
            ),
            Stage::Closed { .. } => {
                "This question has been closed without an answer. Send a new question.".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::Refused(advice))
    }
}

/// Those that reached Slack.
pub(crate) const WAS_POSTED: &str = "revision > 0";

impl Desk {
    pub(crate) async fn question(&self, caller: &Caller, id: &str) -> Result<Question, Error> {
        let own = Sql::new("id = ? AND")
            .bind(id.trim())
            .append(owned_by(caller))
            .push("AND")
            .push(WAS_POSTED);
        self.find(own).await?.ok_or_else(|| {
            Error::Refused(
                "You have no question with that id. Find yours with list_questions.".into(),
            )
        })
    }

    pub(crate) async fn find(&self, condition: Sql) -> store::Result<Option<Question>> {
        self.database
            .read(Sql::new("SELECT * FROM questions WHERE").append(condition))
            .await?
            .first()
            .map(Question::from_row)
            .transpose()
    }

    pub(crate) async fn reload(&self, id: &str) -> store::Result<Question> {
        self.find(Sql::new("id = ?").bind(id)).await?.ok_or(store::Error::RowNotFound)
    }

    /// Applies `change` to the question as it is now, and again if another replica got in between.
    /// With it goes a job for whatever Slack must still be told.
    pub(crate) async fn change(
        &self,
        id: &str,
        change: impl Fn(&mut Question) -> Result<(), Error>,
    ) -> Result<Question, Error> {
        loop {
            let mut question = self.reload(id).await?;
            change(&mut question)?;
            question.revision += 1;
            let answer = if let Stage::Answered(confirmation) = &question.progress.stage {
                Some(&confirmation.answer)
            } else {
                None
            };
            let changes = [
                ("progress", (&to_json(&question.progress)).into()),
                ("status", <&str>::from(question.status()).into()),
                ("revision", question.revision.into()),
                ("answered_by", answer.map(|answer| &*answer.author).into()),
                ("answer_seconds", answer.map(Response::delay_seconds).into()),
            ];
            let update =
                Sql::update("questions", changes).push("WHERE id = ? AND revision = ? RETURNING 1");
            let mut transaction = self.database.begin().await?;
            if !transaction.run(update.bind(id).bind(question.revision - 1)).await?.is_empty() {
                settle::schedule(&mut transaction, &question, &self.clock).await?;
                transaction.commit().await?;
                return Ok(question);
            }
        }
    }
}
