//! All the stores of this module, over one database.

use store::{Database, Sql, Timestamp};

use super::{
    Blocks, KnownSubjects, PrintedTokens, ServiceCredentials,
    keys::Keys,
    oauth::{Clients, GrantTokens, Grants},
    sign_in::{ConsoleSessions, LoginLinks, Logins},
};

/// The tables whose rows are deleted once their `expires_at` has passed.
const EXPIRING_TABLES: [&str; 9] = [
    "standing_grants",
    "connection_attempts",
    "login_links",
    "sessions",
    "grants",
    "clients",
    "credentials",
    "printed_tokens",
    "revocations",
];

pub struct AuthStores {
    pub blocks: Blocks,
    pub login_links: LoginLinks,
    pub printed_tokens: PrintedTokens,
    pub service_credentials: ServiceCredentials,
    pub subjects: KnownSubjects,
    pub(crate) clients: Clients,
    pub(crate) console_sessions: ConsoleSessions,
    pub(crate) grant_tokens: GrantTokens,
    pub(crate) grants: Grants,
    pub(crate) keys: Keys,
    pub(crate) logins: Logins,
    database: Database,
}

impl AuthStores {
    pub(crate) fn new(database: &Database) -> Self {
        Self {
            blocks: Blocks(database.clone()),
            login_links: LoginLinks(database.clone()),
            printed_tokens: PrintedTokens(database.clone()),
            service_credentials: ServiceCredentials(database.clone()),
            subjects: KnownSubjects(database.clone()),
            clients: Clients(database.clone()),
            console_sessions: ConsoleSessions(database.clone()),
            grant_tokens: GrantTokens(database.clone()),
            grants: Grants(database.clone()),
            keys: Keys(database.clone()),
            logins: Logins(database.clone()),
            database: database.clone(),
        }
    }

    /// Deletes the rows that have expired, and then the logins that nothing uses.
    pub(crate) async fn purge(&self) -> store::Result<()> {
        for table in EXPIRING_TABLES {
            let delete = Sql::new("DELETE FROM").push(table).push("WHERE expires_at < ?");
            self.database.write(delete.bind(Timestamp::now())).await?;
        }
        self.logins.purge_unused().await
    }
}
