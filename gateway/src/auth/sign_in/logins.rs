//! A sign-in, and whether it still holds.
//!
//! The console and the token endpoint both get their person from here, so they cannot disagree.

use std::{sync::Arc, time::Duration};

use identity::{LOCAL_REALM, Profile};
use store::{Row, Sql, millis, now};
use tokio_util::task::TaskTracker;

use super::{
    People, Provider,
    provider::{SignedIn, Tokens},
    recheck::Inquiry,
    revoke,
};
use crate::util::Secret;

const CONSOLE_RECHECK: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) id: String,
    /// Opens the provider's tokens. The database alone does not reveal it.
    key: Secret,
}

/// How old the provider's word on a person may be.
#[derive(Clone, Copy)]
pub(crate) enum Freshness<'a> {
    Recent,
    /// Given for the refresh that presents this token, or for a copy of that refresh.
    ForRefresh(&'a Secret),
}

/// A login's row.
pub(super) struct StoredLogin {
    realm: String,
    subject: String,
    pub(super) claims: String,
    /// When the provider last gave all of `claims`.
    pub(super) checked_at: i64,
    pub(super) last_check: String,
    pub(super) busy_until: i64,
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

    pub(super) fn seal(&self, tokens: &Tokens) -> anyhow::Result<String> {
        self.key.seal(&serde_json::to_string(tokens)?)
    }

    pub(super) fn open(&self, sealed_tokens: &str) -> anyhow::Result<Tokens> {
        Ok(serde_json::from_str(self.key.open(sealed_tokens)?.expose())?)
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
        freshness: Freshness<'_>,
        tasks: &TaskTracker,
    ) -> Result<Profile, LoginError> {
        let outcome = self.identify(login, provider, freshness, tasks).await;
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
        freshness: Freshness<'_>,
        tasks: &TaskTracker,
    ) -> Result<Profile, LoginError> {
        let mut stored = self.stored_login(login).await?;
        self.refuse_blocked(&stored.realm, &stored.subject).await?;
        if stored.realm == LOCAL_REALM {
            return Ok(serde_json::from_str(&stored.claims).map_err(anyhow::Error::from)?);
        }

        let provider = provider.ok_or_else(ended)?;
        if provider.config.issuer != stored.realm {
            // Another provider ends the sign-in. A mistyped `issuer` must not.
            provider.metadata().await?;
            return Err(ended());
        }
        let refresh = match freshness {
            Freshness::Recent => None,
            Freshness::ForRefresh(token) => Some(token.hash()),
        };
        if refresh.is_some()
            || stored.checked_at < now() - millis(CONSOLE_RECHECK)
            || stored.is_refused()
        {
            let (people, login, provider) = (self.clone(), login.clone(), Arc::clone(provider));
            let inquiry = Inquiry { people, login, provider, refresh };
            // In a task of its own, or a client that hangs up would lose the provider's new token.
            stored = tasks.spawn(inquiry.run(stored)).await.map_err(anyhow::Error::from)??;
        }
        let claims = serde_json::from_str(&stored.claims).map_err(anyhow::Error::from)?;
        let person = provider.config.admit(&claims).map_err(LoginError::Ended)?;
        if person.subject == stored.subject { Ok(person) } else { Err(ended()) }
    }

    pub(super) async fn stored_login(&self, login: &Login) -> Result<StoredLogin, LoginError> {
        let select = Sql::new("SELECT realm, subject, claims, checked_at, last_check, busy_until")
            .push("FROM logins WHERE id = ?");
        let row = self.0.read(select.bind(&login.id)).await?.pop().ok_or_else(ended)?;
        Ok(StoredLogin {
            realm: row.try_get("realm")?,
            subject: row.try_get("subject")?,
            claims: row.try_get("claims")?,
            checked_at: row.try_get("checked_at")?,
            last_check: row.try_get("last_check")?,
            busy_until: row.try_get("busy_until")?,
        })
    }

    async fn refuse_blocked(&self, realm: &str, subject: &str) -> Result<(), LoginError> {
        if self.is_blocked(realm, subject).await? {
            return Err(LoginError::Ended("The operator has blocked this account.".into()));
        }
        Ok(())
    }
}

pub(super) fn ended() -> LoginError {
    LoginError::Ended("The sign-in has ended. Sign in again.".into())
}
