//! Holding a call for approval, or finding the approval that it already has.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use approval::{Ledger, State};
use axum::http::{HeaderMap, header::USER_AGENT};
use identity::{Caller, Profile};
use store::{OrgName, Owner, Rows, Sql, Timestamp, Transaction};
use wire::{RawJson, raw};

use super::{
    Approval, Approvals, Brief, Preview, preview::PreviewRequest, stored_caller::StoredCaller,
};
use crate::{
    audit::Outcome, auth::Standing, call::Refusal, config::Config, db, policy::Terms,
    protocol::ToolName, snapshot::Snapshot,
};

/// The reminder comes when a fifth of the wait is left, or this much.
const EARLIEST_REMINDER: Duration = Duration::from_hours(24);
const MAX_CLIENTS_BYTES: usize = 1000;

/// The fingerprints of the approvals whose callers have yet to hear of an end, by tool.
pub(super) type UntoldCalls = HashMap<String, HashSet<String>>;

/// A call that needs approval, or may have had one.
pub(crate) struct HeldCall<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) client: Option<ClientNames<'a>>,
    /// The id by which its client tells it from identical calls.
    pub(crate) call_id: Option<&'a str>,
    pub(crate) tool: &'a ToolName,
    pub(crate) arguments: Option<&'a RawJson>,
}

/// A client's names.
#[derive(Clone, Copy)]
pub(crate) struct ClientNames<'a> {
    /// The one that it gives itself.
    pub(crate) own: Option<&'a str>,
    /// The one that approvers see.
    pub(crate) shown: &'a str,
}

/// How a call that an `ask` rule covers goes on.
pub(crate) enum Requested {
    Held(Box<Approval>),
    /// The standing grant with this id lets it through.
    Granted(String),
}

/// What a new approval has besides its call.
pub(super) struct NewApproval<'a> {
    id: String,
    rule: &'a str,
    terms: &'a Terms,
    preview: Option<Preview>,
}

impl<'a> NewApproval<'a> {
    pub(super) fn new(rule: &'a str, terms: &'a Terms) -> Self {
        Self { id: uuid::Uuid::new_v4().to_string(), rule, terms, preview: None }
    }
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

    pub(super) fn client_key(&self) -> String {
        let Profile { grant, client_id, act, .. } = &**self.caller;
        wire::fingerprint(&(grant, client_id, act, self.client.map(|client| client.shown)))
    }

    /// The condition for the latest approval of an identical call.
    fn latest(&self) -> Sql {
        Sql::new("fingerprint = ? AND (sharing_key IS NULL OR sharing_key = ?)")
            .bind(&self.fingerprint())
            .bind(&sharing_key(self.call_id, self.caller))
            .push("ORDER BY created_at DESC, deadline DESC LIMIT 1")
    }

    fn shares(&self, latest: &Approval, now: Timestamp) -> bool {
        // A delegate that has had its answer calls again only because a person has asked again.
        let is_new_request =
            self.caller.act.is_some() && self.call_id.is_none() && latest.is_told();
        latest.is_shared(now) && !is_new_request
    }
}

impl Approvals {
    /// Finds the call's approval, or a standing grant for it, or else stores it for a person to decide.
    pub(crate) async fn request(
        &self,
        snapshot: &Snapshot,
        call: &HeldCall<'_>,
        rule: &str,
        terms: &Terms,
    ) -> Result<Requested, Refusal> {
        let config = &snapshot.config;
        if let Some(grant) = self.find_standing_grant(config, call, terms).await? {
            if let Some(approval) = self.supersede(call).await? {
                return Ok(Requested::Held(approval.into()));
            }
            if self.use_standing_grant(&grant).await? {
                return Ok(Requested::Granted(grant));
            }
        }
        if let Some(shared) = self.shared_approval(call).await?.filter(|shared| fits(shared, terms))
        {
            self.name_client(&shared, call).await?;
            return Ok(Requested::Held(shared.into()));
        }

        let mut new = NewApproval::new(rule, terms);
        if let Some(how) = &terms.preview {
            let &HeldCall { caller, headers, tool, arguments, .. } = call;
            let request =
                PreviewRequest { approval: &new.id, caller, headers, tool, arguments, how };
            new.preview = Some(self.make_preview(snapshot, request).await);
        }
        Ok(Requested::Held(self.hold(call, &new, config).await?.into()))
    }

    /// Whether an identical call may have an approval, as of a moment ago. It reads no database.
    pub(crate) fn may_have_approval(&self, call: &HeldCall) -> bool {
        let untold = self.untold.load();
        untold.get(call.tool.as_str()).is_some_and(|calls| calls.contains(&call.fingerprint()))
    }

    /// Whether any call of `tool` may have an approval, as of a moment ago.
    pub(crate) fn has_untold(&self, tool: &str) -> bool {
        self.untold.load().contains_key(tool)
    }

    pub(super) async fn read_untold(&self) -> store::Result<()> {
        let select = "SELECT tool, fingerprint FROM approvals WHERE told_after IS NULL AND state <> 'expired'";
        let mut untold = UntoldCalls::new();
        for (tool, fingerprint) in
            self.database.read(Sql::new(select)).await?.all::<(String, String)>()?
        {
            untold.entry(tool).or_default().insert(fingerprint);
        }
        self.untold.store(untold.into());
        Ok(())
    }

    /// Makes way for a call that needs no approval now, so that it cannot run twice. It cancels the
    /// call's pending approval, and returns any other, which then answers the call.
    pub(crate) async fn supersede(&self, call: &HeldCall<'_>) -> store::Result<Option<Approval>> {
        let Some(shared) = self.shared_approval(call).await? else { return Ok(None) };
        if shared.status.state == State::Pending {
            let reason = "The agent made the call again when it no longer needed an approval.";
            let mut transaction = self.database.begin().await?;
            if self.replace(&mut transaction, &shared, reason).await? {
                return transaction.commit().await.map(|()| None);
            }
        }
        self.get(&shared.id).await
    }

    /// Cancels a pending approval whose call goes on without it, so that the caller need not hear of
    /// that. False if it is no longer pending.
    async fn replace(
        &self,
        transaction: &mut Transaction,
        approval: &Approval,
        reason: &str,
    ) -> store::Result<bool> {
        let if_pending = Sql::new("state = 'pending' AND id = ?").bind(&approval.id);
        let cancel = Ledger::cancellation(db::APPROVALS, if_pending, reason, self.ledger.now());
        if transaction.run(cancel.push("RETURNING 1")).await?.is_empty() {
            return Ok(false);
        }
        transaction
            .run(Sql::new("UPDATE approvals SET told_after = 0 WHERE id = ?").bind(&approval.id))
            .await?;
        for record in self.cancellation_records(approval, &approval.caller, reason) {
            transaction.run(record).await?;
        }
        Ok(true)
    }

    /// Returns the open approval of the call that its client gave this id.
    pub(crate) async fn with_call_id(
        &self,
        caller: &Profile,
        call_id: &str,
    ) -> store::Result<Option<Approval>> {
        let condition = Sql::new("state IN ('pending', 'approved') AND sharing_key = ? AND")
            .bind(&sharing_key(Some(call_id), caller))
            .append(Owner::of(caller).filter());
        Ok(self.select(condition).await?.pop())
    }

    async fn shared_approval(&self, call: &HeldCall<'_>) -> store::Result<Option<Approval>> {
        let latest = match self.select(call.latest()).await?.pop() {
            Some(latest) if latest.is_overdue => self.get(&latest.id).await?,
            latest => latest,
        };
        Ok(latest.filter(|latest| call.shares(latest, self.ledger.now())))
    }

    /// Tells approvers of a further client that asks for the same call.
    async fn name_client(&self, approval: &Approval, call: &HeldCall<'_>) -> store::Result<()> {
        if let (Some(known), Some(ClientNames { shown, .. })) = (&approval.client, call.client)
            && approval.status.state == State::Pending
            && known.len() < MAX_CLIENTS_BYTES
            && known.split("; ").all(|name| name != shown)
        {
            let update =
                Sql::update("approvals", [("client", (&format!("{known}; {shown}")).into())]);
            self.database.write(update.push("WHERE id = ?").bind(&approval.id)).await?;
        }
        Ok(())
    }

    /// Stores a new approval, unless an identical call has just got one.
    pub(super) async fn hold(
        &self,
        call: &HeldCall<'_>,
        new: &NewApproval<'_>,
        config: &Config,
    ) -> Result<Approval, Refusal> {
        let caller = call.caller;
        let stored_caller = StoredCaller {
            profile: Profile::clone(caller),
            origin: Standing { database: &self.database, config }.source_of(caller).await?,
            user_agent: call
                .headers
                .get(USER_AGENT)
                .and_then(|value| Some(value.to_str().ok()?.into())),
            client_name: call.client.and_then(|client| client.own).map(str::to_owned),
            client_key: call.client_key(),
        };
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("approvals {} {}", caller.realm, caller.subject)).await?;
        let now = self.ledger.now();
        let latest = transaction.run(Approval::select().append(call.latest())).await?.optional()?;
        let latest =
            latest.map(|stored: Approval| Approval { status: stored.status.as_of(now), ..stored });
        let mut kept = None;
        if let Some(shared) = latest.filter(|latest| call.shares(latest, now)) {
            // If the approvers have changed, it is replaced, so that the new ones can see it.
            let is_replaced = !fits(&shared, new.terms)
                && self.replace(&mut transaction, &shared, "The rules have changed.").await?;
            kept = Some(shared.id).filter(|_| !is_replaced);
        }
        if kept.is_none() {
            check_room(&mut transaction, caller, config.limits.open_approvals.get(), now).await?;
            insert(&mut transaction, call, new, &stored_caller, now).await?;
        }
        transaction.commit().await?;
        self.ledger.notify();
        Ok(self.get(kept.as_ref().unwrap_or(&new.id)).await?.ok_or(store::Error::RowNotFound)?)
    }
}

/// Whether an approval can serve a call that now has `terms`. One that is decided is checked when
/// it runs.
fn fits(approval: &Approval, terms: &Terms) -> bool {
    approval.status.state != State::Pending || approval.terms.has_same_approvers(terms)
}

/// A name that a client gives itself does not count, since it may change between two tries.
fn sharing_key(call_id: Option<&str>, caller: &Profile) -> String {
    wire::fingerprint(&(call_id, &caller.client_id))
}

async fn check_room(
    transaction: &mut Transaction,
    caller: &Caller,
    limit: usize,
    now: Timestamp,
) -> Result<(), Refusal> {
    let count = Sql::new("SELECT count(*) FROM approvals")
        .push("WHERE state IN ('pending', 'approved') AND deadline > ? AND");
    let open: i64 =
        transaction.run(count.bind(now).append(Owner::of(caller).filter())).await?.scalar()?;
    if usize::try_from(open).is_ok_and(|open| open < limit) {
        return Ok(());
    }
    let text = format!(
        "You have reached the limit of {limit} open approvals (`open_approvals`), so nothing was \
         run or stored. Wait until a person has decided some of them."
    );
    Err(Refusal::advice(Outcome::Overloaded, text))
}

async fn insert(
    transaction: &mut Transaction,
    call: &HeldCall<'_>,
    NewApproval { id, rule, terms, preview }: &NewApproval<'_>,
    stored_caller: &StoredCaller,
    now: Timestamp,
) -> store::Result<()> {
    let (caller, fingerprint) = (call.caller, call.fingerprint());
    let maker =
        Sql::new("SELECT maker FROM credentials WHERE id = ?").bind(caller.grant.as_deref());
    let maker: Option<String> = transaction.run(maker).await?.optional_scalar()?.flatten();
    let refusals = Sql::new("SELECT 1 FROM approvals JOIN votes ON approval = id")
        .push("WHERE fingerprint = ? AND approves = 0 LIMIT 1");
    let brief = Brief {
        was_refused: !transaction.run(refusals.bind(&fingerprint)).await?.is_empty(),
        ..Brief::new(terms, call.arguments, preview.as_ref())
    };
    let deadline = now + terms.expiry;
    let row = [
        ("id", id.into()),
        ("state", State::Pending.name().into()),
        ("deadline", deadline.into()),
        ("due_at", (deadline - EARLIEST_REMINDER.min(terms.expiry / 5)).into()),
        ("created_at", now.into()),
        ("fingerprint", (&fingerprint).into()),
        ("sharing_key", (&sharing_key(call.call_id, caller)).into()),
        ("realm", (&caller.realm).into()),
        ("subject", (&caller.subject).into()),
        ("org", OrgName::of(caller).into()),
        ("owner", caller.owner.as_ref().unwrap_or(&caller.subject).into()),
        ("grant_id", caller.grant.as_deref().into()),
        ("maker", maker.as_deref().into()),
        ("caller_name", caller.display_name().into()),
        ("caller", raw(stored_caller).get().into()),
        ("client", call.client.map(|client| client.shown).into()),
        ("tool", call.tool.as_str().into()),
        ("rule", (*rule).into()),
        ("terms", raw(terms).get().into()),
        ("brief", raw(&brief).get().into()),
        ("preview", preview.as_ref().map(raw).as_ref().map(RawJson::get).into()),
        ("preview_namespace", preview.as_ref().map(|_| call.tool.namespace()).into()),
        ("arguments", call.arguments.map(RawJson::get).into()),
    ];
    transaction.run(Sql::insert("approvals", row)).await.map(drop)
}
