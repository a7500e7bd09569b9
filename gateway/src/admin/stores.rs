//! The gateway's database, as commands use it.

use identity::Profile;
use store::{Database, Timestamp};

use crate::{
    audit::{self, AuditRow, Outcome},
    auth::AuthStores,
};

/// The stores that commands read and write.
pub struct Stores {
    pub auth: AuthStores,
    pub audit: CommandAudit,
    pub(super) database: Database,
}

impl Stores {
    pub(super) fn new(database: Database) -> Self {
        Self { auth: AuthStores::new(&database), audit: CommandAudit(database.clone()), database }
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
