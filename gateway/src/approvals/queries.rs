//! Reading approvals, and noting small facts about them.

use identity::Profile;
use store::{Organization, Rows, Sql, visible_to};
use wire::RawJson;

use super::{Approval, Approvals, stored_answer::decode_answer};
use crate::upstream::Answer;

const MOST_LISTED: usize = 200;
/// How many of an organization's approvals are read to find those that one person may decide.
const MOST_CONSIDERED: i64 = 2000;

impl Approvals {
    /// An approval, if `viewer` may see it.
    pub(crate) async fn get_for(
        &self,
        id: &str,
        viewer: &Profile,
    ) -> store::Result<Option<Approval>> {
        Ok(self.get(id).await?.filter(|approval| approval.is_visible_to(viewer)))
    }

    pub(crate) async fn get(&self, id: &str) -> store::Result<Option<Approval>> {
        Ok(self.select(Approval::select().push("id = ?").bind(id)).await?.pop())
    }

    async fn select(&self, select: Sql) -> store::Result<Vec<Approval>> {
        Approval::all(&self.database.read(select).await?, self.ledger.now())
    }

    pub(crate) async fn arguments(&self, id: &str) -> store::Result<Option<RawJson>> {
        let json = self.large_column("arguments", id).await?;
        json.map(RawJson::parse).transpose().map_err(|error| store::Error::Decode(error.into()))
    }

    /// The answer of a call that has completed.
    pub(crate) async fn result(&self, id: &str) -> store::Result<Answer> {
        let stored = self.large_column("result", id).await?;
        let damaged = || store::Error::Decode("a completed approval has no readable result".into());
        stored.and_then(decode_answer).ok_or_else(damaged)
    }

    /// Waits until an approval may have changed.
    pub(crate) async fn changed(&self) {
        self.ledger.pause().await;
    }

    async fn large_column(&self, column: &'static str, id: &str) -> store::Result<Option<String>> {
        let select = Sql::new("SELECT").push(column).push("FROM approvals WHERE id = ?").bind(id);
        self.database.read(select).await?.scalar()
    }

    /// The approvals that `viewer` may see: all that are pending, oldest first, and the latest of the rest.
    pub(crate) async fn list(&self, viewer: &Profile) -> store::Result<[Vec<Approval>; 2]> {
        let involved = Sql::new("(realm = ? AND ? IN (owner, decided_by)) OR")
            .bind(&viewer.realm)
            .bind(&viewer.subject);
        let involved = involved.append(visible_to(viewer));
        let pending = Sql::new("state = 'pending' AND deadline > ?").bind(self.ledger.now());
        let waiting = Approval::select()
            .append(pending.clone())
            .push("AND (")
            .append(involved.clone())
            .push("OR")
            .append(Organization::of(viewer).filter())
            .push(") ORDER BY created_at LIMIT ?")
            .bind(MOST_CONSIDERED);
        let rest =
            Approval::select().push("NOT (").append(pending).push(") AND (").append(involved);
        let rest = rest.push(") ORDER BY created_at DESC LIMIT 50");
        let read = async |select| -> store::Result<_> {
            let found = self.select(select).await?.into_iter();
            Ok(found.filter(|approval| approval.is_visible_to(viewer)).take(MOST_LISTED).collect())
        };
        Ok([read(waiting).await?, read(rest).await?])
    }

    /// Notes that the caller has heard of the denial, so that the same call may ask anew.
    pub(crate) async fn mark_told(&self, id: &str) -> store::Result<()> {
        self.database
            .write(Sql::new("UPDATE approvals SET told = 1 WHERE id = ?").bind(id))
            .await
            .map(drop)
    }

    /// Notes that the server reported a failure.
    pub(super) async fn mark_failed(&self, id: &str) -> store::Result<()> {
        self.database
            .write(Sql::new("UPDATE approvals SET failed = 1 WHERE id = ?").bind(id))
            .await
            .map(drop)
    }
}
