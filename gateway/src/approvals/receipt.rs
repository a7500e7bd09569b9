//! Receipts: signed statements of how an approval ended.

use anyhow::ensure;
use serde_json::{Value, json};
use store::Timestamp;

use super::{Approval, Approvals, Vote};
use crate::auth::keys::Keys;

/// The `typ` of a receipt, which no token has.
const RECEIPT_TYPE: &str = "receipt+jwt";

/// Returns what a receipt says, if a key in `jwks` signed it.
pub fn verify_receipt(receipt: &str, jwks: &str) -> anyhow::Result<Value> {
    identity::verify_record(receipt.trim(), RECEIPT_TYPE, jwks)
}

impl Approvals {
    /// Signs the receipt of an approval that has ended, as a compact JWS.
    pub(crate) async fn receipt(&self, approval: &Approval) -> anyhow::Result<String> {
        let (id, state) = (&approval.id, approval.status.state);
        ensure!(
            !state.is_open(),
            "the approval is {}, and has a receipt only once it has ended",
            state.name()
        );
        let preview = self.preview(id).await?;
        let mut claims = approval.facts();
        if let Some(claims) = claims.as_object_mut() {
            claims.remove("summary");
            claims.extend([
                ("iss".into(), identity::GATEWAY_ISSUER.into()),
                ("iat".into(), self.ledger.now().to_jiff().as_second().into()),
                (
                    "arguments_digest".into(),
                    wire::digest(self.arguments(id).await?.as_ref()).into(),
                ),
                ("preview_digest".into(), preview.and_then(|preview| preview.digest).into()),
            ]);
        }
        Keys(self.database.clone()).signer().await?.sign(RECEIPT_TYPE, &claims)
    }
}

impl Approval {
    /// What receipts, events and `approvals list` say of it. It has no arguments and no result.
    pub(crate) fn facts(&self) -> Value {
        let Self { id, status, caller, .. } = self;
        let decision = |vote: &Vote| {
            json!({
                "decision": if vote.approves { "approve" } else { "deny" },
                "subject": vote.subject,
                "name": vote.name(),
                "roles": vote.roles(),
                "reason": vote.reason,
                "via": vote.via,
                "lapsed": vote.has_lapsed,
                "time": vote.created_at.to_jiff(),
            })
        };
        json!({
            "id": id,
            "state": status.state.name(),
            "failed": self.failed,
            "tool": self.tool.as_str(),
            "summary": self.brief.summary,
            "caller": {
                "realm": caller.realm,
                "subject": caller.subject,
                "name": caller.display_name(),
                "org": caller.org,
                "owner": self.owner,
                "client": self.client,
            },
            "rules": self.rules(),
            "approvals_needed": self.terms.people,
            "decisions": self.votes.iter().map(decision).collect::<Vec<_>>(),
            "cancellation_reason": self.cancellation_reason(),
            "created_at": self.created_at.to_jiff(),
            "expires_at": (status.state == approval::State::Pending).then(|| status.deadline.to_jiff()),
            "ended_at": status.ended_at.map(Timestamp::to_jiff),
        })
    }
}
