//! Whether someone who is not here now still has the access that they had.
//!
//! A provider can be asked only while its person is present, so this goes by what it said last.

use identity::{Caller, LOCAL_REALM, Profile};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use store::{Database, Json, Owner, Rows, Sql, Timestamp};

use super::Blocks;
use crate::config::Config;

/// What a caller's token came from. This is a stored format.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TokenOrigin {
    Grant,
    Credential,
    Printed {
        expires_at: Timestamp,
    },
    /// Another issuer, which says nothing more once it has signed.
    Outside,
    /// A console session, by itself or through a delegate.
    Console,
}

/// The checks of people's standing.
pub(crate) struct Standing<'a> {
    pub(crate) database: &'a Database,
    pub(crate) config: &'a Config,
}

impl Standing<'_> {
    pub(crate) async fn source_of(&self, caller: &Caller) -> store::Result<TokenOrigin> {
        let id = match &caller.grant {
            _ if caller.is_from_outside() => return Ok(TokenOrigin::Outside),
            None => return Ok(TokenOrigin::Console),
            Some(_) if caller.owner.is_some() => return Ok(TokenOrigin::Credential),
            Some(id) => id,
        };
        let printed = self.expiry_in("printed_tokens", id).await?;
        Ok(printed.map_or(TokenOrigin::Grant, |expires_at| TokenOrigin::Printed { expires_at }))
    }

    /// Returns a caller as they are now, or `None` if their access has ended. A token that has merely
    /// expired has not ended it.
    pub(crate) async fn of_caller(
        &self,
        caller: &Profile,
        source: TokenOrigin,
    ) -> store::Result<Option<Profile>> {
        let (id, now) = (caller.grant.as_deref().unwrap_or_default(), Timestamp::now());
        let is_ahead = |time: Option<Timestamp>| time.is_some_and(|time| time > now);
        let has_source = match source {
            TokenOrigin::Grant => is_ahead(self.expiry_in("grants", id).await?),
            TokenOrigin::Credential => is_ahead(self.expiry_in("credentials", id).await?),
            TokenOrigin::Printed { expires_at } => {
                expires_at <= now || self.expiry_in("printed_tokens", id).await?.is_some()
            }
            TokenOrigin::Outside => self.config.outside_realms().contains(&&*caller.realm),
            TokenOrigin::Console => true,
        };
        if !has_source {
            return Ok(None);
        }
        if matches!(source, TokenOrigin::Grant | TokenOrigin::Console) {
            return self.of_person(caller).await;
        }
        Ok((!self.is_blocked(caller).await?).then(|| caller.clone()))
    }

    /// Returns someone who had signed in, with today's roles and no more scopes than today's. Returns
    /// `None` if they are blocked, are no longer admitted, or have changed organization.
    pub(crate) async fn of_person(&self, person: &Profile) -> store::Result<Option<Profile>> {
        if self.is_blocked(person).await? {
            return Ok(None);
        }
        if person.realm == LOCAL_REALM {
            return Ok(Some(person.clone()));
        }
        let provider = self.config.sign_in.as_ref().filter(|table| table.issuer == person.realm);
        let Some(provider) = provider else { return Ok(None) };
        let select = Sql::new("SELECT claims FROM logins WHERE")
            .append(Owner::of(person).filter())
            .push("ORDER BY checked_at DESC LIMIT 1");
        let claims: Option<Json<Map<String, Value>>> =
            self.database.read(select).await?.optional_scalar()?;
        let Some(claims) = claims else { return Ok(Some(person.clone())) };

        let latest = provider.admit(&claims).ok().filter(|latest| latest.org == person.org);
        Ok(latest.map(|latest| {
            let mut scopes = person.scopes.clone();
            scopes.retain(|scope| match scope.strip_suffix(":read") {
                Some(namespace) => latest.may_use(namespace, true),
                None => latest.may_use(scope, false),
            });
            Profile { scopes, roles: latest.roles, ..person.clone() }
        }))
    }

    /// Whether they are blocked, or a service's owner is.
    async fn is_blocked(&self, person: &Profile) -> store::Result<bool> {
        for subject in person.owner.iter().chain([&person.subject]) {
            if Blocks(self.database.clone()).is_blocked(&Owner::new(&person.realm, subject)).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn expiry_in(&self, table: &'static str, id: &str) -> store::Result<Option<Timestamp>> {
        let select = Sql::new("SELECT expires_at FROM").push(table).push("WHERE id = ?").bind(id);
        self.database.read(select).await?.optional_scalar()
    }
}
