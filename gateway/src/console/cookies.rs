//! The console's cookies.

use std::time::Duration;

use axum::http::{
    HeaderMap, HeaderName,
    header::{COOKIE, SET_COOKIE},
};
use cookie::SameSite;

use crate::{auth::SESSION_LIFETIME, snapshot::Snapshot};

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Cookie<'a> {
    Session,
    /// A sign-in that is under way at the provider. It is named by its `state`, so tabs do not
    /// collide.
    #[strum(to_string = "attempt_{0:.8}")]
    Attempt(&'a str),
    /// The page to go on to after signing in.
    Return,
    /// The reason for a decision that was posted without a session.
    Reason,
}

impl Cookie<'_> {
    pub(super) fn read(self, snapshot: &Snapshot, headers: &HeaderMap) -> Option<String> {
        let lines = headers
            .get_all(COOKIE)
            .into_iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(cookie::Cookie::split_parse_encoded).flatten();
        let name = self.name(snapshot);
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    pub(super) fn set(self, snapshot: &Snapshot, value: &str) -> (HeaderName, String) {
        let lifetime =
            if matches!(self, Self::Session) { SESSION_LIFETIME } else { Duration::from_mins(20) };
        self.header(snapshot, value, lifetime)
    }

    pub(super) fn clear(self, snapshot: &Snapshot) -> (HeaderName, String) {
        self.header(snapshot, "", Duration::ZERO)
    }

    /// Builds a `Set-Cookie` header. It is `Lax`, because people arrive by links from their
    /// agents and from their provider.
    fn header(self, snapshot: &Snapshot, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let cookie = cookie::Cookie::build((self.name(snapshot), value))
            .path("/")
            .http_only(true)
            .secure(is_https(snapshot))
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or(cookie::time::Duration::MAX));
        (SET_COOKIE, cookie.build().encoded().to_string())
    }

    /// Returns the cookie's name. The `__Host-` prefix keeps a sibling domain from setting it.
    fn name(self, snapshot: &Snapshot) -> String {
        format!("{}countersign_{self}", if is_https(snapshot) { "__Host-" } else { "" })
    }
}

fn is_https(snapshot: &Snapshot) -> bool {
    snapshot.public_url.starts_with("https:")
}
