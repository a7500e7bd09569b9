//! Listing a caller's questions.

use std::time::Duration;

use futures::future::join_all;
use store::{Owner, Timestamp};

use super::later_replies::{LaterReplyTracker, Refreshed};
use crate::{
    allowlist::Allowlist,
    clock::Clock,
    db::{QuestionFilter, QuestionStore, StatusFilter},
    model::Question,
    report::advice::later_reply_warning,
};

/// How many ended questions a list refreshes from Slack.
const MAX_REFRESHED: i64 = 3;
const REFRESH_TIMEOUT: Duration = Duration::from_secs(5);
/// A list of open questions also warns of later replies to ended questions that are this new.
const RECENT: Duration = Duration::from_hours(24);

/// Lists questions, and warns of later replies to the newest ones that have ended.
pub(crate) struct Lister {
    pub(crate) questions: QuestionStore,
    pub(crate) allowlist: Allowlist,
    pub(crate) later_replies: LaterReplyTracker,
    pub(crate) clock: Clock,
}

/// One page of a list.
pub(crate) struct Page {
    /// The questions, newest first.
    pub(crate) questions: Vec<Question>,
    pub(crate) has_more: bool,
    /// Which ended questions have later replies, or could not be refreshed.
    pub(crate) warnings: Vec<String>,
}

impl Lister {
    pub(crate) async fn list(
        &self,
        owner: &Owner,
        filter: &QuestionFilter,
        limit: u8,
    ) -> store::Result<Page> {
        // First, so that the list has the refreshed counts.
        let warnings = self.refresh_newest_ended(owner, filter).await?;
        let mut questions = self.questions.list(owner, filter, i64::from(limit) + 1).await?;
        let has_more = questions.len() > limit.into();
        questions.truncate(limit.into());
        Ok(Page { questions, has_more, warnings })
    }

    /// Refreshes the newest ended questions that go with a list of `listed`, and returns their warnings.
    async fn refresh_newest_ended(
        &self,
        owner: &Owner,
        listed: &QuestionFilter,
    ) -> store::Result<Vec<String>> {
        let now = self.clock.now();
        let ended = match listed.status {
            StatusFilter::Open => QuestionFilter {
                status: StatusFilter::Ended,
                session: listed.session.clone(),
                created_since: Some(now - RECENT),
                before_id: None,
            },
            StatusFilter::Any => QuestionFilter { status: StatusFilter::Ended, ..listed.clone() },
            StatusFilter::Ended | StatusFilter::Only(_) => listed.clone(),
        };
        let questions = self.questions.list(owner, &ended, MAX_REFRESHED).await?;
        let warnings =
            questions.into_iter().map(|question| self.warning(question, now + REFRESH_TIMEOUT));
        Ok(join_all(warnings).await.into_iter().flatten().collect())
    }

    /// Refreshes a question, and returns its warning if it needs one. No failure fails the list.
    async fn warning(&self, question: Question, deadline: Timestamp) -> Option<String> {
        let refreshed = match self.clock.timeout_at(deadline, self.allowlist.check(&question)).await
        {
            Some(Ok(())) => self.later_replies.refresh(question.clone(), deadline).await.ok(),
            Some(Err(_)) | None => None,
        };
        let Refreshed { question, is_complete } =
            refreshed.unwrap_or(Refreshed { question, is_complete: false });
        let id = &question.id;
        match later_reply_warning(&question) {
            Some(warning) => Some(format!("{warning} to {id}: call check_responses.")),
            None if is_complete => None,
            None => Some(format!("Slack could not be read for {id} just now.")),
        }
    }
}
