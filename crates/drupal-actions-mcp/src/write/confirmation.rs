//! The tokens that previews give out, and the hourly quota that using one counts against.

use std::time::Duration;

use approval::{Standing, State};
use identity::Caller;
use store::{Rows, Sql, Timestamp};

use crate::{
    drupal::Acting,
    editor::{Editor, Error, refuse},
    plan::Request,
};

pub(crate) const LIFETIME: Duration = Duration::from_mins(10);
const HOUR: Duration = Duration::from_hours(1);

#[derive(store::FromRow)]
struct Columns {
    id: String,
    plan_digest: String,
    entity: String,
    result: Option<String>,
}

pub(crate) struct Confirmation {
    pub(crate) id: String,
    pub(crate) state: State,
    pub(crate) plan_digest: String,
    pub(crate) entity: String,
    pub(crate) result: Option<String>,
    /// Whether it ended recently enough for the person's agreement to stand.
    pub(crate) is_young: bool,
}

/// What a token is bound to, besides the plan.
pub(crate) fn call_digest(caller: &Caller, site: &Acting, request: &Request) -> String {
    wire::fingerprint(&(&caller.realm, &caller.subject, &site.user.uuid, request))
}

impl Editor {
    pub(crate) async fn issue(
        &self,
        caller: &Caller,
        site: &Acting<'_>,
        call_digest: &str,
        plan_digest: &str,
        entity: &str,
    ) -> store::Result<String> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let row = [
            ("id", (&id).into()),
            ("state", State::Approved.name().into()),
            ("deadline", (Timestamp::now() + LIFETIME).into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("call_digest", call_digest.into()),
            ("plan_digest", plan_digest.into()),
            ("entity", entity.into()),
            ("account", (&site.user.uuid).into()),
        ];
        self.database.write(Sql::insert("confirmations", row)).await?;
        Ok(id)
    }

    /// Waits while another call is using it.
    pub(crate) async fn confirmation(
        &self,
        id: &str,
        call_digest: &str,
    ) -> Result<Confirmation, Error> {
        loop {
            let select = Sql::new("SELECT * FROM confirmations WHERE id = ? AND call_digest = ?")
                .bind(id.trim())
                .bind(call_digest);
            let Some(row) = self.database.read(select).await?.pop() else {
                return refuse(
                    "That `confirmation` is not from a preview of this call, with these arguments, by you. Nothing was changed. \
                     Call without it for a new preview, then repeat the arguments exactly.",
                );
            };
            let Standing { state, ended_at, .. } =
                <Standing as sqlx::FromRow<_>>::from_row(&row)?.as_of(Timestamp::now());
            if state != State::Running {
                let Columns { id, plan_digest, entity, result } = sqlx::FromRow::from_row(&row)?;
                let is_young = ended_at.is_some_and(|end| Timestamp::now() < end + LIFETIME);
                return Ok(Confirmation { id, state, plan_digest, entity, result, is_young });
            }
            self.confirmations.pause().await;
        }
    }

    pub(crate) async fn was_sent(&self, id: &str) -> store::Result<bool> {
        let rows = self
            .database
            .read(Sql::new("SELECT * FROM confirmations WHERE id = ?").bind(id.trim()))
            .await?;
        let standing =
            rows.optional::<Standing>()?.map(|standing| standing.as_of(Timestamp::now()));
        Ok(standing.is_some_and(|standing| {
            matches!(standing.state, State::Running | State::Completed | State::OutcomeUnknown)
        }))
    }

    /// Keeps a creation whose outcome is unknown from bringing back an item that is being deleted.
    pub(crate) async fn withdraw_creation(&self, entity: &str) -> store::Result<()> {
        let age = Sql::new("UPDATE confirmations SET ended_at = 0 WHERE entity = ? AND state = ?");
        self.database.write(age.bind(entity).bind(State::OutcomeUnknown.name())).await.map(drop)
    }

    /// Counts a confirmation once, however often it is tried.
    pub(crate) async fn charge(&self, site: &Acting<'_>, id: &str) -> Result<(), Error> {
        let (quota, account) = (self.drupal.config.hourly_quota, &site.user.uuid);
        if quota == 0 {
            return Ok(());
        }
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("drupal {account}")).await?;
        // The write that would have to leave the hour to make room.
        let oldest = Sql::new(
            "SELECT counted_at FROM confirmations WHERE account = ? AND id <> ? AND counted_at > ?",
        )
        .push("ORDER BY counted_at DESC LIMIT 1 OFFSET ?")
        .bind(account)
        .bind(id)
        .bind(Timestamp::now() - HOUR)
        .bind(i64::from(quota) - 1);
        if let Some(oldest) = transaction.run(oldest).await?.optional_scalar::<Timestamp>()? {
            let minutes = (oldest + HOUR).duration_since(Timestamp::now()).as_secs() / 60 + 1;
            return refuse(format!(
                "You have reached the quota of {quota} writes an hour, so nothing was changed. Try again in {minutes} min."
            ));
        }
        transaction
            .run(
                Sql::new("UPDATE confirmations SET counted_at = ? WHERE id = ?")
                    .bind(Timestamp::now())
                    .bind(id),
            )
            .await?;
        Ok(transaction.commit().await?)
    }
}
