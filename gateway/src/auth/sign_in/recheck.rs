//! Checking a sign-in at the provider again.
//!
//! The provider's refresh token may work only once, so a lease lets one request ask at a time, on
//! any replica. Its result is stored, for the requests that waited and for later duplicates.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::anyhow;
use identity::Claims;
use store::{Database, Param, Rows, Sql, Timestamp};

use super::{
    Login, LoginError,
    login_row::{Check, CheckOutcome, LoginRow},
};
use crate::auth::{
    Provider, ProviderError, SignedIn,
    provider::renewal::{self, ClaimsRead},
};

/// How long duplicates of a request share its check.
const SHARED_FOR: Duration = Duration::from_secs(10);
/// How long stored claims may be used while the provider is busy.
const MAX_CLAIMS_AGE: Duration = Duration::from_hours(1);
/// The length of a lease. It is renewed while a check runs, so a dead process delays nobody for
/// long.
const LEASE: Duration = Duration::from_secs(5);
const LEASE_RENEWAL: Duration = Duration::from_secs(1);
/// How long to wait for another request's check: longer than all of its time-outs together.
const MAX_WAIT: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(25);

/// One request's check of a login.
pub(super) struct Recheck {
    pub(super) database: Database,
    pub(super) login: Login,
    pub(super) provider: Arc<Provider>,
    /// The hash of the refresh token that the request presents, if it is a refresh.
    pub(super) refresh: Option<String>,
}

impl Recheck {
    /// Returns the login's row after a check. It asks the provider only if it cannot share another
    /// request's check.
    pub(super) async fn run(self, mut row: LoginRow) -> Result<LoginRow, LoginError> {
        let (on_arrival, deadline) = (row.last_check.clone(), Timestamp::now() + MAX_WAIT);
        loop {
            let is_new = row.last_check != on_arrival;
            let usable = row.check().filter(|check| is_new || self.can_share(check));
            match usable.map(|check| check.outcome) {
                Some(CheckOutcome::Confirmed | CheckOutcome::Postponed) => return Ok(row),
                Some(CheckOutcome::Refused) => return Err(LoginError::ended()),
                Some(CheckOutcome::Failed | CheckOutcome::FailedAgain) => {
                    return Err(anyhow!("the provider of `[sign_in]` cannot be used").into());
                }
                None if Timestamp::now() > deadline => {
                    return Err(anyhow!("another request is still asking the provider").into());
                }
                None => {}
            }
            match self.take_lease(&row).await? {
                Some(sealed_tokens) => tokio::select! {
                    outcome = self.check(&row, &sealed_tokens) => outcome?,
                    never = self.keep_lease(&row) => match never {},
                },
                None => tokio::time::sleep(POLL).await,
            }
            row = LoginRow::load(&self.database, &self.login).await?;
        }
    }

    /// Returns true if this request can use a check that ended before it arrived.
    fn can_share(&self, check: &Check) -> bool {
        let is_duplicate =
            check.refresh == self.refresh && check.ended_at > Timestamp::now() - SHARED_FOR;
        match check.outcome {
            CheckOutcome::Confirmed | CheckOutcome::Postponed => is_duplicate,
            CheckOutcome::Refused => true,
            // A host's first retry must find a provider that has come back.
            CheckOutcome::Failed => false,
            // A new configuration may have fixed the fault.
            CheckOutcome::FailedAgain => {
                is_duplicate && check.ended_at > self.provider.configured_at
            }
        }
    }

    /// Takes the lease and returns the encrypted tokens. Returns `None` if another request is
    /// asking, or has asked since `row` was read.
    async fn take_lease(&self, row: &LoginRow) -> store::Result<Option<String>> {
        if row.busy_until >= Timestamp::now() {
            return Ok(None);
        }
        let take = self.lease(row).push("AND busy_until < ? RETURNING provider_tokens");
        self.database.write(take.bind(Timestamp::now())).await?.optional_scalar()
    }

    async fn keep_lease(&self, row: &LoginRow) -> Infallible {
        loop {
            tokio::time::sleep(LEASE_RENEWAL).await;
            if let Err(error) = self.database.write(self.lease(row)).await {
                tracing::warn!(%error, "cannot renew the lease on a sign-in");
            }
        }
    }

    fn lease(&self, row: &LoginRow) -> Sql {
        self.update([("busy_until", (Timestamp::now() + LEASE).into())])
            .push("AND last_check = ?")
            .bind(&row.last_check)
    }

    /// Asks the provider, stores the outcome and gives up the lease.
    async fn check(&self, row: &LoginRow, sealed_tokens: &str) -> anyhow::Result<()> {
        let claims = serde_json::from_str(&row.claims)?;
        let mut signed_in = SignedIn { claims, tokens: self.login.open_tokens(sealed_tokens)? };
        let org = self.org_in(&signed_in.claims);
        let mut answer = self.ask(&mut signed_in).await;
        // Its grants were given within one organization, and must not drift into another.
        if self.org_in(&signed_in.claims) != org {
            answer = Err(ProviderError::Refused("the organization has changed".into()));
        }

        let outcome = classify(answer, row);
        let check = Check { ended_at: Timestamp::now(), refresh: self.refresh.clone(), outcome };
        let checked_at =
            if outcome == CheckOutcome::Confirmed { Timestamp::now() } else { row.checked_at };
        let changes = [
            ("provider_tokens", (&self.login.seal_tokens(&signed_in.tokens)?).into()),
            ("claims", wire::raw(&signed_in.claims).get().into()),
            ("checked_at", checked_at.into()),
            ("last_check", wire::raw(&check).get().into()),
            ("busy_until", Timestamp::UNIX_EPOCH.into()),
        ];
        self.database.write(self.update(changes)).await?;
        Ok(())
    }

    async fn ask(&self, signed_in: &mut SignedIn) -> Result<ClaimsRead, ProviderError> {
        let renewal = renewal::renew(&self.provider, signed_in).await?;
        // At once, since the old refresh token is spent and this process may die at any time.
        let keep = self
            .update([("provider_tokens", (&self.login.seal_tokens(&signed_in.tokens)?).into())]);
        self.database.write(keep).await.map_err(anyhow::Error::from)?;
        renewal::read_claims(&self.provider, renewal, signed_in).await
    }

    fn org_in(&self, claims: &Claims) -> Option<String> {
        let config = &self.provider.config;
        config.rules.profile(&config.issuer, claims).ok()?.org
    }

    fn update<const N: usize>(&self, changes: [(&'static str, Param); N]) -> Sql {
        Sql::update("logins", changes).push("WHERE id = ?").bind(&self.login.id)
    }
}

/// Turns the provider's answer into an outcome, and logs any fault. `row` is from before the check.
fn classify(answer: Result<ClaimsRead, ProviderError>, row: &LoginRow) -> CheckOutcome {
    let has_recent_claims = row.checked_at > Timestamp::now() - MAX_CLAIMS_AGE;
    match answer {
        Ok(ClaimsRead::Complete) => CheckOutcome::Confirmed,
        Ok(ClaimsRead::IdTokenOnly(cause)) => {
            tracing::warn!("using a person's new ID token without their user info: {cause:#}");
            CheckOutcome::Postponed
        }
        Err(ProviderError::Refused(why)) => {
            tracing::info!("the provider no longer vouches for a sign-in: {why}");
            CheckOutcome::Refused
        }
        Err(ProviderError::Busy(cause)) if has_recent_claims => {
            tracing::warn!(
                "using a person's stored claims, since the provider gave none: {cause:#}"
            );
            CheckOutcome::Postponed
        }
        Err(ProviderError::Busy(cause) | ProviderError::Unavailable(cause)) => {
            tracing::error!("cannot use the provider of `[sign_in]`: {cause:#}");
            match row.check().map(|check| check.outcome) {
                Some(CheckOutcome::Failed | CheckOutcome::FailedAgain) => CheckOutcome::FailedAgain,
                _ => CheckOutcome::Failed,
            }
        }
    }
}
