//! `review`: the changes that upstreams have made, and accepting them.

use std::collections::BTreeSet;

use anyhow::ensure;
use identity::Profile;

use super::Installation;
use crate::{
    review::{Change, Reviews},
    util::did_you_mean,
};

/// The open changes, as one run of the command finds them.
pub struct Review {
    pub changes: Vec<Change>,
    namespace: Option<String>,
    reviews: Reviews,
}

impl Installation {
    /// Reads the open changes of one upstream, or of all.
    pub async fn review(&self, namespace: Option<String>) -> anyhow::Result<Review> {
        let (config, reviews) = (self.config()?, Reviews(self.database().await?));
        if let Some(namespace) = &namespace {
            ensure!(
                config.changes_of(namespace).is_some(),
                "the configuration has no enabled `[upstreams.{namespace}]`{}",
                did_you_mean(namespace, config.upstreams.keys().map(|known| known.0.as_str()))
            );
        }
        let mut changes = reviews.open(&config).await?;
        changes.retain(|change| namespace.as_ref().is_none_or(|only| change.namespace == *only));
        Ok(Review { changes, namespace, reviews })
    }
}

impl Review {
    /// Accepts the changes, and leaves in `changes` those that it does not. If an earlier run has
    /// shown any, the operator has decided on those, so whatever has come since is left.
    pub async fn accept(&mut self, operator: &Profile) -> store::Result<usize> {
        let mut ids: BTreeSet<_> = self.changes.iter().map(Change::id).collect();
        let mut shown = self.reviews.shown().await?;
        shown.retain(|_, namespace| self.covers(namespace));
        if !shown.is_empty() {
            ids.retain(|id| shown.contains_key(id));
        }
        let accepted = self.reviews.accept(&ids, operator).await?;
        self.changes.retain(|change| !accepted.contains(&change.id()));
        Ok(accepted.len())
    }

    /// Records that the operator has now seen `changes`.
    pub async fn mark_shown(&self) -> store::Result<()> {
        let mut shown = self.reviews.shown().await?;
        shown.retain(|_, namespace| !self.covers(namespace));
        shown.extend(self.changes.iter().map(|change| (change.id(), change.namespace.clone())));
        self.reviews.set_shown(&shown).await
    }

    fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|only| only == namespace)
    }
}
