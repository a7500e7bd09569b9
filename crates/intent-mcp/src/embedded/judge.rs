//! Asking the model whether the best matches really fit.

use std::{cmp::Reverse, time::Duration};

use futures::future::join_all;
use llm::Model;
use quick_cache::sync::Cache;

use super::prompts::{self, Judgement};
use crate::{intent::Match, privacy::without_emails};

const TIMEOUT: Duration = Duration::from_secs(25);
const MAX_SHOWN_CHARS: usize = 400;

/// A match, with the two texts that the model compares.
pub(super) struct Candidate {
    pub(super) found: Match,
    /// Their subject, which `found` may have a pseudonym for.
    pub(super) subject: String,
    /// Whether the stances speak against it, so that it stays behind the others.
    pub(super) is_unlikely: bool,
    pub(super) own_text: String,
    pub(super) their_text: String,
}

/// Judges matches, and caches each judgement so that later pages agree with the first.
pub(super) struct Judge {
    /// Keyed by a fingerprint of the two texts.
    judgements: Cache<String, Judgement>,
}

impl Judge {
    pub(super) fn new() -> Self {
        Self { judgements: Cache::new(10_000) }
    }

    pub(super) fn clear(&self) {
        self.judgements.clear();
    }

    /// Drops the candidates that the model finds unfit, and puts the strongest first. Those that it
    /// fails to judge are kept, and `notes` says so.
    pub(super) async fn rerank(
        &self,
        model: &Model,
        candidates: Vec<Candidate>,
        notes: &mut Vec<String>,
    ) -> Vec<Match> {
        let judgements =
            join_all(candidates.iter().map(|candidate| self.judge(model, candidate))).await;
        if judgements.iter().any(Option::is_none) {
            notes.push("The model did not judge all of the best matches, so those without a `fit` are ranked by likeness alone.".into());
        }
        let (mut kept, mut unfit) = (Vec::new(), 0);
        for (Candidate { found, is_unlikely, .. }, judgement) in
            candidates.into_iter().zip(judgements)
        {
            match judgement {
                None => kept.push((is_unlikely, found)),
                Some(judgement) if judgement.fit().is_none() => unfit += 1,
                Some(judgement) => kept.push((
                    is_unlikely,
                    Match {
                        fit: judgement.fit(),
                        reason: shorten(&without_emails(&judgement.reason)),
                        ..found
                    },
                )),
            }
        }
        if unfit > 0 {
            notes.push(format!(
                "The model found no fit with {unfit} of the closest people, who are left out."
            ));
        }
        kept.sort_by_key(|(is_unlikely, found)| (*is_unlikely, Reverse(found.fit)));
        kept.into_iter().map(|(_, found)| found).collect()
    }

    /// Judges one candidate. Returns `None` if the model fails or is too slow.
    async fn judge(&self, model: &Model, candidate: &Candidate) -> Option<Judgement> {
        let Candidate { own_text, their_text, .. } = candidate;
        let key = wire::fingerprint(&(own_text, their_text));
        let asking = prompts::judge(model, own_text, their_text);
        let cached = self.judgements.get_or_insert_async(&key, asking);
        tokio::time::timeout(TIMEOUT, cached).await.ok()?.ok()
    }
}

/// Cuts a text that a match shows, with an ellipsis.
pub(super) fn shorten(text: &str) -> String {
    format!(
        "{text:.MAX_SHOWN_CHARS$}{}",
        if text.chars().count() > MAX_SHOWN_CHARS { "…" } else { "" }
    )
}
