//! Extractors for the signed-in person and the forms that they post.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, Method, request::Parts},
    response::{IntoResponse, Response},
};
use identity::{Profile, Visibility};
use maud::Markup;
use serde::de::DeserializeOwned;
use web::{Frame, Link, Problem};

use super::{cookies::Cookie, csrf, interrupted, paths::ROOT, sign_in, sign_out};
use crate::{
    audit::Entry,
    auth::{Freshness, Login, LoginError},
    limits::PersonKey,
    snapshot::Snapshot,
    state::GatewayState,
    util::Secret,
};

const OWN_PAGES: [(&str, &str); 7] = [
    ("Approvals", "approvals"),
    ("Audit", "audit"),
    ("Servers", "servers"),
    ("Rules", "rules"),
    ("Connections", "connections"),
    ("Clients", "clients"),
    ("Credentials", "credentials"),
];

/// The person whom the session cookie identifies. The `Authorization` header is ignored.
pub(crate) struct SignedInUser {
    pub(crate) gateway: Arc<GatewayState>,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) person: Profile,
    pub(crate) login: Login,
    pub(crate) frame: Frame,
    cookie: Secret,
}

/// A form that a [`SignedInUser`] has posted from one of our pages.
pub(crate) struct Posted<T>(pub(crate) SignedInUser, pub(crate) T);

impl FromRequestParts<Arc<GatewayState>> for SignedInUser {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<GatewayState>,
    ) -> Result<Self, Response> {
        match Self::find(parts, gateway).await? {
            Some(user) => Ok(user),
            None if parts.method == Method::GET => {
                Err(sign_in::require(&gateway.snapshot(), parts))
            }
            None => Err(sign_out::signed_out().into_response()),
        }
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<GatewayState>> for Posted<T> {
    type Rejection = Response;

    async fn from_request(request: Request, gateway: &Arc<GatewayState>) -> Result<Self, Response> {
        let (parts, body) = request.into_parts();
        let Some(user) = SignedInUser::find(&parts, gateway).await? else {
            return Err(interrupted::keep(&gateway.snapshot(), &parts, body).await);
        };
        let form =
            user.read_post(&parts.headers, body).await.and_then(|body| web::read_form(&body));
        Ok(Self(user, form.map_err(IntoResponse::into_response)?))
    }
}

impl SignedInUser {
    /// The 404 page for `path`, which may be another account's. It names this one, and offers to change it.
    pub(super) fn not_found(&self, why: &str, path: &str) -> Problem {
        let Self { person, .. } = self;
        let org = person.org.as_ref().map(|org| format!("the organization `{org}`"));
        let advice = format!(
            "{why} You are signed in as {} (`{}`), with {}.",
            person.display_name(),
            person.subject,
            org.as_deref().unwrap_or("no organization")
        );
        Problem::new(axum::http::StatusCode::NOT_FOUND, "Not found", advice)
            .with_link("Use another account", sign_in::other_account_path(path))
    }

    /// Returns `None` if the request has no session. The error is the page for one that cannot be checked.
    async fn find(parts: &Parts, gateway: &Arc<GatewayState>) -> Result<Option<Self>, Response> {
        let Some(cookie) = Cookie::Session.read(&gateway.snapshot(), &parts.headers) else {
            return Ok(None);
        };
        let cookie = Secret::from(&*cookie);
        let user = Self::from_cookie(gateway, cookie.clone(), parts.uri.path()).await;
        user.map_err(|cause| sign_out::unverifiable_session(&cookie, &cause))
    }

    /// Returns `None` if the cookie has no session, or its sign-in has ended.
    async fn from_cookie(
        gateway: &Arc<GatewayState>,
        cookie: Secret,
        path: &str,
    ) -> anyhow::Result<Option<Self>> {
        let snapshot = gateway.snapshot();
        let Some(login) = gateway.auth.console_sessions.login(&cookie).await? else {
            return Ok(None);
        };
        let person = match gateway.resolve_login(&snapshot, &login, Freshness::Recent).await {
            Ok(person) => person,
            Err(LoginError::Ended(_)) => return Ok(None),
            Err(LoginError::Unavailable(cause)) => return Err(cause),
        };
        let frame = Frame {
            prefix: ROOT.to_owned(),
            links: links(&snapshot, &person, path),
            person: Some(person.display_name().to_owned()),
            sign_out: Some(sign_out::PATH.to_owned()),
            csrf: Some(csrf::token(&cookie).expose().to_owned()),
        };
        Ok(Some(Self { gateway: Arc::clone(gateway), snapshot, person, login, frame, cookie }))
    }

    pub(super) fn page(&self, title: &str, content: &Markup) -> Markup {
        self.frame.page(title, content)
    }

    pub(super) fn require_admin(&self) -> Result<(), Problem> {
        match self.person.visibility() {
            Visibility::Own => {
                Err(Problem::forbidden("This page is for people with the role `admin`."))
            }
            Visibility::Organization | Visibility::Everyone => Ok(()),
        }
    }

    /// Returns a proof, for this session alone, that the gateway has vouched for `statement`.
    pub(crate) fn proof_of(&self, statement: &str) -> Secret {
        self.cookie.derive(&format!("proof of {statement}"))
    }

    /// The hash under which this session is stored.
    pub(super) fn session(&self) -> String {
        self.cookie.hash()
    }

    pub(super) fn audit(&self, method: &str) -> Entry {
        Entry::action(&self.gateway.audit, &self.person, method)
    }

    /// Reads the body of a request that changes something. Fails unless it came from one of our
    /// pages.
    pub(super) async fn read_post(
        &self,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Bytes, Problem> {
        let body =
            self.gateway.read_body(&self.snapshot, PersonKey::named(&self.person), body).await;
        let (body, _) = body
            .map_err(|error| Problem::new(error.status, "That did not arrive", error.message()))?;
        csrf::check(&self.snapshot, &self.cookie, headers, &body)?;
        Ok(body)
    }
}

/// Builds the navigation: Approvals, then the servers' pages, then the console's other pages.
fn links(snapshot: &Snapshot, person: &Profile, path: &str) -> Vec<Link> {
    let section =
        path.split('/').nth(2).filter(|section| !section.is_empty()).unwrap_or("approvals");
    let link = |label: &str, name: &str, end| Link {
        label: label.to_owned(),
        href: format!("{ROOT}/{name}{end}"),
        current: name == section,
    };
    let servers = snapshot
        .upstreams()
        .filter(|upstream| person.may_use(&upstream.namespace, true))
        .filter_map(|upstream| Some(link(&upstream.pages_title()?, &upstream.namespace, "/")));
    let has_connections = snapshot.upstreams().any(|upstream| upstream.oauth_server().is_some());
    let own = OWN_PAGES.into_iter().filter(|&(_, name)| match name {
        "connections" => has_connections,
        "rules" => person.visibility() != Visibility::Own,
        _ => true,
    });
    let mut own = own.map(|(label, name)| link(label, name, ""));
    own.next().into_iter().chain(servers).chain(own).collect()
}
