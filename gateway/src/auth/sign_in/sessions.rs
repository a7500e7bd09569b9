//! What a browser's cookie stands for.

use std::time::Duration;

use store::{Row, Sql, millis, now};

use super::{Login, People};
use crate::util::Secret;

pub(crate) const SESSION_LIFETIME: Duration = Duration::from_hours(12);

impl People {
    /// Gives the cookie's value.
    pub(crate) async fn open_session(&self, login: &Login) -> anyhow::Result<Secret> {
        let cookie = Secret::generate();
        let row = [
            ("hash", (&cookie.hash()).into()),
            ("login", (&login.id).into()),
            ("login_key", (&login.key_for(&cookie)?).into()),
            ("expires_at", (now() + millis(SESSION_LIFETIME)).into()),
        ];
        self.0.write(Sql::insert("sessions", row)).await?;
        Ok(cookie)
    }

    pub(crate) async fn session(&self, cookie: &Secret) -> anyhow::Result<Option<Login>> {
        let select =
            Sql::new("SELECT login, login_key FROM sessions WHERE hash = ? AND expires_at > ?");
        let Some(row) = self.0.read(select.bind(&cookie.hash()).bind(now())).await?.pop() else {
            return Ok(None);
        };
        Login::held_by(cookie, row.try_get("login")?, &row.try_get::<String, _>("login_key")?)
            .map(Some)
    }

    /// Clients that were connected during the session stay connected.
    pub(crate) async fn close_session(&self, cookie: &Secret) -> store::Result<()> {
        self.0
            .write(Sql::new("DELETE FROM sessions WHERE hash = ?").bind(&cookie.hash()))
            .await
            .map(drop)
    }
}
