//! Putting a question to people.

use identity::Caller;
use store::Sql;
use wire::fingerprint;

use crate::{
    db::sessions::Session,
    desk::{Desk, Error, owned_by, to_json},
    model::question::{Content, Post, PostKind, Progress, Question},
    posts::render,
};

/// For this long, sending a question that is still open gives that question, in milliseconds.
const REPEAT_WINDOW: i64 = 600_000;

impl Desk {
    /// Also says whether the question had been sent before. `content` lacks what the session gives.
    pub(crate) async fn ask(
        &self,
        caller: &Caller,
        session_id: Option<&str>,
        mut content: Content,
    ) -> Result<(Question, bool), Error> {
        let session_id = session_id.map(str::trim);
        let Session { label, channel, mention } = match session_id {
            Some(id) => self.session(caller, id).await?,
            None => Session::default(),
        };
        // The operator may have withdrawn a session's channel since.
        let channel = match channel {
            Some(id) => self.allowed_channel(&id, false).await?,
            None => self.slack.conversation(&self.config.channel).await?,
        };
        self.slack.join(&channel).await?;
        content.mention = mention;
        content.asker = format!("{:.80}", caller.display_name())
            + &label.map(|label| format!(" ({label})")).unwrap_or_default();

        let (question, is_repeat) = self.store(caller, session_id, &channel, content).await?;
        Ok((self.post(&question, &channel, PostKind::First, "ask").await?, is_repeat))
    }

    /// Posts the question for `kind`, once however often this is called with `purpose`.
    pub(crate) async fn post(
        &self,
        question: &Question,
        channel: &str,
        kind: PostKind,
        purpose: &str,
    ) -> Result<Question, Error> {
        let card = render::question(question, &kind, self.config.app_token.is_some());
        let posted = self.slack.post_once((&question.id, purpose), channel, None, &card).await?;
        let has_it =
            |question: &Question| {
                question.progress.posts.iter().any(|post| {
                    post.message.ts == posted.ts && post.message.channel == posted.channel
                })
            };
        if has_it(question) {
            return Ok(question.clone());
        }
        let post =
            Post { permalink: self.slack.permalink(&posted).await, message: posted.clone(), kind };
        self.change(&question.id, |question| {
            if !has_it(question) {
                question.progress.posts.push(post.clone());
                question.progress.shows_outcome = false;
            }
            Ok(())
        })
        .await
    }

    /// Refuses a question that is where the operator no longer lets us read or write.
    pub(crate) async fn require_allowed(&self, question: &Question) -> Result<(), Error> {
        for post in &question.progress.posts {
            self.allowed_channel(&post.message.channel, true).await?;
        }
        Ok(())
    }

    async fn store(
        &self,
        caller: &Caller,
        session: Option<&str>,
        channel: &str,
        content: Content,
    ) -> store::Result<(Question, bool)> {
        let (now, digest) = (
            self.clock.now(),
            fingerprint(&(&caller.realm, &caller.subject, session, channel, &content)),
        );
        let mut transaction = self.database.begin().await?;
        transaction.lock(&digest).await?;
        // One that never reached Slack is taken up however old it is, in case its post is there.
        let earlier = Sql::new("SELECT * FROM questions WHERE digest = ? AND")
            .bind(&digest)
            .append(owned_by(caller))
            .push("AND (revision = 0 OR (created_at > ? AND status IN ('open', 'confirming')))")
            .bind(now - REPEAT_WINDOW);
        if let Some(row) =
            transaction.run(earlier.push("ORDER BY created_at DESC LIMIT 1")).await?.pop()
        {
            let question = Question::from_row(&row)?;
            if question.revision == 0 {
                transaction
                    .run(
                        Sql::new("UPDATE questions SET created_at = ? WHERE id = ?")
                            .bind(now)
                            .bind(&question.id),
                    )
                    .await?;
                transaction.commit().await?;
            }
            let was_posted = question.revision > 0;
            return Ok((question, was_posted));
        }
        let row = [
            ("id", (&uuid::Uuid::now_v7().to_string()).into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("session", session.into()),
            ("digest", (&digest).into()),
            ("created_at", now.into()),
            ("status", "open".into()),
            ("content", (&to_json(&content)).into()),
            ("progress", (&to_json(&Progress::default())).into()),
        ];
        let row = transaction
            .run(Sql::insert("questions", row).push("RETURNING *"))
            .await?
            .pop()
            .ok_or(store::Error::RowNotFound)?;
        transaction.commit().await?;
        Ok((Question::from_row(&row)?, false))
    }
}
