//! Asking the provider about a sign-in again.
//!
//! Its refresh token may work only once, so one request asks at a time, on any replica. What that
//! request finds is stored, and serves those that waited for it and later copies of it.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::anyhow;
use identity::Claims;
use serde::{Deserialize, Serialize};
use store::{Param, Row, Sql, millis, now};

use super::{
    Login, LoginError, People, Provider, ProviderError, SignedIn,
    logins::{StoredLogin, ended},
    provider::Reading,
};

/// How long copies of a request share its check.
const SHARED_FOR: Duration = Duration::from_secs(10);
/// How long stored claims stand in for those that a busy provider does not give.
const CLAIMS_STAND_IN_FOR: Duration = Duration::from_hours(1);
/// Short, and renewed while a check runs, so that a process that dies holds nobody up for long.
const LEASE: Duration = Duration::from_secs(5);
const LEASE_RENEWAL: Duration = Duration::from_secs(1);
/// Longer than a provider may take over all of one check's requests.
const LONGEST_WAIT: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(25);

/// One request's need for the provider's word.
pub(super) struct Inquiry {
    pub(super) people: People,
    pub(super) login: Login,
    pub(super) provider: Arc<Provider>,
    /// The hash of the refresh token that the request presents, if it is a refresh.
    pub(super) refresh: Option<String>,
}

/// What is stored in `last_check`.
#[derive(Serialize, Deserialize)]
struct Check {
    ended_at: i64,
    refresh: Option<String>,
    finding: Finding,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Finding {
    Confirmed,
    /// The provider is busy, and the stored claims are recent enough or a new ID token bears them out.
    Postponed,
    Refused,
    Failed,
    FailedAgain,
}

impl StoredLogin {
    /// Whether a check has refused it, for a request that did not stay to end it.
    pub(super) fn is_refused(&self) -> bool {
        self.check().is_some_and(|check| check.finding == Finding::Refused)
    }

    fn check(&self) -> Option<Check> {
        serde_json::from_str(&self.last_check).ok()
    }
}

impl Inquiry {
    /// Gives the login as it is after a check, which is this request's own only if no other serves.
    pub(super) async fn run(self, mut stored: StoredLogin) -> Result<StoredLogin, LoginError> {
        let (on_arrival, deadline) = (stored.last_check.clone(), now() + millis(LONGEST_WAIT));
        loop {
            let is_new = stored.last_check != on_arrival;
            let serving = stored.check().filter(|check| is_new || self.can_share(check));
            match serving.map(|check| check.finding) {
                Some(Finding::Confirmed | Finding::Postponed) => return Ok(stored),
                Some(Finding::Refused) => return Err(ended()),
                Some(Finding::Failed | Finding::FailedAgain) => {
                    return Err(anyhow!("the provider of `[sign_in]` cannot be used").into());
                }
                None if now() > deadline => {
                    return Err(anyhow!("another request is still asking the provider").into());
                }
                None => {}
            }
            match self.take_lease(&stored).await? {
                Some(sealed_tokens) => tokio::select! {
                    outcome = self.check(&stored, &sealed_tokens) => outcome?,
                    never = self.keep_lease(&stored) => match never {},
                },
                None => tokio::time::sleep(POLL).await,
            }
            stored = self.people.stored_login(&self.login).await?;
        }
    }

    /// Whether a check that had ended before this request arrived serves it too.
    fn can_share(&self, check: &Check) -> bool {
        let is_copy = check.refresh == self.refresh && check.ended_at > now() - millis(SHARED_FOR);
        match check.finding {
            Finding::Confirmed | Finding::Postponed => is_copy,
            Finding::Refused => true,
            // A host's first retry must find a provider that has come back.
            Finding::Failed => false,
            // A new configuration may have mended the fault.
            Finding::FailedAgain => is_copy && check.ended_at > self.provider.configured_at,
        }
    }

    /// Gives the sealed tokens, unless another request is asking or has asked since `stored` was read.
    async fn take_lease(&self, stored: &StoredLogin) -> store::Result<Option<String>> {
        if stored.busy_until >= now() {
            return Ok(None);
        }
        let take = self.lease(stored).push("AND busy_until < ? RETURNING provider_tokens");
        let row = self.people.0.write(take.bind(now())).await?.pop();
        row.map(|row| row.try_get("provider_tokens")).transpose()
    }

    async fn keep_lease(&self, stored: &StoredLogin) -> Infallible {
        loop {
            tokio::time::sleep(LEASE_RENEWAL).await;
            if let Err(error) = self.people.0.write(self.lease(stored)).await {
                tracing::warn!(%error, "cannot renew the lease on a sign-in");
            }
        }
    }

    fn lease(&self, stored: &StoredLogin) -> Sql {
        self.update([("busy_until", (now() + millis(LEASE)).into())])
            .push("AND last_check = ?")
            .bind(&stored.last_check)
    }

    /// Asks the provider, stores the finding and gives up the lease.
    async fn check(&self, stored: &StoredLogin, sealed_tokens: &str) -> anyhow::Result<()> {
        let claims = serde_json::from_str(&stored.claims)?;
        let mut signed_in = SignedIn { claims, tokens: self.login.open(sealed_tokens)? };
        let org = self.org_in(&signed_in.claims);
        let mut outcome = self.ask(&mut signed_in).await;
        // Its grants were given within one organization, and must not drift into another.
        if self.org_in(&signed_in.claims) != org {
            outcome = Err(ProviderError::Refused("the organization has changed".into()));
        }

        let finding = judge(outcome, stored);
        let check = Check { ended_at: now(), refresh: self.refresh.clone(), finding };
        let checked_at = if finding == Finding::Confirmed { now() } else { stored.checked_at };
        let changes = [
            ("provider_tokens", (&self.login.seal(&signed_in.tokens)?).into()),
            ("claims", wire::raw(&signed_in.claims).get().into()),
            ("checked_at", checked_at.into()),
            ("last_check", wire::raw(&check).get().into()),
            ("busy_until", 0.into()),
        ];
        self.people.0.write(self.update(changes)).await?;
        Ok(())
    }

    async fn ask(&self, signed_in: &mut SignedIn) -> Result<Reading, ProviderError> {
        let renewal = self.provider.renew(signed_in).await?;
        // At once, since the old refresh token is spent and this process may die at any time.
        let keep =
            self.update([("provider_tokens", (&self.login.seal(&signed_in.tokens)?).into())]);
        self.people.0.write(keep).await.map_err(anyhow::Error::from)?;
        self.provider.read_claims(renewal, signed_in).await
    }

    fn org_in(&self, claims: &Claims) -> Option<String> {
        let config = &self.provider.config;
        config.rules.profile(&config.issuer, claims).ok()?.org
    }

    fn update<const N: usize>(&self, changes: [(&'static str, Param); N]) -> Sql {
        Sql::update("logins", changes).push("WHERE id = ?").bind(&self.login.id)
    }
}

/// What a check's `outcome` means for a login that was as `stored` before it. Logs any fault.
fn judge(outcome: Result<Reading, ProviderError>, stored: &StoredLogin) -> Finding {
    let has_recent_claims = stored.checked_at > now() - millis(CLAIMS_STAND_IN_FOR);
    match outcome {
        Ok(Reading::Complete) => Finding::Confirmed,
        Ok(Reading::IdTokenOnly(cause)) => {
            tracing::warn!("using a person's new ID token without their user info: {cause:#}");
            Finding::Postponed
        }
        Err(ProviderError::Refused(why)) => {
            tracing::info!("the provider no longer vouches for a sign-in: {why}");
            Finding::Refused
        }
        Err(ProviderError::Busy(cause)) if has_recent_claims => {
            tracing::warn!(
                "using a person's stored claims, since the provider gave none: {cause:#}"
            );
            Finding::Postponed
        }
        Err(ProviderError::Busy(cause) | ProviderError::Unavailable(cause)) => {
            tracing::error!("cannot use the provider of `[sign_in]`: {cause:#}");
            match stored.check().map(|check| check.finding) {
                Some(Finding::Failed | Finding::FailedAgain) => Finding::FailedAgain,
                _ => Finding::Failed,
            }
        }
    }
}
