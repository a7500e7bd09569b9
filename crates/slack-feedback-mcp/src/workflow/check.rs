//! Telling an agent what people have said.

use std::time::Duration;

use identity::Caller;
use schemars::JsonSchema;
use serde::Serialize;
use store::Sql;

use crate::{
    clock::retry_seconds,
    desk::{CALL_TIMEOUT, Desk, Error, MAX_WAIT},
    matching::confidence::{self, AnswerHistory, Confidence},
    matching::options,
    model::question::{Question, Stage, Status},
    model::response::{Response, Source},
    responses::corrections::{self, CorrectionEntry},
    responses::fetch::FetchOptions,
    responses::later_replies,
    responses::observation::Observation,
};

const MAX_TEXT: usize = 4000;
/// Hosts refuse a result of more than some 25,000 tokens, and ours carries everything twice.
const MAX_BYTES: usize = 30_000;
const BYTES_BESIDE_TEXT: usize = 350;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Report {
    status: Status,
    /// True when Slack could not be read just now, so that something may be missing.
    pub(crate) pending: bool,
    retry_after_seconds: Option<u64>,
    /// Each list is oldest first.
    pub(crate) thread: Vec<Candidate>,
    pub(crate) channel: Vec<Candidate>,
    pub(crate) buttons: Vec<Candidate>,
    /// The `text` of each is its emoji, such as `:+1:`.
    pub(crate) reactions: Vec<Candidate>,
    /// The `ts` of responses that you were shown, and that have been deleted since.
    deleted: Vec<String>,
    question_deleted: bool,
    /// What undid your confirmation.
    corrections: Vec<CorrectionEntry>,
    /// What came after the question was answered or closed.
    later_replies: Vec<CorrectionEntry>,
    /// What was left out and why, and what to do next.
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Candidate {
    /// Pass it to `confirm_response` as `message_ts`.
    ts: String,
    channel: String,
    /// The author's Slack id.
    user: String,
    user_name: Option<String>,
    pub(crate) text: String,
    /// For a reaction, the `ts` of the message that it is on.
    reacted_to: Option<String>,
    edited: bool,
    /// After the question. For a reaction, until it was first seen.
    delay_seconds: i64,
    /// How likely it is to be an answer.
    confidence: Confidence,
    reasons: Vec<String>,
    /// The option that the text is, or is the number of.
    matched_option: Option<String>,
    /// Options that it only mentions, perhaps to reject them.
    mentioned_options: Vec<String>,
}

/// What a look at Slack means for the agent.
#[derive(Default)]
struct Sorted<'a> {
    fitting: Vec<&'a Response>,
    /// Those of `fitting` that the agent has not seen as they are.
    fresh: Vec<&'a Response>,
    deleted: Vec<&'a Response>,
    /// Whether every post of a question that has not ended is gone.
    question_deleted: bool,
    corrections: Vec<CorrectionEntry>,
    later_replies: Vec<CorrectionEntry>,
    not_allowed: usize,
    before_window: usize,
    too_many_seen: usize,
    too_many_unseen: usize,
}

impl Desk {
    /// `window` is how long a channel message is listed again once it has been shown. Without it,
    /// channel messages do not count. Waits for something new.
    pub(crate) async fn check(
        &self,
        caller: &Caller,
        id: &str,
        window: Option<Duration>,
        wait: Duration,
    ) -> Result<Report, Error> {
        let (deadline, mut news) = (self.clock.after(wait.min(MAX_WAIT)), self.news.subscribe());
        let cutoff = self.clock.after(CALL_TIMEOUT);
        self.note_channel_choice(caller, id, window.is_none()).await?;
        loop {
            let question = self.question(caller, id).await?;
            self.require_allowed(&question).await?;
            // Of the channel's talk, an ended question gets only its later replies.
            let window = window.filter(|_| !question.has_ended());
            let look = FetchOptions {
                with_channel: window.is_some(),
                fresh_since: None,
                cutoff: Some(cutoff),
            };
            let observation = self.listen(&question, look).await?;
            let question = self.note_later_replies(question, &observation).await?;
            // If this fails or takes long, the job does it.
            self.clock.by(cutoff, self.tidy(&question)).await;
            let sorted = self.sort(&question, &observation, window);
            let retry_after =
                observation.read_error.as_ref().and_then(crate::slack::SlackError::retry_after);
            let is_hopeless = retry_after.is_some_and(|wait| self.clock.after(wait) > deadline);
            let has_news = !sorted.fresh.is_empty()
                || !sorted.deleted.is_empty()
                || !sorted.corrections.is_empty()
                || sorted.question_deleted;
            if has_news || is_hopeless || question.has_ended() || self.clock.now() >= deadline {
                return self.report(caller, &question, &observation, sorted).await;
            }
            self.pause(&mut news, deadline).await;
        }
    }

    async fn note_channel_choice(
        &self,
        caller: &Caller,
        id: &str,
        ignores_channel: bool,
    ) -> Result<(), Error> {
        let question = self.question(caller, id).await?;
        if !question.has_ended() && question.progress.ignores_channel != ignores_channel {
            let note = |question: &mut Question| {
                question.progress.ignores_channel = ignores_channel;
                Ok(())
            };
            self.change(&question.id, note).await?;
        }
        Ok(())
    }

    fn sort<'a>(
        &self,
        question: &Question,
        observation: &'a Observation,
        window: Option<Duration>,
    ) -> Sorted<'a> {
        let start = window.zip(question.progress.posts.last()).map(|(window, post)| {
            post.message.slack_time(self.clock.now() - store::millis(window))
        });
        let mut sorted = Sorted {
            question_deleted: !question.has_ended()
                && question
                    .progress
                    .posts
                    .iter()
                    .all(|post| observation.is_post_deleted(&post.message)),
            corrections: corrections::tell(question),
            later_replies: corrections::tell_by_priority(
                question,
                later_replies::find(question, observation),
            ),
            ..Sorted::default()
        };
        let mut offered = Vec::new();
        for response in &observation.responses {
            // A direct message is no passing talk, so it needs no window.
            let is_direct = question.is_direct(&response.channel) && !question.has_ended();
            match (response.source == Source::Channel && !is_direct, start) {
                (true, None) => {}
                _ if !question.may_answer(&response.author) => sorted.not_allowed += 1,
                (true, Some(start)) if response.ts < start && observation.was_shown(response) => {
                    sorted.before_window += 1;
                }
                _ => offered.push(response),
            }
        }
        let mut bytes: usize = sorted
            .corrections
            .iter()
            .chain(&sorted.later_replies)
            .flat_map(|told| &told.text)
            .map(String::len)
            .sum();
        for response in by_priority(offered, question, observation) {
            if bytes <= MAX_BYTES {
                bytes += truncate(&response.text).len() + BYTES_BESIDE_TEXT;
                sorted.fitting.push(response);
            } else if observation.was_shown(response) {
                sorted.too_many_seen += 1;
            } else {
                sorted.too_many_unseen += 1;
            }
        }
        sorted.fitting.sort_by_key(|response| response.ts);
        sorted.fresh = sorted
            .fitting
            .iter()
            .copied()
            .filter(|response| !observation.was_shown(response))
            .collect();
        let deleted = observation.stored.iter().filter(|stored| {
            stored.shown_at.is_some_and(|time| observation.is_deleted_since(&stored.response, time))
        });
        sorted.deleted = deleted.map(|stored| &stored.response).collect();
        sorted
    }

    async fn report(
        &self,
        caller: &Caller,
        question: &Question,
        observation: &Observation,
        sorted: Sorted<'_>,
    ) -> Result<Report, Error> {
        let mut report = Report {
            status: question.status(),
            pending: observation.read_error.is_some(),
            retry_after_seconds: observation
                .read_error
                .as_ref()
                .and_then(|fault| fault.retry_after().map(retry_seconds)),
            thread: Vec::new(),
            channel: Vec::new(),
            buttons: Vec::new(),
            reactions: Vec::new(),
            deleted: sorted.deleted.iter().map(|response| response.ts.to_string()).collect(),
            question_deleted: sorted.question_deleted,
            message: advice(question, observation, &sorted),
            corrections: sorted.corrections,
            later_replies: sorted.later_replies,
        };
        if !sorted.fitting.is_empty() {
            let answerers = self.answerers(caller, Sql::default()).await?;
            let out_of = answerers.iter().map(|answerer| answerer.answered).sum();
            let names = futures::future::join_all(
                sorted.fitting.iter().map(|response| self.slack.name_of(&response.author)),
            )
            .await;
            for (response, user_name) in sorted.fitting.iter().zip(names) {
                let answered = answerers
                    .iter()
                    .find(|answerer| answerer.user == response.author)
                    .map_or(0, |answerer| answerer.answered);
                let assessment = confidence::assess(
                    response,
                    &question.content.options,
                    AnswerHistory { answered, out_of },
                    observation.follows_other_question(response),
                );
                let list = match response.source {
                    Source::Thread => &mut report.thread,
                    Source::Channel => &mut report.channel,
                    Source::Button => &mut report.buttons,
                    Source::Reaction => &mut report.reactions,
                };
                list.push(Candidate {
                    ts: response.ts.to_string(),
                    channel: response.channel.clone(),
                    user: response.author.clone(),
                    user_name,
                    text: truncate(&response.text),
                    reacted_to: response.on.map(String::from),
                    edited: response.edited,
                    delay_seconds: response.delay_seconds(),
                    confidence: assessment.level,
                    reasons: assessment.reasons,
                    matched_option: assessment.option.map(str::to_owned),
                    mentioned_options: assessment.mentioned.into_iter().cloned().collect(),
                });
            }
        }

        self.record(&question.id, &sorted.fresh, true).await?;
        for response in &sorted.deleted {
            self.forget(&question.id, response).await?;
        }
        if let Stage::Corrected(told, _) = &question.progress.stage {
            let acknowledge = |question: &mut Question| {
                if matches!(&question.progress.stage, Stage::Corrected(window, _) if window.id == told.id)
                {
                    question.progress.stage = Stage::Open;
                }
                Ok(())
            };
            self.change(&question.id, acknowledge).await?;
        }
        Ok(report)
    }
}

/// The order in which responses get room in a report. The unseen go first, so that checks come to
/// an end of them. Of channel talk, the likeliest answers are an option, the first and the newest.
fn by_priority<'a>(
    oldest_first: Vec<&'a Response>,
    question: &Question,
    observation: &Observation,
) -> impl Iterator<Item = &'a Response> + use<'a> {
    let count = oldest_first.len();
    let mut placed: Vec<_> = oldest_first.into_iter().enumerate().collect();
    placed.sort_by_cached_key(|&(place, response)| {
        (
            observation.was_shown(response),
            response.source == Source::Channel,
            options::matched(&response.text, &question.content.options).is_none(),
            place.min(count - 1 - place),
        )
    });
    placed.into_iter().map(|(_, response)| response)
}

pub(crate) fn truncate(text: &str) -> String {
    if text.chars().nth(MAX_TEXT).is_some() {
        format!("{text:.MAX_TEXT$} [cut short]")
    } else {
        text.to_owned()
    }
}

fn advice(question: &Question, observation: &Observation, sorted: &Sorted) -> String {
    let next = match &question.progress.stage {
        Stage::Open if sorted.question_deleted => {
            "Someone deleted the question. Use mark_no_response, to ask again or close it."
                .to_owned()
        }
        Stage::Confirming(window) => {
            format!("Call confirm_response with {} again, for the outcome.", window.answer.ts)
        }
        Stage::Corrected(window, _) => format!(
            "Your confirmation of {} was corrected: see `corrections`. Judge the responses anew.",
            window.answer.ts
        ),
        Stage::Answered(window) => format!("It is answered: {}", window.interpretation),
        Stage::Closed { .. } => "It was closed without an answer.".to_owned(),
        Stage::Open if sorted.fitting.is_empty() && sorted.before_window > 0 => {
            "Nothing new since your last check. Keep working, and check again.".to_owned()
        }
        Stage::Open if sorted.fitting.is_empty() => {
            "No response so far. Keep working, and check again.".to_owned()
        }
        Stage::Open => {
            "Judge these, and pass an answer to confirm_response before you act on it.".to_owned()
        }
    };
    let left_out = [
        (sorted.not_allowed, "from people who may not answer"),
        (sorted.before_window, "that you have seen, in the channel before `channel_window`"),
        (sorted.too_many_seen, "that you have seen, and that did not fit"),
        (sorted.too_many_unseen, "that did not fit, so the lists are cut. Check again for them"),
    ];
    let later = later_replies::warning(question).map(|warning| {
        format!("{warning}, which may overturn the outcome: see `later_replies` before you act.")
    });
    let cut_list = match &question.progress.stage {
        Stage::Corrected(_, all) => corrections::cut_notice("corrections", all.len()),
        _ => corrections::cut_notice("later_replies", question.progress.later_replies),
    };
    let cut = observation.is_truncated.then(|| {
        "The reading of the channel was cut: some older messages since the question were not read."
            .to_owned()
    });
    let left_out = left_out
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, why)| format!("Left out: {count} {why}."));
    observation
        .read_error
        .iter()
        .map(ToString::to_string)
        .chain(later)
        .chain([next])
        .chain(cut_list)
        .chain(cut)
        .chain(left_out)
        .collect::<Vec<_>>()
        .join(" ")
}
