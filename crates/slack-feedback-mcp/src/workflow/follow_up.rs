//! What an agent does when the answers are unclear, or do not come.

use identity::Caller;
use store::Sql;
use wire::fingerprint;

use crate::{
    desk::{CALL_TIMEOUT, Desk, Error, owned_by},
    matching::options,
    model::question::{Post, PostKind, Question, Stage},
    model::response::{Response, Source},
    posts::render,
    responses::fetch::FetchOptions,
    slack::{PostedMessage, Ts},
};

/// Each is one more thread to read on every check.
const MAX_ASKINGS: usize = 5;
/// For this long the same request is a repeat, and not a new reminder, in milliseconds.
const ECHO_WINDOW: i64 = 60_000;

impl Desk {
    /// Replies in the thread of `about`, or of the latest asking.
    pub(crate) async fn clarify(
        &self,
        caller: &Caller,
        id: &str,
        about: Option<Ts>,
        request: &str,
    ) -> Result<PostedMessage, Error> {
        let question = self.open_question(caller, id).await?;
        let (channel, thread, message, lead) = if let Some(ts) = about {
            let response = self.response(&question, ts).await?;
            let follow = |question: &mut Question| {
                question.follow(&response);
                Ok(())
            };
            self.change(&question.id, follow).await?;
            (
                response.channel.clone(),
                response.thread(),
                response.message(),
                format!(":question: <@{}> ", response.author),
            )
        } else {
            let PostedMessage { channel, ts, .. } = &latest(&question)?.message;
            (channel.clone(), *ts, *ts, ":question: ".to_owned())
        };
        self.slack.react(&channel, message, "question").await?;
        let purpose = format!("clarify {}", fingerprint(&(message, request)));
        Ok(self
            .slack
            .post_once(
                (&question.id, &purpose),
                &channel,
                Some(thread),
                &render::note(&lead, request),
            )
            .await?)
    }

    /// A new message, because an edit would notify nobody.
    pub(crate) async fn ask_again(
        &self,
        caller: &Caller,
        id: &str,
        reason: &str,
        wording: Option<String>,
    ) -> Result<Question, Error> {
        let question = self.open_question(caller, id).await?;
        let channel = question
            .progress
            .posts
            .first()
            .map(|post| post.message.channel.clone())
            .unwrap_or_default();
        self.repost(question, &channel, PostKind::Again { reason: reason.to_owned(), wording })
            .await
    }

    pub(crate) async fn escalate(
        &self,
        caller: &Caller,
        id: &str,
        reason: &str,
        wording: Option<String>,
    ) -> Result<Question, Error> {
        let question = self.open_question(caller, id).await?;
        let target = self.config.escalate_to.as_ref().ok_or_else(|| {
            Error::Refused("There is nobody to escalate to. Choose another action; the operator can set `SLACK_ESCALATE_TO`.".into())
        })?;
        let channel = self.slack.conversation(target).await?;
        let person = if target.is_person() {
            Some(self.slack.user(target).await?)
        } else {
            self.slack.join(&channel).await?;
            None
        };
        self.repost(
            question,
            &channel,
            PostKind::Escalated { reason: reason.to_owned(), wording, person },
        )
        .await
    }

    /// Tells the thread first, so that a question is never closed unannounced.
    pub(crate) async fn close(
        &self,
        caller: &Caller,
        id: &str,
        reason: &str,
        assumption: Option<&str>,
    ) -> Result<Question, Error> {
        let is_repeat = |question: &Question| matches!(&question.progress.stage, Stage::Closed { assumption: earlier, .. } if earlier.as_deref() == assumption);
        let cutoff = self.clock.after(CALL_TIMEOUT);
        let mut question = self.question(caller, id).await?;
        self.require_allowed(&question).await?;
        if !is_repeat(&question) {
            question.require_open()?;
            self.require_silence(&question).await?;
            let card = match assumption {
                Some(assumption) => render::note(
                    ":hourglass: No answer came, so the agent assumes: ",
                    &format!("{assumption}\n{reason}"),
                ),
                None => render::note(
                    ":hourglass: No answer came, so the agent goes on without one. ",
                    reason,
                ),
            };
            let (PostedMessage { channel, ts, .. }, purpose) =
                (&latest(&question)?.message, format!("close {}", fingerprint(&assumption)));
            match self.slack.post_once((&question.id, &purpose), channel, Some(*ts), &card).await {
                // Someone has deleted the question, which must still be closable.
                Err(fault) if fault.is_thread_deleted() => {}
                outcome => drop(outcome?),
            }
            let close = |question: &mut Question| {
                if !is_repeat(question) {
                    question.require_open()?;
                    question.progress.closed_at = Some(self.clock.now());
                    question.progress.stage = Stage::Closed {
                        reason: reason.to_owned(),
                        assumption: assumption.map(str::to_owned),
                    };
                }
                Ok(())
            };
            question = self.change(&question.id, close).await?;
        }
        // If this fails or takes long, the job does it.
        self.clock.by(cutoff, self.tidy(&question)).await;
        Ok(question)
    }

    /// Gives the channel's id, and whether the reaction is new.
    pub(crate) async fn react(
        &self,
        caller: &Caller,
        channel: &str,
        ts: Ts,
        emoji: &str,
    ) -> Result<(String, bool), Error> {
        let channel = self.allowed_channel(channel, true).await?;
        let about = |table| {
            Sql::new("SELECT question FROM")
                .push(table)
                .push("WHERE channel = ? AND ts = ?")
                .bind(&channel)
                .bind(&ts.to_string())
        };
        let own = owned_by(caller)
            .push("AND id IN (")
            .append(Sql::join("UNION", [about("posts"), about("responses")]))
            .push(") LIMIT 1");
        if self.find(own).await?.is_none() {
            return Err(Error::Refused(
                "That message is not part of a question of yours. Use a `ts` from send_question or check_responses.".into(),
            ));
        }
        let is_new = self.slack.react(&channel, ts, emoji).await?;
        Ok((channel, is_new))
    }

    /// Refuses to act on silence when there is none, once for each thing that the agent has missed.
    /// All talk in the channel is one such thing, because it may never stop.
    async fn require_silence(&self, question: &Question) -> Result<(), Error> {
        let look =
            FetchOptions { with_channel: true, fresh_since: Some(self.clock.now()), cutoff: None };
        let observation = self.listen(question, look).await?;
        let correction = question.unreported_correction().map(|confirmation| {
            (confirmation.id.clone(), "your confirmation was corrected".to_owned())
        });
        let is_talk = |response: &&Response| {
            response.source == Source::Channel
                && !question.is_direct(&response.channel)
                && (observation.follows_other_question(response)
                    || options::matched(&response.text, &question.content.options).is_none())
        };
        let (mut talk, answers): (Vec<_>, Vec<_>) = observation
            .responses
            .iter()
            .filter(|response| {
                question.may_answer(&response.author) && !observation.was_shown(response)
            })
            .partition(is_talk);
        let talk_key = format!("talk {}", question.progress.posts.len());
        if question.progress.ignores_channel || question.progress.warned_of.contains(&talk_key) {
            talk.clear();
        }
        let responses = answers.iter().chain(&talk).map(|response| {
            (
                response.version(),
                format!(
                    "there are responses that you have not seen, such as \"{:.300}\"",
                    response.text
                ),
            )
        });
        let unread = (observation.read_error.is_some() || observation.is_truncated).then(|| {
            (
                format!("unread {}", question.progress.posts.len()),
                "Slack could not be read in full just now, so there may be responses".to_owned(),
            )
        });
        let mut missed: Vec<_> = correction.into_iter().chain(responses).chain(unread).collect();
        missed.retain(|(key, _)| !question.progress.warned_of.contains(key));
        let Some((_, why)) = missed.first() else { return Ok(()) };
        let warn = |question: &mut Question| {
            question.progress.warned_of.extend(missed.iter().map(|(key, _)| key.clone()));
            question.progress.warned_of.extend((!talk.is_empty()).then(|| talk_key.clone()));
            Ok(())
        };
        self.change(&question.id, warn).await?;
        Err(Error::Refused(format!(
            "Nothing was done: {why}. Call check_responses, or repeat this call to go ahead anyway."
        )))
    }

    async fn open_question(&self, caller: &Caller, id: &str) -> Result<Question, Error> {
        let question = self.question(caller, id).await?;
        question.require_open()?;
        self.require_allowed(&question).await?;
        Ok(question)
    }

    async fn repost(
        &self,
        question: Question,
        channel: &str,
        kind: PostKind,
    ) -> Result<Question, Error> {
        let (last, count) = (latest(&question)?, question.progress.posts.len());
        if last.kind == kind && last.message.at > self.clock.now() - ECHO_WINDOW {
            return Ok(question);
        }
        if count >= MAX_ASKINGS {
            return Err(Error::Refused(format!(
                "It has been posted {count} times, which is the limit. Use `continue` or `assume`."
            )));
        }
        if matches!(kind, PostKind::Escalated { .. }) {
            self.require_silence(&question).await?;
        }
        let purpose = format!("ask {count} {}", fingerprint(&kind));
        self.post(&question, channel, kind, &purpose).await
    }
}

pub(crate) fn latest(question: &Question) -> Result<&Post, Error> {
    question
        .progress
        .posts
        .last()
        .ok_or_else(|| Error::Refused("This question has not been posted. Send it again.".into()))
}
