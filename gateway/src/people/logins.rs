//! A sign-in, and whether it still holds.
//!
//! The console and the token endpoint both get their person from here, so they cannot disagree.

use std::{sync::Arc, time::Duration};

use identity::{Claims, LOCAL_REALM, Profile};
use store::{Row, Sql, millis, now};

use super::{
    People, Provider, ProviderError,
    provider::{SignedIn, Tokens},
    revoke,
};
use crate::secret::Secret;

/// Longer than a provider may take over all of one check's requests.
const CHECK_LEASE: Duration = Duration::from_secs(40);
const CONSOLE_RECHECK: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) id: String,
    /// Opens the provider's tokens. The database alone does not reveal it.
    key: Secret,
}

/// How old the provider's word on a person may be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    Recent,
    Now,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LoginError {
    /// The text is for the person.
    #[error("{0}")]
    Ended(String),
    /// Nothing is known, and nothing has changed.
    #[error(transparent)]
    Unavailable(#[from] anyhow::Error),
}

impl From<store::Error> for LoginError {
    fn from(error: store::Error) -> Self {
        Self::Unavailable(error.into())
    }
}

impl Login {
    /// The key, in a form that only `holder` can open.
    pub(crate) fn key_for(&self, holder: &Secret) -> anyhow::Result<String> {
        holder.seal(self.key.expose())
    }

    pub(crate) fn held_by(holder: &Secret, id: String, sealed_key: &str) -> anyhow::Result<Self> {
        Ok(Self { id, key: holder.open(sealed_key)? })
    }

    fn seal(&self, tokens: &Tokens) -> anyhow::Result<String> {
        self.key.seal(&serde_json::to_string(tokens)?)
    }
}

impl People {
    /// Records a sign-in: at a provider, or else by a link.
    pub(crate) async fn log_in(
        &self,
        person: &Profile,
        at_provider: Option<&SignedIn>,
    ) -> Result<Login, LoginError> {
        self.refuse_blocked(&person.realm, &person.subject).await?;
        let login = Login { id: uuid::Uuid::new_v4().to_string(), key: Secret::generate() };
        let claims =
            at_provider.map_or_else(|| wire::raw(person), |signed_in| wire::raw(&signed_in.claims));
        let tokens = at_provider.map(|signed_in| login.seal(&signed_in.tokens)).transpose()?;
        let row = [
            ("id", (&login.id).into()),
            ("realm", (&person.realm).into()),
            ("subject", (&person.subject).into()),
            ("claims", claims.get().into()),
            ("provider_tokens", tokens.as_deref().into()),
            ("checked_at", now().into()),
            ("created_at", now().into()),
        ];
        self.0.write(Sql::insert("logins", row)).await?;
        Ok(login)
    }

    /// Who `login` is under today's configuration. If they are no longer welcome, it is ended.
    pub(crate) async fn person(
        &self,
        login: &Login,
        provider: Option<&Arc<Provider>>,
        freshness: Freshness,
    ) -> Result<Profile, LoginError> {
        let outcome = self.identify(login, provider, freshness).await;
        if let Err(LoginError::Ended(_)) = outcome {
            let mut transaction = self.0.begin().await?;
            transaction.run(Sql::new("DELETE FROM logins WHERE id = ?").bind(&login.id)).await?;
            revoke(&mut transaction, "grants", Sql::new("login = ?").bind(&login.id)).await?;
            transaction.commit().await?;
        }
        outcome
    }

    async fn identify(
        &self,
        login: &Login,
        provider: Option<&Arc<Provider>>,
        freshness: Freshness,
    ) -> Result<Profile, LoginError> {
        let select = Sql::new("SELECT realm, subject, claims, checked_at FROM logins WHERE id = ?");
        let row = self.0.read(select.bind(&login.id)).await?.pop().ok_or_else(ended)?;
        let (realm, subject): (String, String) = (row.try_get("realm")?, row.try_get("subject")?);
        self.refuse_blocked(&realm, &subject).await?;
        let stored: String = row.try_get("claims")?;
        if realm == LOCAL_REALM {
            return Ok(serde_json::from_str(&stored).map_err(anyhow::Error::from)?);
        }

        let provider =
            provider.filter(|provider| provider.config.issuer == realm).ok_or_else(ended)?;
        let mut claims: Claims = serde_json::from_str(&stored).map_err(anyhow::Error::from)?;
        let org = provider.config.rules.profile(&realm, &claims).ok().and_then(|before| before.org);
        if freshness == Freshness::Now
            || row.try_get::<i64, _>("checked_at")? < now() - millis(CONSOLE_RECHECK)
        {
            // In a task of its own, or a client that hangs up would lose the provider's new token.
            let check = self.clone().recheck(login.clone(), Arc::clone(provider), claims);
            claims = tokio::spawn(check).await.map_err(anyhow::Error::from)??;
        }
        let person = provider.config.admit(&claims).map_err(LoginError::Ended)?;
        // Its grants were given within one organization, and must not drift into another.
        if person.subject == subject && person.org == org { Ok(person) } else { Err(ended()) }
    }

    async fn recheck(
        self,
        login: Login,
        provider: Arc<Provider>,
        claims: Claims,
    ) -> Result<Claims, LoginError> {
        let tokens = login.key.open(&self.take_turn(&login).await?)?;
        let tokens = serde_json::from_str(tokens.expose()).map_err(anyhow::Error::from)?;
        let mut signed_in = SignedIn { claims, tokens };
        let outcome = provider.recheck(&mut signed_in).await;

        // Even after a failure: the provider may have replaced its token before that.
        let mut changes = vec![
            ("busy_until", 0.into()),
            ("provider_tokens", (&login.seal(&signed_in.tokens)?).into()),
        ];
        if outcome.is_ok() {
            changes.extend([
                ("claims", wire::raw(&signed_in.claims).get().into()),
                ("checked_at", now().into()),
            ]);
        }
        self.0.write(Sql::update("logins", changes).push("WHERE id = ?").bind(&login.id)).await?;
        match outcome {
            Ok(()) => Ok(signed_in.claims),
            Err(ProviderError::Refused(why)) => {
                tracing::info!("the provider no longer vouches for a sign-in: {why}");
                Err(ended())
            }
            Err(ProviderError::Unavailable(cause)) => Err(cause.into()),
        }
    }

    /// Waits until no other request is asking the provider, and gives the sealed tokens.
    async fn take_turn(&self, login: &Login) -> Result<String, LoginError> {
        let deadline = now() + millis(CHECK_LEASE);
        while now() <= deadline {
            let take =
                Sql::update("logins", [("busy_until", (now() + millis(CHECK_LEASE)).into())])
                    .push("WHERE id = ? AND busy_until < ? RETURNING provider_tokens");
            if let Some(row) = self.0.write(take.bind(&login.id).bind(now())).await?.pop() {
                return Ok(row.try_get("provider_tokens")?);
            }
            let exists = Sql::new("SELECT 1 FROM logins WHERE id = ?").bind(&login.id);
            self.0.read(exists).await?.pop().ok_or_else(ended)?;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err(anyhow::anyhow!("other requests are still asking the provider about this person")
            .into())
    }

    async fn refuse_blocked(&self, realm: &str, subject: &str) -> Result<(), LoginError> {
        if self.is_blocked(realm, subject).await? {
            return Err(LoginError::Ended("The operator has blocked this account.".into()));
        }
        Ok(())
    }
}

fn ended() -> LoginError {
    LoginError::Ended("The sign-in has ended. Sign in again.".into())
}
