//! The changes that the operator has not accepted yet.

use std::collections::{BTreeMap, BTreeSet};

use identity::Profile;
use store::{FromRow, Rows, Sql};

use super::{Change, LOCK, Reviews, item::Item};
use crate::{
    config::{Changes, Config},
    db::secrets,
};

/// The name under which a value is stored that changes with each acceptance.
const REVISION: &str = "catalog revision";
/// The name under which [`Shown`] is stored.
const SHOWN: &str = "shown changes";

/// The id and the namespace of each change that the command line has shown, until it is accepted.
type Shown = BTreeMap<String, String>;

const SELECT: &str = "SELECT catalog_items.*, namespace FROM catalog_items \
    JOIN catalog_sources ON id = source WHERE is_open = 1 ORDER BY namespace, kind, name, changed_at";

#[derive(FromRow)]
struct OpenItem {
    namespace: String,
    #[sqlx(flatten)]
    item: Item,
}

impl OpenItem {
    fn change(&self, mode: Changes) -> Change {
        let Self { namespace, item } = self;
        Change {
            namespace: namespace.clone(),
            is_held: mode == Changes::Hold && item.has_version_to_hold(),
            is_personal: item.source != *namespace,
            time: item.changed_at,
            key: item.key.clone(),
            before: item.earlier().cloned(),
            after: item.latest.clone(),
        }
    }
}

impl Reviews {
    /// Lists the open changes of the upstreams in `config`. One that several accounts have comes once.
    pub(crate) async fn open(&self, config: &Config) -> store::Result<Vec<Change>> {
        let items: Vec<OpenItem> = self.0.read(Sql::new(SELECT)).await?.all()?;
        let (mut changes, mut seen) = (Vec::new(), BTreeSet::new());
        for items in items.chunk_by(|a, b| a.namespace == b.namespace) {
            let Some(mode) = items.first().and_then(|item| config.changes_of(&item.namespace))
            else {
                continue;
            };
            let own = items.iter().map(|item| item.change(mode));
            changes.extend(own.filter(|change| seen.insert(change.id())));
        }
        Ok(changes)
    }

    /// Accepts the changes that have these ids, and returns the ids that it found. An item that has
    /// changed again has another id, and stays as it is.
    pub(crate) async fn accept(
        &self,
        ids: &BTreeSet<String>,
        operator: &Profile,
    ) -> store::Result<BTreeSet<String>> {
        let mut transaction = self.0.begin().await?;
        transaction.lock(LOCK).await?;
        let mut accepted = BTreeSet::new();
        for mut open in transaction.run(Sql::new(SELECT)).await?.all::<OpenItem>()? {
            let change = open.change(Changes::Hold);
            let id = change.id();
            if !ids.contains(&id) {
                continue;
            }
            open.item.close(true);
            transaction.run(open.item.save()).await?;
            if accepted.insert(id) {
                transaction
                    .run(change.audit(operator, "catalog/accept", &change.summary()))
                    .await?;
            }
        }
        transaction.run(secrets::upsert(REVISION, &uuid::Uuid::new_v4().to_string())).await?;
        transaction.commit().await?;
        let mut shown = self.shown().await?;
        shown.retain(|id, _| !accepted.contains(id));
        self.set_shown(&shown).await.map(|()| accepted)
    }

    pub(crate) async fn shown(&self) -> store::Result<Shown> {
        let stored = secrets::get(&self.0, SHOWN).await?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub(crate) async fn set_shown(&self, shown: &Shown) -> store::Result<()> {
        secrets::set(&self.0, SHOWN, wire::raw(shown).get()).await
    }

    /// Returns a value that differs after each acceptance, on any replica.
    pub(crate) async fn revision(&self) -> store::Result<String> {
        Ok(secrets::get(&self.0, REVISION).await?.unwrap_or_default())
    }
}
