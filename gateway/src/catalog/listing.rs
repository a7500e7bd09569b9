//! An upstream's lists as it gave them, and their copy in the database.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{Database, Json, Rows, Sql};
use wire::{RawJson, raw};

/// An upstream's capabilities and lists. This is a stored format: a new field needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) capabilities: Value,
    pub(crate) instructions: Option<String>,
    pub(crate) tools: Vec<RawJson>,
    pub(crate) prompts: Vec<RawJson>,
    pub(crate) resources: Vec<RawJson>,
    pub(crate) templates: Vec<RawJson>,
    /// Whether `prompts` is empty only because that list has never been read.
    #[serde(default)]
    pub(crate) has_unread_prompts: bool,
}

impl Listing {
    /// The listing of a server from which nothing has been read.
    pub(crate) fn unread() -> Self {
        Self { has_unread_prompts: true, ..Self::default() }
    }

    /// The part that is the same whichever account it was read through.
    pub(crate) fn shared_part(self) -> Self {
        Self { capabilities: self.capabilities, tools: self.tools, ..Self::default() }
    }
}

/// The last good listing of each upstream, which is served while the upstream is down.
#[derive(Clone)]
pub(crate) struct ListingStore(pub(crate) Database);

impl ListingStore {
    pub(crate) async fn load(
        &self,
        namespace: &str,
        target: &str,
    ) -> store::Result<Option<Listing>> {
        let select = Sql::new("SELECT listing FROM catalogs WHERE namespace = ? AND target = ?");
        let rows = self.0.read(select.bind(namespace).bind(target)).await?;
        Ok(rows.optional_scalar()?.map(|Json(listing)| listing))
    }

    pub(crate) async fn save(
        &self,
        listing: &Listing,
        namespace: &str,
        target: &str,
    ) -> store::Result<()> {
        let listing = raw(listing);
        let row = [
            ("namespace", namespace.into()),
            ("target", target.into()),
            ("listing", listing.get().into()),
        ];
        let replace = "ON CONFLICT (namespace) DO UPDATE SET target = excluded.target, listing = excluded.listing";
        self.0.write(Sql::insert("catalogs", row).push(replace)).await.map(drop)
    }
}
