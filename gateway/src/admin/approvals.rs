//! What commands read of approvals.

use std::sync::Arc;

use anyhow::Context;
use serde_json::Value;
use store::{Sql, Timestamp};
use tokio_util::task::TaskTracker;

use super::Stores;
use crate::{
    approvals::{Approval, Approvals},
    audit::Audit,
};

impl Stores {
    fn approvals(&self) -> Approvals {
        let audit = Audit::new(self.database.clone());
        Approvals::new(
            self.database.clone(),
            audit.into(),
            TaskTracker::new(),
            Arc::new(Timestamp::now),
        )
    }

    /// Returns the facts of the latest `limit` approvals, oldest first.
    pub async fn latest_approvals(&self, only_open: bool, limit: u32) -> store::Result<Vec<Value>> {
        let condition = if only_open {
            Sql::new("state IN ('pending', 'approved', 'running') AND deadline > ?")
                .bind(Timestamp::now())
        } else {
            Sql::new("1 = 1")
        };
        let latest = condition.push("ORDER BY created_at DESC LIMIT ?").bind(i64::from(limit));
        Ok(self.approvals().select(latest).await?.iter().rev().map(Approval::facts).collect())
    }

    /// Returns the signed receipt of an approval that has ended.
    pub async fn receipt(&self, id: &str) -> anyhow::Result<String> {
        let approvals = self.approvals();
        let approval = approvals.get(id).await?;
        let approval = approval
            .with_context(|| format!("there is no approval `{id}`; `approvals list` shows them"))?;
        approvals.receipt(&approval).await
    }

    /// Returns the keys that verify this installation's receipts, as a JWK set.
    pub async fn receipt_keys(&self) -> anyhow::Result<String> {
        self.auth.keys.receipt_jwks().await
    }
}
