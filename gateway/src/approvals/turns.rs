//! Letting the previewed calls of one upstream run one at a time, on any replica.
//!
//! Otherwise two writes could both find their preview unchanged, and the second would replace what
//! nobody has seen.

use std::time::Duration;

use store::Sql;

use super::{Approval, Approvals};

/// How long a replica may take from its turn to the start of the call. It is longer than a preview.
const CHECK_LIMIT: Duration = Duration::from_secs(25);

impl Approvals {
    /// Takes an approved call's turn. False while another call has it, or an older one is about to.
    pub(super) async fn take_turn(&self, approval: &Approval) -> store::Result<bool> {
        if approval.terms.preview.is_none() {
            return Ok(true);
        }
        let (namespace, now) = (approval.tool.namespace(), self.ledger.now());
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("previewed calls of {namespace}")).await?;
        let others = Sql::new("SELECT 1 FROM approvals WHERE state IN ('approved', 'running')")
            .push("AND deadline > ? AND preview_namespace = ? AND id <> ?")
            .bind(now)
            .bind(namespace)
            .bind(&approval.id)
            .push("AND (state = 'running' OR checking_until > ?")
            .bind(now)
            .push("OR (created_at < ? AND due_at IS NOT NULL AND last_failure IS NULL)) LIMIT 1")
            .bind(approval.created_at);
        if !transaction.run(others).await?.is_empty() {
            return Ok(false);
        }
        let take = Sql::update("approvals", [("checking_until", (now + CHECK_LIMIT).into())]);
        transaction.run(take.push("WHERE id = ?").bind(&approval.id)).await?;
        transaction.commit().await.map(|()| true)
    }
}
