//! The gateway's database, as commands use it.

use identity::Profile;
use store::{Database, Owner, Rows, Sql, Timestamp};

use crate::{
    audit::{self, AuditRow, Outcome},
    auth::AuthStores,
};

/// The stores that commands read and write.
pub struct Stores {
    pub auth: AuthStores,
    pub subjects: KnownSubjects,
    pub audit: CommandAudit,
    pub(super) database: Database,
}

impl Stores {
    pub(super) fn new(database: Database) -> Self {
        Self {
            auth: AuthStores::new(&database),
            subjects: KnownSubjects(database.clone()),
            audit: CommandAudit(database.clone()),
            database,
        }
    }
}

/// Looks people up by the rows that they have left, since the gateway keeps no list of accounts.
pub struct KnownSubjects(Database);

impl KnownSubjects {
    /// Returns the realms in which someone with this subject has signed in, called, got a token or
    /// been blocked.
    pub async fn realms_of(&self, subject: &str) -> store::Result<Vec<String>> {
        let selects = ["logins", "audit", "blocks", "credentials", "printed_tokens"].map(|table| {
            Sql::new("SELECT realm FROM").push(table).push("WHERE subject = ?").bind(subject)
        });
        self.0.read(Sql::join("UNION", selects)).await?.scalars()
    }

    /// Returns a profile with the person's realm and subject, and the organization of their latest
    /// audit row.
    pub async fn last_seen(&self, person: &Owner) -> store::Result<Profile> {
        let select = Sql::new("SELECT org FROM audit WHERE")
            .append(person.filter())
            .push("ORDER BY written_at DESC LIMIT 1");
        let org = self.0.read(select).await?.optional_scalar::<Option<String>>()?.flatten();
        let Owner { realm, subject } = person.clone();
        Ok(Profile { realm, subject, org, ..Profile::default() })
    }
}

/// Writes the audit rows of commands, at once and not in batches.
pub struct CommandAudit(Database);

impl CommandAudit {
    /// Records what the operator's `command` did to `person`.
    pub async fn record(&self, command: &str, person: &Profile, detail: &str) -> store::Result<()> {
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
        self.0.write(audit::insert(&[row], Timestamp::now())).await.map(drop)
    }
}
