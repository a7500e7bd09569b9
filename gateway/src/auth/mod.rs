//! Who is signed in, what they have granted, and how their access ends.

mod blocks;
pub(crate) mod keys;
mod oauth;
mod printed_tokens;
mod provider;
mod read_monitor;
mod revocations;
mod service_credentials;
mod sign_in;
pub(crate) mod upstream_tokens;

pub use blocks::Block;
pub(crate) use blocks::end_access;
use identity::Profile;
pub(crate) use oauth::{client_document, clients, grant_tokens, grants};
pub(crate) use printed_tokens::PrintedToken;
pub(crate) use provider::{Provider, ProviderError, SignedIn};
pub(crate) use revocations::{Revocations, revoke};
pub use service_credentials::{Credential, CredentialError, NewCredential};
pub(crate) use sign_in::logins::{Freshness, Login, LoginError};
pub(crate) use sign_in::sessions::SESSION_LIFETIME;
use store::{Database, Row, Sql, now};

use crate::{
    audit::{self, AuditRow, Outcome},
    db::owned_by,
};

/// The stored side of access. Each module here adds its part.
#[derive(Clone)]
pub struct People(pub(crate) Database);

impl People {
    /// Puts what the operator did to `person`, on the command line, into the audit.
    pub async fn record_command(
        &self,
        command: &str,
        person: &Profile,
        detail: &str,
    ) -> store::Result<()> {
        let row = AuditRow {
            time: jiff::Timestamp::now(),
            request_id: uuid::Uuid::new_v4().to_string(),
            realm: Some(person.realm.clone()),
            subject: Some(person.subject.clone()),
            org: person.org.clone(),
            method: Some(format!("command/{command}")),
            outcome: <&str>::from(Outcome::Ok).to_owned(),
            detail: Some(detail.to_owned()),
            ..AuditRow::default()
        };
        self.0.write(audit::insert(&[row], now())).await.map(drop)
    }

    /// Someone by realm and subject, in the organization that the audit last saw them in.
    pub async fn last_seen(&self, realm: &str, subject: &str) -> store::Result<Profile> {
        let select = Sql::new("SELECT org FROM audit WHERE")
            .append(owned_by(realm, subject))
            .push("ORDER BY written_at DESC LIMIT 1");
        let org =
            self.0.read(select).await?.first().map(|row| row.try_get("org")).transpose()?.flatten();
        Ok(Profile {
            realm: realm.to_owned(),
            subject: subject.to_owned(),
            org,
            ..Profile::default()
        })
    }

    /// Removes what has expired.
    pub(crate) async fn purge(&self) -> store::Result<()> {
        for table in [
            "login_links",
            "sessions",
            "grants",
            "clients",
            "credentials",
            "printed_tokens",
            "revocations",
        ] {
            self.0
                .write(Sql::new("DELETE FROM").push(table).push("WHERE expires_at < ?").bind(now()))
                .await?;
        }
        // A new login has no session for a moment.
        let unused = Sql::new("DELETE FROM logins WHERE created_at < ?")
            .bind(now() - 60_000)
            .push("AND NOT EXISTS (SELECT 1 FROM sessions WHERE login = logins.id)")
            .push("AND NOT EXISTS (SELECT 1 FROM grants WHERE login = logins.id)");
        self.0.write(unused).await.map(drop)
    }
}
