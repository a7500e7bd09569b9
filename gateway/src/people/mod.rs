//! Who is signed in, what they have granted, and how their access ends.

mod blocks;
mod credentials;
mod links;
mod logins;
mod provider;
mod revocations;
mod sessions;

pub use blocks::Block;
pub use credentials::{Credential, CredentialError, NewCredential};
use identity::{Profile, Reach};
pub(crate) use logins::{Freshness, Login, LoginError};
pub(crate) use provider::{Provider, ProviderError, SignedIn};
pub(crate) use revocations::{Revocations, revoke};
pub(crate) use sessions::SESSION_LIFETIME;
use store::{Database, Sql, now};

/// The stored side of access. Each module here adds its part.
#[derive(Clone)]
pub struct People(pub(crate) Database);

impl People {
    /// Removes what has expired.
    pub(crate) async fn purge(&self) -> store::Result<()> {
        for table in ["login_links", "sessions", "grants", "clients", "credentials", "revocations"]
        {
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

/// The rows of one person, in a table with `realm` and `subject`.
pub(crate) fn owned_by(realm: &str, subject: &str) -> Sql {
    Sql::new("(realm = ? AND subject = ?)").bind(realm).bind(subject)
}

/// The rows of a person's organization, in a table with `realm` and `org`.
pub(crate) fn in_group_of(person: &Profile) -> Sql {
    Sql::new("(realm = ? AND coalesce(org, '') = ?)").bind(&person.realm).bind(org_of(person))
}

/// The rows that `person` may see, in a table with all three.
pub(crate) fn visible_to(person: &Profile) -> Sql {
    let own = owned_by(&person.realm, &person.subject);
    match person.reach() {
        Reach::Own => own,
        Reach::Organization => {
            Sql::new("(").append(own).push("OR").append(in_group_of(person)).push(")")
        }
        Reach::Everyone => Sql::new("1 = 1"),
    }
}

/// As it is stored.
pub(crate) fn org_of(person: &Profile) -> &str {
    person.org.as_deref().unwrap_or_default()
}
