//! Named tokens for callers that cannot sign in, each with a person who answers for it.

use std::{collections::BTreeSet, time::Duration};

use identity::{Profile, SERVICE_PREFIX};
use jiff::Timestamp;
use store::{AnyRow, Row, Sql, millis, now};

use super::{People, keys::Keys, revoke};
use crate::db::{org_of, visible_to};

const LONGEST_DAYS: u64 = 366;
const MAX_NAME: usize = 40;

pub struct NewCredential {
    pub name: String,
    /// Gives the realm, the organization and the owner's subject.
    pub owner: Profile,
    /// The subject of the admin who makes it; the operator has none.
    pub maker: Option<String>,
    pub scopes: BTreeSet<String>,
    pub lifetime: Duration,
}

pub struct Credential {
    pub id: String,
    pub name: String,
    pub realm: String,
    pub org: String,
    pub owner: String,
    pub scopes: String,
    pub expires: Timestamp,
}

#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<store::Error> for CredentialError {
    fn from(error: store::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// The same name keeps the same data, so a credential can be replaced.
fn service_subject(org: &str, name: &str) -> String {
    let separator = if org.is_empty() { "" } else { "/" };
    format!("{SERVICE_PREFIX}{org}{separator}{name}")
}

impl People {
    /// Gives the token, which is not stored.
    pub async fn create_credential(&self, new: NewCredential) -> Result<String, CredentialError> {
        new.check().map_err(CredentialError::Refused)?;
        let NewCredential { name, owner, maker, scopes, lifetime } = new;
        if self.is_blocked(&owner.realm, &owner.subject).await? {
            return Err(CredentialError::Refused("The owner is blocked. Choose another.".into()));
        }
        let id = uuid::Uuid::new_v4().to_string();
        let profile = Profile {
            realm: owner.realm.clone(),
            subject: service_subject(org_of(&owner), &name),
            name: Some(name.clone()),
            org: owner.org.clone(),
            scopes,
            grant: Some(id.clone()),
            owner: Some(owner.subject.clone()),
            ..Profile::default()
        };
        let token = Keys(self.0.clone()).mint(&profile, lifetime).await?;
        let insert = Sql::insert(
            "credentials",
            [
                ("id", (&id).into()),
                ("realm", (&owner.realm).into()),
                ("org", org_of(&owner).into()),
                ("name", (&name).into()),
                ("subject", (&owner.subject).into()),
                ("maker", maker.as_deref().into()),
                ("scopes", (&identity::join_scopes(&profile.scopes)).into()),
                ("created_at", now().into()),
                ("expires_at", (now() + millis(lifetime)).into()),
            ],
        );
        self.0.write(Sql::new("DELETE FROM credentials WHERE expires_at < ?").bind(now())).await?;
        if self.0.write(insert.push("ON CONFLICT DO NOTHING RETURNING id")).await?.is_empty() {
            let advice = format!(
                "There is already a credential `{name}`. Revoke it first, or choose another name."
            );
            return Err(CredentialError::Refused(advice));
        }
        Ok(token)
    }

    /// The subjects of the services whose credentials `person` owns or has made.
    pub(crate) async fn services_of(&self, person: &Profile) -> store::Result<Vec<String>> {
        let select = Sql::new("SELECT org, name FROM credentials")
            .push("WHERE realm = ? AND ? IN (subject, maker) ORDER BY org, name")
            .bind(&person.realm)
            .bind(&person.subject);
        let rows = self.0.read(select).await?;
        rows.iter()
            .map(|row| {
                let (org, name): (String, String) = (row.try_get("org")?, row.try_get("name")?);
                Ok(service_subject(&org, &name))
            })
            .collect()
    }

    /// Those that `viewer` owns or administers.
    pub async fn credentials(&self, viewer: &Profile) -> store::Result<Vec<Credential>> {
        let select = Sql::new("SELECT * FROM credentials WHERE expires_at > ? AND").bind(now());
        self.0
            .read(select.append(visible_to(viewer)).push("ORDER BY name"))
            .await?
            .iter()
            .map(read)
            .collect()
    }

    /// Whether `viewer` had such a credential to revoke.
    pub async fn revoke_credential(&self, viewer: &Profile, id: &str) -> store::Result<bool> {
        let mut transaction = self.0.begin().await?;
        let chosen = Sql::new("id = ? AND").bind(id).append(visible_to(viewer));
        let count = revoke(&mut transaction, "credentials", chosen).await?;
        transaction.commit().await?;
        Ok(count > 0)
    }
}

impl NewCredential {
    fn check(&self) -> Result<(), String> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_. ".contains(&byte);
        if !(1..=MAX_NAME).contains(&self.name.len()) || !self.name.bytes().all(plain) {
            Err(format!(
                "Give it a name of up to {MAX_NAME} ASCII letters, digits, spaces, dots and dashes."
            ))
        } else if self.owner.subject.starts_with(SERVICE_PREFIX) {
            Err("The owner must be a person, not a service.".into())
        } else if self.scopes.is_empty() {
            Err("Give it at least one scope, such as `feedback`.".into())
        } else if self.lifetime.is_zero() || self.lifetime > Duration::from_hours(24 * LONGEST_DAYS)
        {
            Err(format!("Give it a lifetime of up to {LONGEST_DAYS} days."))
        } else {
            Ok(())
        }
    }
}

fn read(row: &AnyRow) -> store::Result<Credential> {
    Ok(Credential {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        realm: row.try_get("realm")?,
        org: row.try_get("org")?,
        owner: row.try_get("subject")?,
        scopes: row.try_get("scopes")?,
        expires: store::time(row.try_get("expires_at")?),
    })
}
