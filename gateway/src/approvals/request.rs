//! Holding a call for approval.

use approval::{Ledger, State};
use identity::{Caller, Profile};
use store::{
    OrgName, Owner, Rows, Sql,
    jobs::{self, Job},
};
use wire::{RawJson, raw};

use super::{Approval, Approvals, WebhookJob};
use crate::{config::Config, db, policy::Terms, protocol::ToolName};

/// A call that needs approval.
pub(crate) struct HeldCall<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) client: Option<&'a str>,
    pub(crate) tool: &'a ToolName,
    pub(crate) arguments: Option<&'a RawJson>,
    pub(crate) rule: &'a str,
    pub(crate) terms: &'a Terms,
}

impl HeldCall<'_> {
    pub(crate) fn fingerprint(&self) -> String {
        let Profile { realm, subject, org, owner, .. } = &**self.caller;
        wire::fingerprint(&(
            realm,
            subject,
            org,
            owner,
            self.tool.as_str(),
            wire::digest(self.arguments),
        ))
    }
}

impl Approvals {
    /// Stores a call for a person to decide, and gives the approval's id. An identical call gets the
    /// approval that it already has. `None` if the caller has too many open.
    pub(crate) async fn hold(
        &self,
        call: &HeldCall<'_>,
        config: &Config,
    ) -> store::Result<Option<String>> {
        let (HeldCall { caller, terms, .. }, fingerprint) = (call, call.fingerprint());
        let now = self.ledger.now();
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("approvals {} {}", caller.realm, caller.subject)).await?;
        let latest = Approval::select()
            .push("fingerprint = ? ORDER BY created_at DESC, deadline DESC LIMIT 1");
        let latest = Approval::all(&transaction.run(latest.bind(&fingerprint)).await?, now)?.pop();
        // A delegated call never reuses a finished approval: a person has asked for it again.
        let latest =
            latest.filter(|latest| caller.act.is_none() || latest.status.ended_at.is_none());
        if let Some(shared) = latest.filter(|latest| latest.is_shared(now)) {
            // If the terms have changed, replace it, so that the new approvers can see it.
            if shared.status.state != State::Pending || *shared.terms == **terms {
                return Ok(Some(shared.id));
            }
            transaction
                .run(Ledger::cancellation(
                    db::APPROVALS,
                    Sql::new("id = ?").bind(&shared.id),
                    "The rules have changed.",
                    now,
                ))
                .await?;
        }
        let open = Sql::new(
            "SELECT count(*) FROM approvals WHERE state IN ('pending', 'approved') AND deadline > ? AND",
        );
        let open: i64 =
            transaction.run(open.bind(now).append(Owner::of(caller).filter())).await?.scalar()?;
        if usize::try_from(open).is_ok_and(|open| open >= config.limits.open_approvals.get()) {
            return Ok(None);
        }

        let maker =
            Sql::new("SELECT maker FROM credentials WHERE id = ?").bind(caller.grant.as_deref());
        let maker: Option<String> = transaction.run(maker).await?.optional_scalar()?.flatten();
        let id = uuid::Uuid::new_v4().to_string();
        let row = [
            ("id", (&id).into()),
            ("state", State::Pending.name().into()),
            ("deadline", (now + terms.expiry).into()),
            ("created_at", now.into()),
            ("fingerprint", (&fingerprint).into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("org", OrgName::of(caller).into()),
            ("owner", caller.owner.as_ref().unwrap_or(&caller.subject).into()),
            ("grant_id", caller.grant.as_deref().into()),
            ("maker", maker.as_deref().into()),
            ("caller_name", caller.display_name().into()),
            ("client", call.client.into()),
            ("tool", call.tool.as_str().into()),
            ("rule", call.rule.into()),
            ("terms", raw(terms).get().into()),
            ("arguments", call.arguments.map(RawJson::get).into()),
        ];
        transaction.run(Sql::insert("approvals", row)).await?;
        if config.approvals.webhook_url.is_some() {
            jobs::enqueue(&mut transaction, WebhookJob::KIND, &id).await?;
        }
        transaction.commit().await?;
        Ok(Some(id))
    }
}
