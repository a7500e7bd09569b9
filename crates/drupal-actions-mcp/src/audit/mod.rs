//! A row for every operation, whether or not a gateway is in front.

pub(crate) mod page;

use identity::Caller;
use store::{FromRow, OrgName, Rows, Sql, Timestamp, visible_to};

use crate::{
    drupal::Acting,
    editor::{Editor, Error},
};

#[derive(FromRow)]
pub(crate) struct AuditRow {
    pub(crate) id: String,
    pub(crate) time: Timestamp,
    pub(crate) subject: String,
    pub(crate) acting_user: Option<String>,
    pub(crate) action: String,
    pub(crate) entity: Option<String>,
    pub(crate) outcome: String,
    pub(crate) detail: Option<String>,
}

/// What a result adds to its row.
pub(crate) trait Audited {
    fn outcome(&self) -> &'static str {
        "ok"
    }

    fn entity(&self) -> Option<&str> {
        None
    }
}

impl Editor {
    /// Does `work` as the caller's Drupal user. The row is written first, so a crash leaves `started`.
    pub(crate) async fn act<'a, T: Audited, F: Future<Output = Result<T, Error>>>(
        &'a self,
        caller: &Caller,
        action: &'static str,
        entity: Option<&str>,
        work: impl FnOnce(Acting<'a>) -> F,
    ) -> Result<T, Error> {
        let (id, name) = (uuid::Uuid::now_v7().to_string(), self.user_name(caller));
        let (acting_user, entity) =
            (name.as_ref().ok().cloned(), entity.map(|entity| format!("{:.100}", entity.trim())));
        let row = [
            ("id", (&id).into()),
            ("time", Timestamp::now().into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("org", OrgName::of(caller).into()),
            ("acting_user", acting_user.as_deref().into()),
            ("action", action.into()),
            ("entity", entity.as_deref().into()),
            ("outcome", "started".into()),
        ];
        self.database.write(Sql::insert("audit", row)).await?;

        let result = async { work(self.drupal.act_as(&name?).await?).await }.await;
        let (outcome, detail) = match &result {
            Ok(done) => (done.outcome(), None),
            Err(error @ (Error::Refused(_) | Error::Undone(_))) => ("refused", Some(error)),
            Err(error @ Error::OutcomeUnknown(_)) => ("outcome_unknown", Some(error)),
            Err(error) => ("failed", Some(error)),
        };
        let entity = result.as_ref().ok().and_then(Audited::entity).or(entity.as_deref());
        tracing::info!(action, acting_user, entity, outcome, "a Drupal operation has ended");
        let detail = detail
            .filter(|error| !matches!(error, Error::Database(_)))
            .map(|error| format!("{:.300}", error.to_string()));
        let ending = [
            ("outcome", outcome.into()),
            ("entity", entity.into()),
            ("detail", detail.as_deref().into()),
        ];
        // The work is done, so its result must reach the caller whatever happens to the row.
        if let Err(error) =
            self.database.write(Sql::update("audit", ending).push("WHERE id = ?").bind(&id)).await
        {
            tracing::error!(%error, "cannot finish an audit row");
        }
        result
    }

    /// Newest first, from before the row `before`.
    pub(crate) async fn audit_rows(
        &self,
        viewer: &Caller,
        before: Option<&str>,
        limit: u8,
    ) -> store::Result<Vec<AuditRow>> {
        let earlier = before.map(|id| Sql::new("AND id < ?").bind(id)).unwrap_or_default();
        let select = Sql::new("SELECT * FROM audit WHERE")
            .append(visible_to(viewer))
            .append(earlier)
            .push("ORDER BY id DESC LIMIT ?");
        self.database.read(select.bind(i64::from(limit))).await?.all()
    }
}
