//! A grant's code and refresh tokens, each of which is exchanged for the next.
//!
//! Hosts repeat a refresh: from parallel calls, from a second process, or after losing the answer.
//! So a spent refresh token gives the same successor until that is spent, and for a grace after.

use store::{AnyRow, Row, Sql, now};

use super::{
    Login,
    clients::Client,
    grants::{self, Grant, Grants},
};
use crate::util::Secret;

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TicketKind {
    Code,
    Refresh,
}

/// A code or refresh token, as a request presents it.
pub(crate) struct Ticket {
    pub(crate) secret: Secret,
    pub(crate) kind: TicketKind,
    /// Presenting it is a replay if its successor was spent by this time.
    pub(crate) grace_start: i64,
}

/// Why a ticket gives no tokens.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TicketError {
    #[error("The code or token is unknown, expired, revoked, or another client's. Sign in again.")]
    Unknown,
    #[error("A code or refresh token was used twice, so the grant is revoked. Sign in again.")]
    Replayed,
    /// It is within its grace, but its successor is no longer stored.
    #[error("This refresh token has been replaced. Use the newer one, or sign in again.")]
    Replaced,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<store::Error> for TicketError {
    fn from(error: store::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl Grants<'_> {
    /// The grant that a ticket belongs to, whether or not it is spent.
    pub(crate) async fn by_ticket(
        &self,
        secret: &Secret,
        kind: TicketKind,
    ) -> store::Result<Option<Grant>> {
        self.ticket_row(secret, kind).await?.as_ref().map(grants::read).transpose()
    }

    /// The sign-in behind a ticket that may still be exchanged.
    pub(crate) async fn login(&self, ticket: &Ticket) -> Result<Login, TicketError> {
        let row = self.usable_row(ticket).await?;
        if let Some(login) = login_in(&row, &ticket.secret)? {
            return Ok(login);
        }
        // A token that was spent before the migration `refresh` has no key of its own.
        let next = successor_in(&row, &ticket.secret)?;
        let row = self.ticket_row(&next, ticket.kind).await?.ok_or(TicketError::Unknown)?;
        login_in(&row, &next)?.ok_or(TicketError::Replaced)
    }

    /// Spends `ticket` unless it is spent already, and gives the refresh token that follows it.
    pub(crate) async fn exchange(
        &self,
        ticket: &Ticket,
        grant: &Grant,
        login: &Login,
    ) -> Result<Secret, TicketError> {
        let (next, hash) = (Secret::generate(), ticket.secret.hash());
        let for_repeats = match ticket.kind {
            TicketKind::Code => ("login_key", None::<&str>.into()),
            TicketKind::Refresh => ("successor", (&ticket.secret.seal(next.expose())?).into()),
        };
        let spend = Sql::update("tickets", [("spent_at", now().into()), for_repeats])
            .push("WHERE hash = ? AND spent_at IS NULL RETURNING 1")
            .bind(&hash);

        let mut transaction = self.0.begin().await?;
        // The grant's row first, which is also the order in which a revocation takes its locks.
        let times = [("used_at", now().into()), ("expires_at", grant.expires_at.into())];
        transaction.run(Sql::update("grants", times).push("WHERE id = ?").bind(&grant.id)).await?;
        if transaction.run(spend).await?.is_empty() {
            transaction.commit().await?;
            return successor_in(&self.usable_row(ticket).await?, &ticket.secret);
        }
        let start_grace = Sql::update("tickets", [("superseded_at", now().into())])
            .push("WHERE grant_id = ? AND hash <> ? AND superseded_at IS NULL")
            .bind(&grant.id)
            .bind(&hash);
        transaction.run(start_grace).await?;
        transaction.run(new_ticket(&next, TicketKind::Refresh, &grant.id, login)?).await?;
        transaction.run(Client::mark_used(&grant.client_id)).await?;
        transaction.commit().await?;
        Ok(next)
    }

    /// Leaves only the hash of each refresh token whose successor was spent before `grace_start`.
    pub(crate) async fn forget_successors(&self, grace_start: i64) -> store::Result<()> {
        let forget = Sql::new("UPDATE tickets SET successor = NULL, login_key = NULL")
            .push("WHERE successor IS NOT NULL AND superseded_at < ?");
        self.0.write(forget.bind(grace_start)).await.map(drop)
    }

    /// The row of a ticket that is no replay.
    async fn usable_row(&self, ticket: &Ticket) -> Result<AnyRow, TicketError> {
        let row =
            self.ticket_row(&ticket.secret, ticket.kind).await?.ok_or(TicketError::Unknown)?;
        let time = |column| row.try_get::<Option<i64>, _>(column);
        let is_replay = match ticket.kind {
            TicketKind::Code => time("spent_at")?.is_some(),
            TicketKind::Refresh => {
                time("superseded_at")?.is_some_and(|at| at <= ticket.grace_start)
            }
        };
        if is_replay { Err(TicketError::Replayed) } else { Ok(row) }
    }

    async fn ticket_row(&self, secret: &Secret, kind: TicketKind) -> store::Result<Option<AnyRow>> {
        let select = Sql::new("SELECT grants.*, login_key, spent_at, successor, superseded_at")
            .push("FROM tickets JOIN grants ON id = grant_id")
            .push("WHERE hash = ? AND kind = ? AND expires_at > ?")
            .bind(&secret.hash())
            .bind(<&str>::from(kind))
            .bind(now());
        Ok(self.0.read(select).await?.pop())
    }
}

pub(crate) fn new_ticket(
    secret: &Secret,
    kind: TicketKind,
    grant_id: &str,
    login: &Login,
) -> anyhow::Result<Sql> {
    let row = [
        ("hash", (&secret.hash()).into()),
        ("grant_id", grant_id.into()),
        ("kind", <&str>::from(kind).into()),
        ("login_key", (&login.key_for(secret)?).into()),
    ];
    Ok(Sql::insert("tickets", row))
}

fn login_in(row: &AnyRow, secret: &Secret) -> anyhow::Result<Option<Login>> {
    let key: Option<String> = row.try_get("login_key")?;
    key.map(|key| Login::held_by(secret, row.try_get("login")?, &key)).transpose()
}

fn successor_in(row: &AnyRow, secret: &Secret) -> Result<Secret, TicketError> {
    let sealed: Option<String> = row.try_get("successor")?;
    Ok(secret.open(&sealed.ok_or(TicketError::Replaced)?)?)
}
