//! Protection against cross-site request forgery.

use axum::http::{HeaderMap, header};
use web::Problem;

use crate::{snapshot::Snapshot, util::Secret};

/// Derives the CSRF token of the session with this `cookie`.
pub(super) fn token(cookie: &Secret) -> Secret {
    cookie.derive("csrf")
}

/// Requires the session's token, in a header or the form, and our own origin.
pub(super) fn check(
    snapshot: &Snapshot,
    cookie: &Secret,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<(), Problem> {
    let in_header =
        headers.get(web::CSRF_HEADER).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let in_form = || {
        url::form_urlencoded::parse(body)
            .find(|(name, _)| name == web::CSRF_FIELD)
            .map(|(_, sent)| sent)
    };
    if !in_header.or_else(in_form).is_some_and(|sent| token(cookie).is(&sent)) {
        return Err(forbidden());
    }
    check_origin(snapshot, headers)
}

/// Refuses a post from another origin. One without `Origin` passes, since every browser sends it.
pub(super) fn check_origin(snapshot: &Snapshot, headers: &HeaderMap) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let is_own = text(header::ORIGIN).is_none_or(|origin| {
        origin == snapshot.public_url
            || origin.split_once("://").map(|(_, host)| host) == text(header::HOST).as_deref()
    });
    if is_own { Ok(()) } else { Err(forbidden()) }
}

fn forbidden() -> Problem {
    Problem::forbidden(
        "This form is out of date, or came from another site, so nothing was changed. Reload the page and try again.",
    )
}
