//! Finding the people whose intents fit the caller's.

use std::{
    cmp::Reverse,
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::join_all;
use llm::Embedder;
use quick_cache::sync::Cache;
use store::{Row, Sql};
use tokio::sync::RwLock;

use super::{
    backend::Core,
    index::{Index, Pair, Ranking, Update},
    prompts::{self, Judgement},
    table::{Author, in_list},
    words,
};
use crate::{
    backend::{Filter, parse_id},
    error::{Result, refuse},
    intent::{Match, Matches},
    privacy::{Pseudonyms, without_emails},
};

/// How many of the caller's intents are matched, unless they name some.
const MAX_OWN_INTENTS: usize = 10;
const MAX_JUDGED: usize = 5;
const JUDGE_TIMEOUT: Duration = Duration::from_secs(25);
/// No more people than this are ranked.
const MAX_RANKED: usize = 1000;
const BATCH_SIZE: i64 = 2000;
const MAX_SHOWN_CHARS: usize = 400;
const FALLBACK_NOTE: &str = "Matching fell back to words for intents that have no embedding yet, because \
    the embedding server is down or behind. Matches by meaning may be missing; try again later.";

pub(super) struct Matcher {
    core: Arc<Core>,
    pseudonyms: Pseudonyms,
    /// By realm and organization.
    indexes: Cache<(String, String), Arc<RwLock<Index>>>,
    /// By the two texts' digest, so that later pages agree with the first.
    judgements: Cache<String, Judgement>,
    /// How often intents had been deleted when both were last emptied.
    deletions: AtomicI64,
}

struct Candidate {
    found: Match,
    own_text: String,
    their_text: String,
}

impl Matcher {
    pub(super) fn new(core: Arc<Core>, pseudonyms: Pseudonyms) -> Self {
        Self {
            core,
            pseudonyms,
            indexes: Cache::new(1024),
            judgements: Cache::new(10_000),
            deletions: AtomicI64::new(-1),
        }
    }

    /// Keeps deleted intents out of memory even while nobody searches. A search makes up for a failure.
    pub(super) async fn follow_deletions(&self) {
        loop {
            if self.forget_deleted().await.unwrap_or_default() {
                let _ = self.warm_up().await;
            }
            tokio::time::sleep(Duration::from_mins(1)).await;
        }
    }

    /// Whether the caches are new or had to be emptied.
    async fn forget_deleted(&self) -> store::Result<bool> {
        let rows = self.core.database.read(Sql::new("SELECT count FROM deletions")).await?;
        let count = rows.first().map_or(Ok(0), |row| row.try_get("count"))?;
        let is_stale = self.deletions.fetch_max(count, Relaxed) < count;
        if is_stale {
            self.indexes.clear();
            self.judgements.clear();
        }
        Ok(is_stale)
    }

    /// Loads the large groups, so that their first search need not.
    async fn warm_up(&self) -> Result<()> {
        let large =
            Sql::new("SELECT realm, org FROM intents GROUP BY realm, org HAVING count(*) > ?")
                .bind(BATCH_SIZE);
        for group in self.core.database.read(large).await? {
            self.current_index(
                &group.try_get::<String, _>("realm")?,
                &group.try_get::<String, _>("org")?,
            )
            .await?;
        }
        Ok(())
    }

    pub(super) async fn find(&self, owner: &Author, filter: Filter) -> Result<Matches> {
        for (name, is_given) in
            [("indexIds", !filter.index_ids.is_empty()), ("sources", !filter.sources.is_empty())]
        {
            if is_given {
                return refuse(format!(
                    "`{name}` works only with Index Network, and this server keeps intents itself. Leave it out."
                ));
            }
        }
        let mut notes = Vec::new();
        let own = self.own_intents(owner, &filter.intent_ids, &mut notes).await?;
        if own.is_empty() {
            return Ok(Matches {
                notes: vec![
                    "You have no intents that others can see. Save one with extract_intent.".into(),
                ],
                ..Matches::default()
            });
        }

        self.forget_deleted().await?;
        let (offset, size) = (
            usize::try_from(filter.page.offset()).unwrap_or(MAX_RANKED),
            usize::from(filter.page.size()),
        );
        let (index, ids): (_, Vec<_>) = (
            self.current_index(&owner.realm, &owner.org).await?.read_owned().await,
            own.keys().cloned().collect(),
        );
        let wanted = (offset + size + 1 + MAX_JUDGED).min(MAX_RANKED);
        let Ranking { pairs, used_words } =
            run_blocking(move || index.search(&ids, &filter.user_ids, wanted)).await?;
        notes.extend((used_words && self.core.embedder.is_some()).then(|| FALLBACK_NOTE.into()));

        let mut best = self.candidates(owner, &own, pairs).await?;
        let rest = best.split_off(MAX_JUDGED.min(best.len()));
        let mut ranked = self
            .judge(best, &mut notes)
            .await
            .into_iter()
            .chain(rest.into_iter().map(|other| other.found))
            .skip(offset);
        let matches: Vec<_> = ranked.by_ref().take(size).collect();
        notes.extend((matches.is_empty() && offset == 0).then(|| {
            "Nobody matches so far. Try again when more people have saved intents.".into()
        }));
        Ok(Matches { matches, next_page: ranked.next().map(|_| filter.page.number() + 1), notes })
    }

    /// Their texts, by id.
    async fn own_intents(
        &self,
        owner: &Author,
        named: &[String],
        notes: &mut Vec<String>,
    ) -> Result<HashMap<String, String>> {
        let named = named.iter().map(|id| parse_id(id)).collect::<Result<Vec<_>>>()?;
        let only = if named.is_empty() {
            Sql::default()
        } else {
            Sql::new("AND id").append(in_list(&named))
        };
        let select = owner
            .select_active("id, payload")
            .push("AND incognito = 0")
            .append(only)
            .push("ORDER BY created_at DESC, id DESC LIMIT 21");
        let mut rows = self.core.database.read(select).await?;
        if named.is_empty() && rows.len() > MAX_OWN_INTENTS {
            rows.truncate(MAX_OWN_INTENTS);
            notes.push(format!(
                "Your newest {MAX_OWN_INTENTS} intents were matched. For others, give `intentIds`."
            ));
        }
        let own = rows
            .iter()
            .map(|row| Ok((row.try_get("id")?, row.try_get("payload")?)))
            .collect::<store::Result<HashMap<_, _>>>()?;
        match named.iter().find(|id| !own.contains_key(*id)) {
            Some(id) => refuse(format!(
                "You have no intent {id} that can be matched. Incognito and archived ones cannot."
            )),
            None => Ok(own),
        }
    }

    async fn current_index(&self, realm: &str, org: &str) -> Result<Arc<RwLock<Index>>> {
        let group = (realm.to_owned(), org.to_owned());
        let index =
            self.indexes.get_or_insert_with(&group, || Ok::<_, store::Error>(Arc::default()))?;
        loop {
            let changes = Sql::new("SELECT id, sequence, subject, CASE WHEN incognito = 0 AND archived = 0 THEN payload END AS payload,")
                .push("CASE WHEN embedding_model = ? THEN embedding END AS embedding")
                .push("FROM intents WHERE realm = ? AND org = ? AND sequence > ? ORDER BY sequence LIMIT ?")
                .bind(self.core.embedder.as_ref().map(Embedder::name))
                .bind(realm).bind(org).bind(index.read().await.sequence)
                .bind(BATCH_SIZE);
            let changes = self.core.database.read(changes).await?;
            if changes.is_empty() {
                return Ok(index);
            }
            let read = |row: &store::AnyRow| {
                Ok(Update {
                    id: row.try_get("id")?,
                    sequence: row.try_get("sequence")?,
                    person: self.pseudonyms.public_subject(&row.try_get::<String, _>("subject")?),
                    payload: row.try_get("payload")?,
                    embedding: row.try_get("embedding")?,
                })
            };
            let updates = changes.iter().map(read).collect::<store::Result<Vec<_>>>()?;
            let mut writing = Arc::clone(&index).write_owned().await;
            run_blocking(move || updates.into_iter().for_each(|update| writing.apply(update)))
                .await?;
        }
    }

    /// The table, not the index, has the last word on what may be shown.
    async fn candidates(
        &self,
        owner: &Author,
        own: &HashMap<String, String>,
        pairs: Vec<Pair>,
    ) -> store::Result<Vec<Candidate>> {
        let select =
            Sql::new("SELECT id, subject, user_name, payload, summary FROM intents WHERE id")
                .append(in_list(pairs.iter().map(|pair| &pair.theirs)))
                .push("AND realm || '' = ? AND org = ? AND incognito = 0 AND archived = 0");
        let rows = self.core.database.read(select.bind(&owner.realm).bind(&owner.org)).await?;
        let rows = rows
            .iter()
            .map(|row| Ok((row.try_get("id")?, row)))
            .collect::<store::Result<HashMap<String, _>>>()?;
        let mut candidates = Vec::new();
        for pair in pairs {
            let Some((row, own_text)) = rows.get(&pair.theirs).zip(own.get(&pair.own)) else {
                continue;
            };
            let their_text = without_emails(&row.try_get::<String, _>("payload")?);
            let summary = row
                .try_get::<Option<String>, _>("summary")?
                .map(|summary| without_emails(&summary));
            let found = Match {
                name: row.try_get("user_name")?,
                subject: self.pseudonyms.public_subject(&row.try_get::<String, _>("subject")?),
                score: f64::from((pair.similarity * 100.0).round()),
                fit: None,
                reason: plain_reason(own_text, &their_text, pair.is_semantic),
                about: Some(shorten(summary.as_ref().unwrap_or(&their_text))),
                intent_ids: vec![pair.own],
            };
            candidates.push(Candidate { found, own_text: own_text.clone(), their_text });
        }
        Ok(candidates)
    }

    /// Drops those that the model finds unfit, and puts the strongest first.
    async fn judge(&self, candidates: Vec<Candidate>, notes: &mut Vec<String>) -> Vec<Match> {
        let Some(model) = &self.core.model else {
            return candidates.into_iter().map(|candidate| candidate.found).collect();
        };
        let judgements =
            candidates.iter().map(|Candidate { own_text, their_text, .. }| async move {
                let key = wire::fingerprint(&(own_text, their_text));
                let judging = self
                    .judgements
                    .get_or_insert_async(&key, prompts::judge(model, own_text, their_text));
                tokio::time::timeout(JUDGE_TIMEOUT, judging).await.ok()?.ok()
            });
        let judgements = join_all(judgements).await;
        if judgements.iter().any(Option::is_none) {
            notes.push("The model did not judge all of the best matches, so those without a `fit` are ranked by likeness alone.".into());
        }
        let unfit =
            judgements.iter().flatten().filter(|judgement| judgement.fit().is_none()).count();
        notes.extend((unfit > 0).then(|| {
            format!("The model found no fit with {unfit} of the closest people, who are left out.")
        }));
        let judged = candidates.into_iter().zip(judgements).filter_map(
            |(Candidate { found, .. }, judgement)| match judgement {
                Some(judgement) => Some(Match {
                    fit: Some(judgement.fit()?),
                    reason: shorten(&without_emails(&judgement.reason)),
                    ..found
                }),
                None => Some(found),
            },
        );
        let mut judged: Vec<_> = judged.collect();
        judged.sort_by_key(|found| Reverse(found.fit));
        judged
    }
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}

fn plain_reason(own: &str, theirs: &str, is_semantic: bool) -> String {
    let shared: Vec<_> = words::shared(own, theirs).into_iter().take(8).collect();
    match (is_semantic, shared.join(", ")) {
        (false, words) if !words.is_empty() => format!("Both intents mention: {words}."),
        (true, words) if !words.is_empty() => {
            format!("The intents are close in meaning, and both mention: {words}.")
        }
        _ => "The intents are alike.".into(),
    }
}

fn shorten(text: &str) -> String {
    format!(
        "{text:.MAX_SHOWN_CHARS$}{}",
        if text.chars().count() > MAX_SHOWN_CHARS { "…" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use crate::error::Error;

    #[tokio::test]
    async fn a_panic_is_reported_as_itself_and_not_as_an_outage() {
        let error = super::run_blocking::<()>(|| panic!("a bad index")).await.unwrap_err();
        assert!(matches!(error, Error::Task(_)), "{error:?}");
        testkit::assert_contains(error.to_string(), "a bad index");
    }
}
