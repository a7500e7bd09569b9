//! Finding the people whose intents fit the caller's.

use std::{collections::HashMap, sync::Arc, time::Duration};

use identity::Caller;
use store::{Database, FromRow, OrgName, Organization, Owner, Rows, Sql};

use super::{
    dismissals,
    index::{Pair, Ranking, Search},
    index_cache::IndexCache,
    introduction_table,
    judge::{Candidate, Judge, shorten},
    models::Models,
    side::Relation,
    table::{self, in_list},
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
/// How many of the best matches the model judges.
const MAX_JUDGED: usize = 5;
/// How many people are ranked at most.
const MAX_RANKED: usize = 1000;
const WORDS_NOTE: &str = "Only intents that share words are matched. For matches by meaning, the operator can run \
    `countersign model pull`.";
const FALLBACK_NOTE: &str = "Matching fell back to words for intents that have no embedding yet, because \
    the embedding model is down or behind. Matches by meaning may be missing; try again later.";

pub(super) struct Matcher {
    database: Database,
    models: Arc<Models>,
    pseudonyms: Pseudonyms,
    indexes: IndexCache,
    judge: Judge,
}

/// Another person's intent that the index has found.
#[derive(FromRow)]
struct MatchedRow {
    id: String,
    subject: String,
    user_name: Option<String>,
    payload: String,
    summary: Option<String>,
}

impl Matcher {
    pub(super) fn new(database: Database, models: Arc<Models>, pseudonyms: Pseudonyms) -> Self {
        let indexes = IndexCache::new(database.clone(), Arc::clone(&models), pseudonyms.clone());
        Self { database, models, pseudonyms, indexes, judge: Judge::new() }
    }

    /// Returns one page of the people in the caller's organization who match, best first.
    pub(super) async fn find(&self, caller: &Caller, filter: Filter) -> Result<Matches> {
        refuse_index_network_filters(&filter)?;
        let mut notes = Vec::new();
        let waiting = introduction_table::count_waiting(&self.database, caller).await?;
        notes.extend((waiting > 0).then(|| {
            format!("{waiting} introduction(s) wait for an answer: see list_introductions.")
        }));
        let own = self.own_intents(caller, &filter.intent_ids, &mut notes).await?;
        if own.is_empty() {
            let note = "You have no intents that others can see. Save one with extract_intent.";
            notes.push(note.into());
            return Ok(Matches { notes, ..Matches::default() });
        }

        self.forget_deleted().await?;
        let organization = Organization::of(caller);
        let offset = usize::try_from(filter.page.offset()).unwrap_or(MAX_RANKED);
        let size = usize::from(filter.page.size());
        // One more shows whether there is a next page, and the model may drop those that it judges.
        let limit = (offset + size + 1 + MAX_JUDGED).min(MAX_RANKED);
        let except = self.excluded(caller, filter.exclude_discovered.unwrap_or(true)).await?;
        let search =
            Search { own: own.keys().cloned().collect(), only: filter.user_ids, except, limit };
        let Ranking { pairs, used_words } = self.indexes.search(&organization, search).await?;
        if used_words && self.models.embedder.is_some() {
            notes.push(FALLBACK_NOTE.into());
        }

        let candidates = self.candidates(organization, &own, pairs).await?;
        let mut ranked = self.rerank(candidates, &mut notes).await.into_iter().skip(offset);
        let matches: Vec<_> = ranked.by_ref().take(size).collect();
        if matches.is_empty() && offset == 0 {
            notes.push(
                "Nobody matches so far. Try again when more people have saved intents.".into(),
            );
            notes.extend(self.models.embedder.is_none().then(|| WORDS_NOTE.into()));
        }
        Ok(Matches { matches, next_page: ranked.next().map(|_| filter.page.number() + 1), notes })
    }

    /// Returns the caller's match with the person whom matches call `subject`.
    pub(super) async fn match_with(
        &self,
        caller: &Caller,
        subject: &str,
        intent_ids: &[String],
    ) -> Result<Candidate> {
        let own = self.own_intents(caller, intent_ids, &mut Vec::new()).await?;
        self.forget_deleted().await?;
        let (organization, only) = (Organization::of(caller), vec![subject.to_owned()]);
        let search =
            Search { own: own.keys().cloned().collect(), only, except: Vec::new(), limit: 1 };
        let Ranking { pairs, .. } = self.indexes.search(&organization, search).await?;
        match self.candidates(organization, &own, pairs).await?.pop() {
            Some(candidate) => Ok(candidate),
            None => refuse(format!(
                "`{subject:.100}` is not among your matches. Take the `subject` and `intentIds` from discover_matches."
            )),
        }
    }

    /// Returns the people whom the caller has dismissed and, with `introduced`, those with whom they
    /// have an introduction.
    async fn excluded(&self, caller: &Caller, introduced: bool) -> store::Result<Vec<String>> {
        let dismissed = dismissals::list(&self.database, caller).await?;
        let mut subjects: Vec<_> = dismissed.into_iter().map(|person| person.subject).collect();
        if introduced {
            let people = introduction_table::people(&self.database, caller).await?;
            subjects.extend(people.into_iter().map(|person| person.subject));
        }
        Ok(subjects.iter().map(|subject| self.pseudonyms.public_subject(subject)).collect())
    }

    /// Drops deleted intents from memory every minute, even while nobody searches. Never returns.
    pub(super) async fn follow_deletions(&self) {
        loop {
            // Errors can be ignored, because each search checks for deletions and loads its index.
            if let Ok(true) = self.forget_deleted().await {
                let _ = self.indexes.warm_up().await;
            }
            tokio::time::sleep(Duration::from_mins(1)).await;
        }
    }

    /// Clears both caches if intents have been deleted. Returns true if it did, and on the first call.
    async fn forget_deleted(&self) -> store::Result<bool> {
        let is_stale = self.indexes.clear_if_stale().await?;
        if is_stale {
            self.judge.clear();
        }
        Ok(is_stale)
    }

    /// Returns the texts, by id, of the caller's intents to match: those `named`, or else the newest.
    async fn own_intents(
        &self,
        caller: &Caller,
        named: &[String],
        notes: &mut Vec<String>,
    ) -> Result<HashMap<String, String>> {
        let named = named.iter().map(|id| parse_id(id)).collect::<Result<Vec<_>>>()?;
        let mut select =
            table::select_active(&Owner::of(caller), &OrgName::of(caller), "id, payload")
                .push("AND incognito = 0");
        if !named.is_empty() {
            select = select.push("AND id").append(in_list(&named));
        }
        // `intentIds` names 20 at most.
        let select = select.push("ORDER BY created_at DESC, id DESC LIMIT 21");
        let mut rows: Vec<(String, String)> = self.database.read(select).await?.all()?;
        if named.is_empty() && rows.len() > MAX_OWN_INTENTS {
            rows.truncate(MAX_OWN_INTENTS);
            notes.push(format!(
                "Your newest {MAX_OWN_INTENTS} intents were matched. For others, give `intentIds`."
            ));
        }
        let own: HashMap<_, _> = rows.into_iter().collect();
        match named.iter().find(|id| !own.contains_key(*id)) {
            Some(id) => refuse(format!(
                "You have no intent {id} that can be matched. Incognito and archived ones cannot."
            )),
            None => Ok(own),
        }
    }

    /// Reads the matched intents from the table, and drops those that may no longer be shown.
    async fn candidates(
        &self,
        organization: Organization,
        own: &HashMap<String, String>,
        pairs: Vec<Pair>,
    ) -> store::Result<Vec<Candidate>> {
        // The `||` keeps the planner from choosing the organization's index over the ids.
        let select =
            Sql::new("SELECT id, subject, user_name, payload, summary FROM intents WHERE id")
                .append(in_list(pairs.iter().map(|pair| &pair.theirs)))
                .push("AND realm || '' = ? AND org = ? AND incognito = 0 AND archived = 0")
                .bind(&organization.realm)
                .bind(organization.name);
        let rows: Vec<MatchedRow> = self.database.read(select).await?.all()?;
        let rows: HashMap<_, _> = rows.iter().map(|row| (&row.id, row)).collect();
        let candidate = |pair: Pair| {
            let (row, own_text) = (rows.get(&pair.theirs)?, own.get(&pair.own)?);
            let their_text = without_emails(&row.payload);
            let summary = row.summary.as_deref().map(without_emails);
            let found = Match {
                name: row.user_name.clone(),
                subject: self.pseudonyms.public_subject(&row.subject),
                score: f64::from((pair.score * 100.0).round()),
                fit: None,
                reason: plain_reason(own_text, &their_text, &pair),
                about: Some(shorten(summary.as_ref().unwrap_or(&their_text))),
                intent_ids: vec![pair.own],
            };
            let (subject, is_unlikely) = (
                row.subject.clone(),
                matches!(pair.relation, Relation::SameSide | Relation::Doubtful),
            );
            Some(Candidate { found, subject, is_unlikely, own_text: own_text.clone(), their_text })
        };
        Ok(pairs.into_iter().filter_map(candidate).collect())
    }

    /// Has the model, if there is one, judge the best candidates. The rest keep their order.
    async fn rerank(&self, candidates: Vec<Candidate>, notes: &mut Vec<String>) -> Vec<Match> {
        let mut candidates = candidates.into_iter();
        let mut ranked = Vec::new();
        if let Some(model) = &self.models.chat {
            let best = candidates.by_ref().take(MAX_JUDGED).collect();
            ranked = self.judge.rerank(model, best, notes).await;
        }
        ranked.extend(candidates.map(|candidate| candidate.found));
        ranked
    }
}

fn refuse_index_network_filters(filter: &Filter) -> Result<()> {
    let name = if !filter.index_ids.is_empty() {
        "indexIds"
    } else if !filter.sources.is_empty() {
        "sources"
    } else {
        return Ok(());
    };
    refuse(format!(
        "`{name}` works only with Index Network, and this server keeps intents itself. Leave it out."
    ))
}

/// Explains a match without a model, by its sides and the words that the two texts share.
fn plain_reason(own: &str, theirs: &str, pair: &Pair) -> String {
    let sides = match pair.relation {
        Relation::Complementary => "One of you seeks, and the other offers. ",
        Relation::Peers => "Each of you wants a peer. ",
        Relation::SameSide => "You are both seeking, or both offering. ",
        Relation::Doubtful => "One of the intents seems to decline this. ",
        Relation::Uneven | Relation::Unknown => "",
    };
    let shared: Vec<_> = words::shared(own, theirs).into_iter().take(8).collect();
    let likeness = match (pair.is_semantic, shared.join(", ")) {
        (false, words) if !words.is_empty() => format!("Both intents mention: {words}."),
        (true, words) if !words.is_empty() => {
            format!("The intents are close in meaning, and both mention: {words}.")
        }
        (false, _) => "One intent has words of the kind of person that the other describes.".into(),
        (true, _) => "The intents are close in meaning.".into(),
    };
    format!("{sides}{likeness}")
}
