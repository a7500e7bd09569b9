//! The calls that `ask` rules hold back. `mcp/held.rs` runs them, and the console decides them.

mod execute;
mod notify;
mod record;

use approval::{Decision, Ledger, State};
pub(crate) use execute::{Execution, Started};
use identity::{Caller, Profile};
pub(crate) use notify::Announcer;
pub(crate) use record::{Approval, Decider};
use store::{
    Database, Row, Sql,
    jobs::{self, Job},
    millis, now,
};
use tokio_util::task::TaskTracker;
use wire::{RawJson, raw};

use crate::{
    config::Config,
    db::{self, in_group_of, org_of, owned_by, visible_to},
    policy::Terms,
    upstream::Answer,
};

const MOST_LISTED: usize = 200;
/// How many of an organization's approvals are read to find those that one person may decide.
const MOST_CONSIDERED: i64 = 2000;

#[derive(Clone)]
pub(crate) struct Approvals {
    database: Database,
    pub(crate) ledger: Ledger,
    /// Approved calls outlive the requests that start them.
    runs: TaskTracker,
}

/// A call that needs approval.
pub(crate) struct Held<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) client: Option<&'a str>,
    pub(crate) tool: &'a str,
    pub(crate) arguments: Option<&'a RawJson>,
    pub(crate) rule: &'a str,
    pub(crate) terms: &'a Terms,
}

impl Held<'_> {
    pub(crate) fn fingerprint(&self) -> String {
        let Profile { realm, subject, org, owner, .. } = &**self.caller;
        wire::fingerprint(&(realm, subject, org, owner, self.tool, wire::digest(self.arguments)))
    }
}

impl Approvals {
    pub(crate) fn new(database: Database, runs: TaskTracker) -> Self {
        Self { ledger: Ledger::new(database.clone(), db::APPROVALS), database, runs }
    }

    /// The id of the approval that an identical call already has, or else of a new one. `None` if
    /// the caller has too many open.
    pub(crate) async fn hold(
        &self,
        call: &Held<'_>,
        config: &Config,
    ) -> store::Result<Option<String>> {
        let (Held { caller, terms, .. }, fingerprint) = (call, call.fingerprint());
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("approvals {} {}", caller.realm, caller.subject)).await?;
        let latest = Approval::select()
            .push("fingerprint = ? ORDER BY created_at DESC, deadline DESC LIMIT 1");
        let latest = transaction
            .run(latest.bind(&fingerprint))
            .await?
            .first()
            .map(Approval::from_row)
            .transpose()?;
        // A delegate repeats nothing by itself: each of its calls is a person's new Run.
        let latest =
            latest.filter(|latest| caller.act.is_none() || latest.standing.ended_at.is_none());
        if let Some(shared) = latest.filter(Approval::is_shared) {
            // Otherwise it would sit where the person who must now decide it cannot see it.
            if shared.standing.state != State::Pending || shared.terms == **terms {
                return Ok(Some(shared.id));
            }
            transaction
                .run(db::cancel_approvals(
                    Sql::new("id = ?").bind(&shared.id),
                    "The rules have changed.",
                ))
                .await?;
        }
        let open = Sql::new(
            "SELECT count(*) AS count FROM approvals WHERE state IN ('pending', 'approved') AND deadline > ? AND",
        );
        let open = transaction
            .run(open.bind(now()).append(owned_by(&caller.realm, &caller.subject)))
            .await?;
        let open: i64 = open.first().ok_or(store::Error::RowNotFound)?.try_get("count")?;
        if usize::try_from(open).is_ok_and(|open| open >= config.limits.open_approvals.get()) {
            return Ok(None);
        }

        let credential = transaction
            .run(
                Sql::new("SELECT maker FROM credentials WHERE id = ?")
                    .bind(caller.grant.as_deref()),
            )
            .await?;
        let maker: Option<String> =
            credential.first().map(|row| row.try_get("maker")).transpose()?.flatten();
        let id = uuid::Uuid::new_v4().to_string();
        let row = [
            ("id", (&id).into()),
            ("state", State::Pending.name().into()),
            ("deadline", (now() + millis(terms.expiry)).into()),
            ("created_at", now().into()),
            ("fingerprint", (&fingerprint).into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("org", org_of(caller).into()),
            ("owner", caller.owner.as_ref().unwrap_or(&caller.subject).into()),
            ("grant_id", caller.grant.as_deref().into()),
            ("maker", maker.as_deref().into()),
            ("caller_name", caller.display_name().into()),
            ("client", call.client.into()),
            ("tool", call.tool.into()),
            ("rule", call.rule.into()),
            ("terms", raw(terms).get().into()),
            ("arguments", call.arguments.map(RawJson::get).into()),
        ];
        transaction.run(Sql::insert("approvals", row)).await?;
        if config.approvals.webhook_url.is_some() {
            jobs::enqueue(&mut transaction, Announcer::KIND, &id).await?;
        }
        transaction.commit().await?;
        Ok(Some(id))
    }

    pub(crate) async fn get(&self, id: &str) -> store::Result<Option<Approval>> {
        self.database
            .read(Approval::select().push("id = ?").bind(id))
            .await?
            .first()
            .map(Approval::from_row)
            .transpose()
    }

    pub(crate) async fn arguments(&self, id: &str) -> store::Result<Option<RawJson>> {
        let json = self.large_column("arguments", id).await?;
        json.map(RawJson::parse).transpose().map_err(|error| store::Error::Decode(error.into()))
    }

    /// The answer of a call that has completed.
    pub(crate) async fn result(&self, id: &str) -> store::Result<Answer> {
        let stored = self.large_column("result", id).await?;
        Ok(execute::revive(stored.as_deref().unwrap_or_default()))
    }

    /// Returns when it is worth reading an approval again.
    pub(crate) async fn changed(&self) {
        self.ledger.pause().await;
    }

    async fn large_column(&self, column: &'static str, id: &str) -> store::Result<Option<String>> {
        let select = Sql::new("SELECT").push(column).push("FROM approvals WHERE id = ?").bind(id);
        self.database.read(select).await?.first().ok_or(store::Error::RowNotFound)?.try_get(column)
    }

    /// Those that `viewer` may see: all that are pending, oldest first, and the latest of the rest.
    pub(crate) async fn list(&self, viewer: &Profile) -> store::Result<[Vec<Approval>; 2]> {
        let involved = Sql::new("(realm = ? AND ? IN (owner, decided_by)) OR")
            .bind(&viewer.realm)
            .bind(&viewer.subject);
        let involved = involved.append(visible_to(viewer));
        let pending = Sql::new("state = 'pending' AND deadline > ?").bind(now());
        let waiting = Approval::select()
            .append(pending.clone())
            .push("AND (")
            .append(involved.clone())
            .push("OR")
            .append(in_group_of(viewer))
            .push(") ORDER BY created_at LIMIT ?")
            .bind(MOST_CONSIDERED);
        let rest =
            Approval::select().push("NOT (").append(pending).push(") AND (").append(involved);
        let rest = rest.push(") ORDER BY created_at DESC LIMIT 50");
        let read = async |select| -> store::Result<_> {
            let all: store::Result<Vec<_>> =
                self.database.read(select).await?.iter().map(Approval::from_row).collect();
            Ok(all?
                .into_iter()
                .filter(|approval| approval.is_visible_to(viewer))
                .take(MOST_LISTED)
                .collect())
        };
        Ok([read(waiting).await?, read(rest).await?])
    }

    /// Whether it was still pending. The caller has checked that `person` may.
    pub(crate) async fn decide(
        &self,
        approval: &Approval,
        person: &Profile,
        approve: bool,
        reason: Option<&str>,
    ) -> store::Result<bool> {
        let decider =
            Decider { name: person.display_name().to_owned(), roles: person.roles.clone() };
        let decision = Decision {
            by: &person.subject,
            reason,
            also: vec![("decider", raw(&decider).get().into())],
        };
        if approve {
            self.ledger.approve(&approval.id, decision, approval.terms.expiry).await
        } else {
            self.ledger.deny(&approval.id, decision).await
        }
    }

    /// Notes that the caller has heard of the denial, so that the same call may ask anew.
    pub(crate) async fn mark_told(&self, id: &str) -> store::Result<()> {
        self.database
            .write(Sql::new("UPDATE approvals SET told = 1 WHERE id = ?").bind(id))
            .await
            .map(drop)
    }

    pub(crate) async fn mark_failed(&self, id: &str) -> store::Result<()> {
        self.database
            .write(Sql::new("UPDATE approvals SET failed = 1 WHERE id = ?").bind(id))
            .await
            .map(drop)
    }

    /// Removes those that ended more than `days` ago. Gives those that have lapsed since the last sweep.
    pub(crate) async fn sweep(&self, days: u16) -> store::Result<Vec<Approval>> {
        if days > 0 {
            let cutoff = now() - i64::from(days) * 86_400_000;
            let delete = Sql::new("DELETE FROM approvals WHERE created_at < ? AND ended_at < ?");
            self.database.write(delete.bind(cutoff).bind(cutoff)).await?;
        }
        self.ledger.sweep(Approval::columns()).await?.iter().map(Approval::from_row).collect()
    }
}
