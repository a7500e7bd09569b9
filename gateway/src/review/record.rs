//! Comparing a new catalog with the stored one, and announcing what has changed.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::json;
use store::{FromRow, Rows, Sql, Timestamp, Transaction};

use super::{
    Change, LOCK, Reviews,
    definition::{self, Definitions, Key, is_same},
    item::Item,
};
use crate::{
    auth::gateway_profile,
    catalog::{Catalog, ItemKind},
    config::Changes,
};

/// The most changes in one event.
const EVENT_SIZE: usize = 500;
/// How long after a first list of tools its prompts may come, and still be part of it.
const LATE_PROMPTS: Duration = Duration::from_mins(10);

/// Which part of a catalog is a source's first, and so is accepted as it is.
#[derive(Clone, Copy, PartialEq)]
enum First {
    All,
    Prompts,
    Nothing,
}

#[derive(FromRow)]
struct SourceRow {
    has_prompts: i64,
    created_at: Timestamp,
}

/// Whose lists a catalog has.
pub(super) struct Source {
    pub(super) namespace: Arc<str>,
    /// The connection through which they were read, if they are one account's own.
    pub(super) account: Option<String>,
}

impl Source {
    fn id(&self) -> &str {
        self.account.as_deref().unwrap_or(&self.namespace)
    }

    fn select(&self) -> Sql {
        Sql::new("SELECT has_prompts, created_at FROM catalog_sources WHERE id = ?").bind(self.id())
    }

    fn select_items(&self) -> Sql {
        Sql::new("SELECT * FROM catalog_items WHERE source = ?").bind(self.id())
    }
}

impl Reviews {
    /// Returns the accepted definitions, or `None` if there has been no first list.
    pub(super) async fn accepted(&self, source: &Source) -> store::Result<Option<Definitions>> {
        if self.0.read(source.select()).await?.is_empty() {
            return Ok(None);
        }
        Ok(Some(accepted(self.0.read(source.select_items()).await?.all()?)))
    }

    /// Checks whether the operator is shown a version of each thing that `catalog` holds.
    pub(super) async fn shows_held(
        &self,
        source: &Source,
        catalog: &Catalog,
    ) -> store::Result<bool> {
        let select = Sql::new(
            "SELECT name FROM catalog_items WHERE is_open = 1 AND latest IS NOT NULL AND source = ?",
        );
        let open: Vec<String> = self.0.read(select.bind(source.id())).await?.scalars()?;
        Ok(catalog.held.iter().all(|(_, name)| open.contains(name)))
    }

    /// Lists the namespaces that have had a first list.
    pub(crate) async fn namespaces(&self) -> store::Result<Vec<String>> {
        self.0
            .read(Sql::new("SELECT id FROM catalog_sources WHERE account IS NULL"))
            .await?
            .scalars()
    }

    /// Stores `catalog` as the latest, and returns the definitions that are accepted after that.
    /// However many replicas see a change, only the first announces it.
    pub(super) async fn record(
        &self,
        source: &Source,
        catalog: &Catalog,
        mode: Changes,
    ) -> store::Result<Definitions> {
        let mut latest = definition::in_catalog(catalog);
        let has_prompts = !catalog.listing.has_unread_prompts;
        let mut transaction = self.0.begin().await?;
        transaction.lock(LOCK).await?;
        let first = note_list(&mut transaction, source, has_prompts).await?;
        let stored: Vec<Item> = transaction.run(source.select_items()).await?.all()?;
        let mut items: BTreeMap<_, _> =
            stored.into_iter().map(|item| (item.key.clone(), item)).collect();
        for key in latest.keys() {
            items.entry(key.clone()).or_insert_with(|| Item::new(source.id(), key.clone()));
        }

        let mut changes = Vec::new();
        for item in items.values_mut() {
            let is_prompt = item.key.kind == ItemKind::Prompt;
            let version = latest.remove(&item.key);
            if is_prompt && !has_prompts {
                continue;
            }
            if first == First::All || (first == First::Prompts && is_prompt) {
                item.latest = version;
                item.close(false);
            } else if !is_same(item.latest.as_ref(), version.as_ref()) {
                changes.extend(update(&mut transaction, source, item, version, mode).await?);
            } else {
                continue;
            }
            transaction.run(item.save()).await?;
        }
        announce(&mut transaction, source, &changes).await?;
        transaction.commit().await?;
        log(source, &changes);
        Ok(accepted(items.into_values().collect()))
    }
}

fn accepted(items: Vec<Item>) -> Definitions {
    items.into_iter().filter_map(|item| Some((item.key, item.accepted?))).collect()
}

/// Records that `source` has given a list.
async fn note_list(
    transaction: &mut Transaction,
    source: &Source,
    has_prompts: bool,
) -> store::Result<First> {
    let Some(SourceRow { has_prompts: had_prompts, created_at }) =
        transaction.run(source.select()).await?.optional()?
    else {
        let row = [
            ("id", source.id().into()),
            ("namespace", (*source.namespace).into()),
            ("account", source.account.as_deref().into()),
            ("has_prompts", i64::from(has_prompts).into()),
            ("created_at", Timestamp::now().into()),
        ];
        transaction.run(Sql::insert("catalog_sources", row)).await?;
        return Ok(First::All);
    };
    if had_prompts == 1 || !has_prompts {
        return Ok(First::Nothing);
    }
    transaction
        .run(Sql::new("UPDATE catalog_sources SET has_prompts = 1 WHERE id = ?").bind(source.id()))
        .await?;
    Ok(if created_at > Timestamp::now() - LATE_PROMPTS { First::Prompts } else { First::Nothing })
}

/// Gives an item its new version. Returns the change, unless another account has had it already.
async fn update(
    transaction: &mut Transaction,
    source: &Source,
    item: &mut Item,
    version: Option<String>,
    mode: Changes,
) -> store::Result<Option<Change>> {
    let before = std::mem::replace(&mut item.latest, version);
    item.changed_at = Timestamp::now();
    if mode == Changes::Report {
        item.accepted.clone_from(&item.latest);
    }
    if source.account.is_some() {
        let Key { kind, name } = &item.key;
        let select = Sql::new("SELECT is_open FROM catalog_items WHERE kind = ? AND name = ?")
            .bind(<&str>::from(kind))
            .bind(name)
            .push("AND coalesce(latest, '') = ? AND (is_open = 1 OR was_reviewed = 1)")
            .bind(item.latest.as_deref().unwrap_or_default())
            .push("ORDER BY is_open LIMIT 1");
        if let Some(is_open) = transaction.run(select).await?.optional_scalar::<i64>()? {
            if is_open == 0 {
                item.close(true);
            }
            return Ok(None);
        }
    }
    Ok(Some(Change {
        namespace: source.namespace.to_string(),
        is_held: item.has_version_to_hold(),
        is_personal: source.account.is_some(),
        time: item.changed_at,
        key: item.key.clone(),
        after: item.latest.clone(),
        before,
    }))
}

async fn announce(
    transaction: &mut Transaction,
    source: &Source,
    changes: &[Change],
) -> store::Result<()> {
    for change in changes {
        let held = if change.is_held { ", held for review" } else { "" };
        let detail = format!("{}{held}", change.summary());
        transaction.run(change.audit(&gateway_profile(), "catalog/change", &detail)).await?;
    }
    for changes in changes.chunks(EVENT_SIZE) {
        let changes: Vec<_> = changes.iter().map(Change::facts).collect();
        let data = json!({ "namespace": *source.namespace, "changes": changes }).to_string();
        let row = [("id", (&uuid::Uuid::now_v7().to_string()).into()), ("data", (&data).into())];
        transaction.run(Sql::insert("catalog_events", row)).await?;
    }
    Ok(())
}

fn log(Source { namespace, .. }: &Source, changes: &[Change]) {
    let (count, held) = (changes.len(), changes.iter().filter(|change| change.is_held).count());
    if held > 0 {
        tracing::warn!(
            namespace = &**namespace,
            held,
            "changes are held; see `countersign review`"
        );
    } else if count > 0 {
        tracing::info!(namespace = &**namespace, count, "the server has changed what it offers");
    }
}
