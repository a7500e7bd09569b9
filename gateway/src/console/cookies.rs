//! The console's cookies.

use std::time::Duration;

use axum::http::{
    HeaderMap, HeaderName,
    header::{COOKIE, SET_COOKIE},
};
use cookie::SameSite;

use crate::{auth::SESSION_LIFETIME, snapshot::Live};

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Cookie<'a> {
    Session,
    /// A sign-in that is under way at the provider, by its `state`, so that tabs do not collide.
    #[strum(to_string = "attempt_{0:.8}")]
    Attempt(&'a str),
    /// The page to go on to after signing in.
    Return,
}

impl Cookie<'_> {
    pub(super) fn read(self, live: &Live, headers: &HeaderMap) -> Option<String> {
        let lines = headers
            .get_all(COOKIE)
            .into_iter()
            .map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(cookie::Cookie::split_parse_encoded).flatten();
        let name = self.name(live);
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    pub(super) fn set(self, live: &Live, value: &str) -> (HeaderName, String) {
        let lifetime =
            if matches!(self, Self::Session) { SESSION_LIFETIME } else { Duration::from_mins(20) };
        self.header(live, value, lifetime)
    }

    pub(super) fn clear(self, live: &Live) -> (HeaderName, String) {
        self.header(live, "", Duration::ZERO)
    }

    /// `Lax`, because people arrive by links from their agents and from their provider.
    fn header(self, live: &Live, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let cookie = cookie::Cookie::build((self.name(live), value))
            .path("/")
            .http_only(true)
            .secure(is_https(live))
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        (SET_COOKIE, cookie.build().encoded().to_string())
    }

    /// The prefix keeps a sibling domain from planting one.
    fn name(self, live: &Live) -> String {
        format!("{}countersign_{self}", if is_https(live) { "__Host-" } else { "" })
    }
}

fn is_https(live: &Live) -> bool {
    live.public_url.starts_with("https:")
}
