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
    /// Lists the namespaces under which some server has had a first list.
    pub async fn reviewed_namespaces(&self) -> anyhow::Result<Vec<String>> {
        Ok(Reviews(self.database().await?).namespaces().await?)
    }

    /// Reads the open changes of one upstream, or of all.
    pub async fn review(&self, namespace: Option<String>) -> anyhow::Result<Review> {
        let (config, reviews) = (self.config()?, Reviews(self.database().await?));
        if let Some(namespace) = &namespace {
            ensure!(
                config.changes_of(namespace).is_some(),
                "`{namespace}` is built in, turned off or unknown, so it has no changes to review{}",
                did_you_mean(namespace, config.upstreams.keys().map(|known| known.0.as_str()))
            );
        }
        let mut changes = reviews.open(&config).await?;
        changes.retain(|change| namespace.as_ref().is_none_or(|only| change.namespace == *only));
        Ok(Review { changes, namespace, reviews })
    }
}

impl Review {
    /// Identifies exactly these changes.
    pub fn digest(&self) -> String {
        format!(
            "{:.12}",
            wire::fingerprint(&self.changes.iter().map(Change::id).collect::<Vec<_>>())
        )
    }

    /// Accepts the changes, and leaves in `changes` those that it does not. With a `digest` it takes all
    /// or none. Without, if an earlier run has shown any, it leaves whatever has come since.
    pub async fn accept(
        &mut self,
        digest: Option<&str>,
        operator: &Profile,
    ) -> store::Result<usize> {
        let mut ids: BTreeSet<_> = self.changes.iter().map(Change::id).collect();
        let mut shown = self.reviews.shown().await?;
        shown.retain(|_, namespace| self.covers(namespace));
        match digest {
            Some(digest) if digest != self.digest() => ids.clear(),
            None if !shown.is_empty() => ids.retain(|id| shown.contains_key(id)),
            _ => {}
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
