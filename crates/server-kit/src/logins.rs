//! Signing in to the pages of a server that runs alone, by a one-time link from its operator.
//!
//! This is for pages that no token may open, because an agent holds the person's token too.

use std::time::Duration;

use axum::{
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
};
use cookie::{Cookie, SameSite};
use identity::{Caller, Profile};
use store::{Database, Migration, Row, Sql, millis, now};
use uuid::Uuid;

/// Goes into the migrations of a server that uses [`crate::Server::with_own_sign_in`].
pub const LOGINS: Migration = Migration::portable(
    "logins",
    "CREATE TABLE logins (
        digest TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        realm TEXT NOT NULL,
        subject TEXT NOT NULL,
        deadline BIGINT NOT NULL
    )",
);

pub(crate) const PATH: &str = "/sign-in";
const LINK_LIFETIME: Duration = Duration::from_mins(15);
const SESSION_LIFETIME: Duration = Duration::from_hours(12);

#[derive(Clone)]
pub(crate) struct Logins {
    pub(crate) database: Database,
    pub(crate) namespace: &'static str,
}

impl Logins {
    pub(crate) async fn link(
        &self,
        origin: &str,
        realm: &str,
        subject: &str,
    ) -> store::Result<String> {
        self.database.write(Sql::new("DELETE FROM logins WHERE deadline < ?").bind(now())).await?;
        let code = secret();
        let row = [
            ("digest", (&wire::fingerprint(&code)).into()),
            ("kind", "link".into()),
            ("realm", realm.into()),
            ("subject", subject.into()),
            ("deadline", (now() + millis(LINK_LIFETIME)).into()),
        ];
        self.database.write(Sql::insert("logins", row)).await?;
        Ok(format!("{origin}{PATH}?code={code}"))
    }

    /// Whether a link with this code can still be used.
    pub(crate) async fn has_link(&self, code: &str) -> store::Result<bool> {
        let select =
            Sql::new("SELECT 1 FROM logins WHERE kind = 'link' AND digest = ? AND deadline > ?");
        Ok(!self
            .database
            .read(select.bind(&wire::fingerprint(&code)).bind(now()))
            .await?
            .is_empty())
    }

    /// Turns a link into a session. `None` if it is used or too old.
    pub(crate) async fn redeem(&self, origin: &str, code: &str) -> store::Result<Option<Response>> {
        let session = secret();
        let turn = Sql::new("UPDATE logins SET kind = 'session', digest = ?, deadline = ?")
            .push("WHERE kind = 'link' AND digest = ? AND deadline > ? RETURNING kind")
            .bind(&wire::fingerprint(&session))
            .bind(now() + millis(SESSION_LIFETIME))
            .bind(&wire::fingerprint(&code))
            .bind(now());
        let cookie = Cookie::build((self.cookie_name(), session))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax);
        let cookie = cookie.secure(origin.starts_with("https:")).to_string();
        Ok(self
            .database
            .write(turn)
            .await?
            .pop()
            .map(|_| ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()))
    }

    pub(crate) async fn person(&self, headers: &HeaderMap) -> store::Result<Option<Caller>> {
        let sent =
            headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
        let Some(cookie) = sent
            .flat_map(Cookie::split_parse)
            .flatten()
            .find(|cookie| cookie.name() == self.cookie_name())
        else {
            return Ok(None);
        };
        let select = Sql::new(
            "SELECT realm, subject FROM logins WHERE kind = 'session' AND digest = ? AND deadline > ?",
        );
        let Some(row) = self
            .database
            .read(select.bind(&wire::fingerprint(&cookie.value())).bind(now()))
            .await?
            .pop()
        else {
            return Ok(None);
        };
        let (realm, subject, scopes) =
            (row.try_get("realm")?, row.try_get("subject")?, [self.namespace.to_owned()].into());
        Ok(Some(Caller::assumed(Profile { realm, subject, scopes, ..Profile::default() })))
    }

    fn cookie_name(&self) -> String {
        format!("countersign_{}", self.namespace)
    }
}

fn secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
