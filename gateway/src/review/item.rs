//! A row of `catalog_items`.

use store::{FromRow, Sql, Timestamp};

use super::definition::{Key, is_same};

/// The versions of one tool, one prompt or a server's instructions.
#[derive(FromRow)]
pub(super) struct Item {
    pub(super) source: String,
    #[sqlx(flatten)]
    pub(super) key: Key,
    pub(super) reviewed: Option<String>,
    pub(super) accepted: Option<String>,
    pub(super) latest: Option<String>,
    pub(super) was_reviewed: i64,
    pub(super) changed_at: Timestamp,
}

impl Item {
    /// An item that has had no version yet.
    pub(super) fn new(source: &str, key: Key) -> Self {
        Self {
            source: source.to_owned(),
            key,
            reviewed: None,
            accepted: None,
            latest: None,
            was_reviewed: 0,
            changed_at: Timestamp::now(),
        }
    }

    pub(super) fn is_accepted(&self) -> bool {
        is_same(self.accepted.as_ref(), self.latest.as_ref())
    }

    /// Whether there is a version that would not be served under `changes = "hold"`. A removal only
    /// takes access away, so it is never held.
    pub(super) fn has_version_to_hold(&self) -> bool {
        self.latest.is_some() && !self.is_accepted()
    }

    /// The version that the operator compares the latest one with.
    pub(super) fn earlier(&self) -> Option<&String> {
        if self.is_accepted() { self.reviewed.as_ref() } else { self.accepted.as_ref() }
    }

    /// Takes the latest version into use, and leaves nothing to review.
    pub(super) fn close(&mut self, by_operator: bool) {
        self.accepted.clone_from(&self.latest);
        self.reviewed.clone_from(&self.latest);
        self.was_reviewed = by_operator.into();
    }

    /// Returns the statement that stores it, or deletes it if it has no version left.
    pub(super) fn save(&self) -> Sql {
        let Self { source, key: Key { kind, name }, reviewed, accepted, latest, .. } = self;
        if reviewed.is_none() && accepted.is_none() && latest.is_none() {
            return Sql::new(
                "DELETE FROM catalog_items WHERE source = ? AND kind = ? AND name = ?",
            )
            .bind(source)
            .bind(<&str>::from(kind))
            .bind(name);
        }
        let is_open = !is_same(self.earlier(), latest.as_ref());
        let row = [
            ("source", source.into()),
            ("kind", <&str>::from(kind).into()),
            ("name", name.into()),
            ("reviewed", reviewed.as_deref().into()),
            ("accepted", accepted.as_deref().into()),
            ("latest", latest.as_deref().into()),
            ("is_open", i64::from(is_open).into()),
            ("was_reviewed", self.was_reviewed.into()),
            ("changed_at", self.changed_at.into()),
        ];
        Sql::insert("catalog_items", row)
            .push("ON CONFLICT (source, kind, name) DO UPDATE SET reviewed = excluded.reviewed,")
            .push("accepted = excluded.accepted, latest = excluded.latest, is_open = excluded.is_open,")
            .push("was_reviewed = excluded.was_reviewed, changed_at = excluded.changed_at")
    }
}
