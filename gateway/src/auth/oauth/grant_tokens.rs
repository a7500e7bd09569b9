//! A grant's authorization code and refresh tokens, each of which is redeemed for the next. They
//! are stored in the table `tickets`.
//!
//! Hosts repeat a refresh: from parallel calls, from a second process, or after losing the answer.
//! So a spent refresh token gives the same successor until that is spent, and for a grace period
//! after that.

use store::{Database, FromRow, Rows, Sql, Timestamp};

use super::{Grant, clients};
use crate::{auth::Login, util::Secret};

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum GrantTokenKind {
    Code,
    Refresh,
}

/// A code or refresh token, as a request presents it.
pub(crate) struct GrantToken {
    pub(crate) secret: Secret,
    pub(crate) kind: GrantTokenKind,
    /// The start of the grace period. The token is a replay if its successor was spent by then.
    pub(crate) grace_start: Timestamp,
}

/// Why a code or refresh token cannot be redeemed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GrantTokenError {
    #[error("The code or token is unknown, expired, revoked, or another client's. Sign in again.")]
    Unknown,
    #[error("A code or refresh token was used twice, so the grant is revoked. Sign in again.")]
    Replayed,
    /// It is within its grace period, but its successor is no longer stored.
    #[error("This refresh token has been replaced. Use the newer one, or sign in again.")]
    Replaced,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<store::Error> for GrantTokenError {
    fn from(error: store::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// The store of codes and refresh tokens.
pub(crate) struct GrantTokens(pub(in crate::auth) Database);

/// A token's row, joined with its grant's.
#[derive(FromRow)]
struct TokenRow {
    #[sqlx(flatten)]
    grant: Grant,
    login: String,
    /// The login's key, encrypted with this token.
    login_key: Option<String>,
    spent_at: Option<Timestamp>,
    /// The next refresh token, encrypted with this one.
    successor: Option<String>,
    /// When the successor was spent.
    superseded_at: Option<Timestamp>,
}

impl GrantTokens {
    /// Returns the grant that a token belongs to, whether or not the token is spent.
    pub(crate) async fn grant(
        &self,
        secret: &Secret,
        kind: GrantTokenKind,
    ) -> store::Result<Option<Grant>> {
        Ok(self.row(secret, kind).await?.map(|row| row.grant))
    }

    /// Returns the sign-in behind a token that may still be redeemed.
    pub(crate) async fn login(&self, token: &GrantToken) -> Result<Login, GrantTokenError> {
        let row = self.usable_row(token).await?;
        if let Some(login) = row.open_login(&token.secret)? {
            return Ok(login);
        }
        // A token that was spent before the migration `refresh` has no key of its own.
        let next = row.open_successor(&token.secret)?;
        let row = self.row(&next, token.kind).await?.ok_or(GrantTokenError::Unknown)?;
        row.open_login(&next)?.ok_or(GrantTokenError::Replaced)
    }

    /// Spends `token` unless it is spent already, and returns the refresh token that follows it.
    /// It also stores the grant's `expires_at`.
    pub(crate) async fn redeem(
        &self,
        token: &GrantToken,
        grant: &Grant,
        login: &Login,
    ) -> Result<Secret, GrantTokenError> {
        let (next, hash) = (Secret::generate(), token.secret.hash());
        let for_repeats = match token.kind {
            GrantTokenKind::Code => ("login_key", None::<&str>.into()),
            GrantTokenKind::Refresh => ("successor", (&token.secret.seal(next.expose())?).into()),
        };
        let spend = Sql::update("tickets", [("spent_at", Timestamp::now().into()), for_repeats])
            .push("WHERE hash = ? AND spent_at IS NULL RETURNING 1")
            .bind(&hash);

        let mut transaction = self.0.begin().await?;
        // The grant's row first, which is also the order in which a revocation takes its locks.
        let times = [("used_at", Timestamp::now().into()), ("expires_at", grant.expires_at.into())];
        transaction.run(Sql::update("grants", times).push("WHERE id = ?").bind(&grant.id)).await?;
        if transaction.run(spend).await?.is_empty() {
            transaction.commit().await?;
            return self.usable_row(token).await?.open_successor(&token.secret);
        }
        let start_grace = Sql::update("tickets", [("superseded_at", Timestamp::now().into())])
            .push("WHERE grant_id = ? AND hash <> ? AND superseded_at IS NULL")
            .bind(&grant.id)
            .bind(&hash);
        transaction.run(start_grace).await?;
        transaction.run(insert(&next, GrantTokenKind::Refresh, &grant.id, login)?).await?;
        transaction.run(clients::mark_used(&grant.client_id)).await?;
        transaction.commit().await?;
        Ok(next)
    }

    /// Leaves only the hash of each refresh token whose successor was spent before `grace_start`.
    pub(crate) async fn forget_successors(&self, grace_start: Timestamp) -> store::Result<()> {
        let forget = Sql::new("UPDATE tickets SET successor = NULL, login_key = NULL")
            .push("WHERE successor IS NOT NULL AND superseded_at < ?");
        self.0.write(forget.bind(grace_start)).await.map(drop)
    }

    /// Reads a token's row, and fails if the token is unknown or replayed.
    async fn usable_row(&self, token: &GrantToken) -> Result<TokenRow, GrantTokenError> {
        let row = self.row(&token.secret, token.kind).await?.ok_or(GrantTokenError::Unknown)?;
        let is_replay = match token.kind {
            GrantTokenKind::Code => row.spent_at.is_some(),
            GrantTokenKind::Refresh => row.superseded_at.is_some_and(|at| at <= token.grace_start),
        };
        if is_replay { Err(GrantTokenError::Replayed) } else { Ok(row) }
    }

    async fn row(&self, secret: &Secret, kind: GrantTokenKind) -> store::Result<Option<TokenRow>> {
        let select = Sql::new("SELECT grants.*, login_key, spent_at, successor, superseded_at")
            .push("FROM tickets JOIN grants ON id = grant_id")
            .push("WHERE hash = ? AND kind = ? AND expires_at > ?")
            .bind(&secret.hash())
            .bind(<&str>::from(kind))
            .bind(Timestamp::now());
        self.0.read(select).await?.optional()
    }
}

impl TokenRow {
    fn open_login(&self, secret: &Secret) -> anyhow::Result<Option<Login>> {
        let open = |key| Login::from_sealed_key(self.login.clone(), key, secret);
        self.login_key.as_deref().map(open).transpose()
    }

    fn open_successor(&self, secret: &Secret) -> Result<Secret, GrantTokenError> {
        Ok(secret.open(self.successor.as_deref().ok_or(GrantTokenError::Replaced)?)?)
    }
}

/// Returns the statement that stores a new code or refresh token.
pub(super) fn insert(
    secret: &Secret,
    kind: GrantTokenKind,
    grant_id: &str,
    login: &Login,
) -> anyhow::Result<Sql> {
    let row = [
        ("hash", (&secret.hash()).into()),
        ("grant_id", grant_id.into()),
        ("kind", <&str>::from(kind).into()),
        ("login_key", (&login.seal_key(secret)?).into()),
    ];
    Ok(Sql::insert("tickets", row))
}
