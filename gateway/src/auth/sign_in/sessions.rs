//! Console sessions, each of which ties a browser's cookie to a sign-in.

use std::time::Duration;

use store::{Database, FromRow, Rows, Sql, Timestamp};

use super::Login;
use crate::util::Secret;

pub(crate) const SESSION_LIFETIME: Duration = Duration::from_hours(12);

/// The store of console sessions.
pub(crate) struct ConsoleSessions(pub(in crate::auth) Database);

#[derive(FromRow)]
struct SessionRow {
    login: String,
    login_key: String,
}

impl ConsoleSessions {
    /// Opens a session for `login`, and returns its cookie's value.
    pub(crate) async fn open(&self, login: &Login) -> anyhow::Result<Secret> {
        let cookie = Secret::generate();
        let row = [
            ("hash", (&cookie.hash()).into()),
            ("login", (&login.id).into()),
            ("login_key", (&login.seal_key(&cookie)?).into()),
            ("expires_at", (Timestamp::now() + SESSION_LIFETIME).into()),
        ];
        self.0.write(Sql::insert("sessions", row)).await?;
        Ok(cookie)
    }

    /// Returns the login of the session with this cookie, unless it is unknown or has expired.
    pub(crate) async fn login(&self, cookie: &Secret) -> anyhow::Result<Option<Login>> {
        let select =
            Sql::new("SELECT login, login_key FROM sessions WHERE hash = ? AND expires_at > ?")
                .bind(&cookie.hash())
                .bind(Timestamp::now());
        let row: Option<SessionRow> = self.0.read(select).await?.optional()?;
        row.map(|row| Login::from_sealed_key(row.login, &row.login_key, cookie)).transpose()
    }

    /// Ends a session. The clients that were connected during it stay connected.
    pub(crate) async fn close(&self, cookie: &Secret) -> store::Result<()> {
        let delete = Sql::new("DELETE FROM sessions WHERE hash = ?").bind(&cookie.hash());
        self.0.write(delete).await.map(drop)
    }
}
