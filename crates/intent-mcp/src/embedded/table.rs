//! The `intents` table.

use identity::Caller;
use serde::{Deserialize, Serialize};
use store::{AnyRow, Database, Param, Row, Sql, Transaction, jobs, now};

use super::{enrichment, words};
use crate::{
    backend::{Change, Page},
    error::{Result, refuse},
    intent::{Intent, ONLY_YOU},
    privacy::public_name,
};

const MAX_ACTIVE: i64 = 1000;
/// All but the embedding.
pub(super) const COLUMNS: &str =
    "id, org, payload, summary, confidence, incognito, archived, created_at, fresh";

/// Whose intents, and in which group.
#[derive(Serialize, Deserialize)]
pub(super) struct Author {
    pub(super) realm: String,
    pub(super) subject: String,
    pub(super) org: String,
    name: Option<String>,
}

#[derive(Clone)]
pub(super) struct Draft {
    pub(super) payload: String,
    pub(super) confidence: f64,
}

pub(super) enum Stored {
    New(Intent),
    Duplicate(Intent),
    /// The text says why it was not stored.
    Refused(String),
}

impl Author {
    pub(super) fn of(caller: &Caller) -> Self {
        let (realm, subject) = (caller.realm.clone(), caller.subject.clone());
        Self {
            realm,
            subject,
            org: caller.org.clone().unwrap_or_default(),
            name: public_name(caller.name.as_deref()),
        }
    }

    /// `SELECT` of this person's intents, up to the end of a `WHERE`.
    pub(super) fn select(&self, columns: &'static str) -> Sql {
        Sql::new("SELECT")
            .push(columns)
            .push("FROM intents WHERE realm = ? AND subject = ?")
            .bind(&self.realm)
            .bind(&self.subject)
    }

    /// The same, of those that are in force in the present group. The `||` keeps a planner from
    /// choosing the group's index over the person's.
    pub(super) fn select_active(&self, columns: &'static str) -> Sql {
        self.select(columns).push("AND org || '' = ? AND archived = 0").bind(&self.org)
    }

    pub(super) async fn page(
        &self,
        database: &Database,
        archived: bool,
        page: Page,
    ) -> store::Result<Vec<Intent>> {
        let select = self
            .select(COLUMNS)
            .push("AND archived = ? ORDER BY created_at DESC, id DESC LIMIT ? OFFSET ?");
        let select = select
            .bind(i64::from(archived))
            .bind(i64::from(page.size()) + 1)
            .bind(i64::from(page.offset()));
        database.read(select).await?.iter().map(read).collect()
    }

    /// What storing `draft` would give, with `id` for a new one.
    pub(super) async fn preview(
        &self,
        transaction: &mut Transaction,
        id: String,
        draft: &Draft,
        incognito: bool,
    ) -> store::Result<Stored> {
        let same =
            self.select_active(COLUMNS).push("AND digest = ?").bind(&words::digest(&draft.payload));
        if let Some(row) = transaction.run(same).await?.first() {
            return Ok(Stored::Duplicate(read(row)?));
        }
        let count = transaction.run(self.select_active("count(*) AS count")).await?;
        if count.first().ok_or(store::Error::RowNotFound)?.try_get::<i64, _>("count")? >= MAX_ACTIVE
        {
            return Ok(Stored::Refused(format!(
                "You have reached the limit of {MAX_ACTIVE} intents; archive some. This was not saved: {}",
                draft.payload
            )));
        }
        Ok(Stored::New(Intent {
            id,
            payload: draft.payload.clone(),
            summary: None,
            confidence: Some(draft.confidence),
            is_incognito: incognito,
            is_archived: false,
            visible_to: audience(&self.org, incognito),
            created_at: None,
        }))
    }

    /// With `enrich`, a job will add the summary and the embedding.
    pub(super) async fn store(
        &self,
        transaction: &mut Transaction,
        draft: &Draft,
        incognito: bool,
        enrich: bool,
    ) -> store::Result<Stored> {
        let sequence = next_sequence(transaction, &self.realm, &self.org).await?;
        let (id, created_at) = (uuid::Uuid::now_v7().to_string(), now());
        let intent = match self.preview(transaction, id, draft, incognito).await? {
            Stored::New(intent) => Intent { created_at: Some(time(created_at)), ..intent },
            other => return Ok(other),
        };
        let row = [
            ("id", (&intent.id).into()),
            ("realm", (&self.realm).into()),
            ("subject", (&self.subject).into()),
            ("org", (&self.org).into()),
            ("user_name", self.name.as_deref().into()),
            ("payload", (&draft.payload).into()),
            ("digest", (&words::digest(&draft.payload)).into()),
            ("confidence", draft.confidence.into()),
            ("incognito", i64::from(incognito).into()),
            ("created_at", created_at.into()),
            ("sequence", sequence.into()),
            ("fresh", i64::from(enrich).into()),
        ];
        transaction.run(Sql::insert("intents", row)).await?;
        if enrich {
            jobs::enqueue(
                transaction,
                enrichment::KIND,
                &enrichment::key(&intent.id, &draft.payload),
            )
            .await?;
        }
        Ok(Stored::New(intent))
    }

    pub(super) async fn change(
        &self,
        database: &Database,
        id: &str,
        change: Change,
        archived: Option<bool>,
        enrich: bool,
    ) -> Result<Intent> {
        let mut transaction = database.begin().await?;
        let Some(found) =
            transaction.run(self.select("org").push("AND id = ?").bind(id)).await?.pop()
        else {
            return refuse("You have no intent with that id. list_intents shows yours.");
        };
        let org: String = found.try_get("org")?;
        // Before the group's lock, since a worker takes a job's row first and that lock second.
        if let Some(payload) = change.payload.as_ref().filter(|_| enrich) {
            jobs::enqueue(&mut transaction, enrichment::KIND, &enrichment::key(id, payload))
                .await?;
        }
        let mut row: Vec<(_, Param)> =
            vec![("sequence", next_sequence(&mut transaction, &self.realm, &org).await?.into())];
        row.extend(change.incognito.map(|flag| ("incognito", i64::from(flag).into())));
        row.extend(archived.map(|flag| ("archived", i64::from(flag).into())));
        if let Some(payload) = &change.payload {
            row.extend(
                ["summary", "embedding", "embedding_model"]
                    .map(|derived| (derived, Param::Text(None))),
            );
            row.extend([
                ("payload", payload.into()),
                ("digest", (&words::digest(payload)).into()),
                ("confidence", 1.0.into()),
                ("fresh", i64::from(enrich).into()),
            ]);
        }
        let changed = transaction
            .run(
                Sql::update("intents", row)
                    .push("WHERE id = ? RETURNING digest,")
                    .push(COLUMNS)
                    .bind(id),
            )
            .await?;
        let changed = changed.first().ok_or(store::Error::RowNotFound)?;
        let (intent, digest) = (read(changed)?, changed.try_get::<String, _>("digest")?);
        let twin = self
            .select("id")
            .push("AND org || '' = ? AND archived = 0 AND digest = ? AND id <> ?")
            .bind(&org)
            .bind(&digest)
            .bind(id);
        if let Some(twin) = transaction.run(twin).await?.first().filter(|_| !intent.is_archived) {
            return refuse(format!(
                "Your intent {} says the same, so nothing was changed. Archive one of the two.",
                twin.try_get::<String, _>("id")?
            ));
        }
        transaction.commit().await?;
        Ok(intent)
    }
}

/// Holds the group's lock until the commit, so that no reader sees a later number first.
pub(super) async fn next_sequence(
    transaction: &mut Transaction,
    realm: &str,
    org: &str,
) -> store::Result<i64> {
    transaction.lock(&format!("intents {realm} {org}")).await?;
    let last = Sql::new(
        "SELECT sequence FROM intents WHERE realm = ? AND org = ? ORDER BY sequence DESC LIMIT 1",
    );
    let last = transaction
        .run(last.bind(realm).bind(org))
        .await?
        .first()
        .map_or(Ok(0_i64), |row| row.try_get("sequence"))?;
    // By the clock too, so that a number is not used again after its row is deleted.
    Ok((last + 1).max(now() * 1000))
}

pub(super) fn read(row: &AnyRow) -> store::Result<Intent> {
    let flag = |column| row.try_get::<i64, _>(column).map(|flag| flag != 0);
    let (is_incognito, is_archived) = (flag("incognito")?, flag("archived")?);
    Ok(Intent {
        id: row.try_get("id")?,
        payload: row.try_get("payload")?,
        summary: row.try_get("summary")?,
        confidence: Some(row.try_get("confidence")?),
        is_incognito,
        is_archived,
        visible_to: audience(&row.try_get::<String, _>("org")?, is_incognito || is_archived),
        created_at: Some(time(row.try_get("created_at")?)),
    })
}

/// `IN (...)`, which no row satisfies if there are no values.
pub(super) fn in_list<'a>(values: impl IntoIterator<Item = &'a String>) -> Sql {
    let marks = values.into_iter().map(|value| Sql::new(", ?").bind(value));
    marks.fold(Sql::new("IN (NULL"), Sql::append).push(")")
}

fn audience(org: &str, is_hidden: bool) -> String {
    match org {
        _ if is_hidden => ONLY_YOU.into(),
        "" => "everyone who signs in where you do and has no organization".into(),
        org => format!("people in the organization {org}"),
    }
}

fn time(millis: i64) -> String {
    format!("{:.0}", store::time(millis))
}
