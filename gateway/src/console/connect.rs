//! Connecting one account: its page, the way to the authorization server, and the way back.

use axum::{
    Extension,
    extract::{Path, RawQuery},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use identity::Profile;
use maud::{Markup, html};
use serde::Deserialize;
use store::Owner;
use web::{ExternalRedirect, Problem};

use super::{Posted, SignedInUser, widgets::scope_tags};
use crate::{
    audit::Outcome,
    call::{CONNECTIONS_PATH, connect_path},
    connections::{AuthorizationResponse, FlowError, Holder, NewAttempt, OAuthServer},
    limits::PersonKey,
    upstream::Upstream,
};

/// The page that offers servers after a client's consent. Only it may be returned to.
pub(crate) const OFFER_PATH: &str = "/oauth/connections";

/// The query that says whose account a page or a form is about.
#[derive(Deserialize)]
pub(super) struct Whose {
    /// A service credential's id. Without one, it is the signed-in person's own.
    credential: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ConnectForm {
    return_to: Option<String>,
}

/// Someone for whom the signed-in person may connect accounts: themselves, or a service that they own.
pub(super) struct Party {
    pub(super) holder: Holder,
    /// The service's name.
    pub(super) service: Option<String>,
    profile: Profile,
}

impl Party {
    /// Lists the person, and then their services.
    pub(super) async fn all(user: &SignedInUser) -> store::Result<Vec<Self>> {
        let credentials = &user.gateway.auth.service_credentials;
        let services =
            credentials.owned_by(&Owner::of(&user.person)).await?.into_iter().map(|credential| {
                Self {
                    holder: Holder::service(&credential),
                    profile: Profile {
                        scopes: identity::split_scopes(&credential.scopes).collect(),
                        ..Profile::default()
                    },
                    service: Some(credential.name),
                }
            });
        let person =
            Self { holder: Holder::of(&user.person), service: None, profile: user.person.clone() };
        Ok([person].into_iter().chain(services).collect())
    }

    pub(super) async fn chosen(
        user: &SignedInUser,
        query: Option<String>,
    ) -> Result<Self, Problem> {
        let Whose { credential } = web::read_form(query.unwrap_or_default().as_bytes())?;
        let mut all = Self::all(user).await?.into_iter();
        all.find(|party| party.holder.credential() == credential.as_deref()).ok_or_else(|| {
            Problem::forbidden("Only the owner of a service credential can connect its accounts. Check who you are signed in as.")
        })
    }

    pub(super) fn may_use(&self, upstream: &Upstream) -> bool {
        upstream.oauth_server().is_some() && self.profile.may_use(&upstream.namespace, true)
    }

    /// Names a server and this party, for the audit.
    pub(super) fn describe(&self, namespace: &str) -> String {
        match &self.service {
            Some(name) => format!("{namespace}, for the service {name}"),
            None => namespace.to_owned(),
        }
    }

    fn server<'a>(
        &self,
        user: &'a SignedInUser,
        namespace: &str,
    ) -> Result<&'a OAuthServer, Problem> {
        let upstream = user.snapshot.upstream(namespace).filter(|upstream| self.may_use(upstream));
        upstream.and_then(|upstream| upstream.oauth_server()).ok_or_else(Problem::not_found)
    }
}

pub(super) async fn show(
    user: SignedInUser,
    Path(namespace): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let party = Party::chosen(&user, query).await?;
    let server = party.server(&user, &namespace)?;
    let connection = server.connection_of(&party.holder).await.map_err(Problem::internal)?;
    let missing =
        connection.as_ref().map(|connection| connection.missing_scopes()).unwrap_or_default();
    let content = html! {
        h1 { "Connect your account at " (namespace) }
        @if !missing.is_empty() {
            p.notice.waiting { "A call needed more than this account has granted. Connect again to grant it." }
        } @else if connection.is_some() {
            p.notice.good { "An account is connected. Connecting again replaces it." }
        }
        p.muted {
            @match &party.service {
                Some(name) => { "Whoever has the token of " strong { (name) } " will act there as you." }
                None => "Your agents will act there as you, under the rules here.",
            }
            " You sign in at the server itself, and can disconnect at any time."
        }
        dl.facts {
            dt { "You are" }
            dd { bdi { (user.person.display_name()) } }
            @if let Some(name) = &party.service { dt { "For the service" } dd { (name) } }
            dt { "Server" }
            dd { strong { (server.host()) } }
            @if !missing.is_empty() { dt { "It also needs" } dd { (scope_tags(missing)) } }
        }
        .actions {
            (connect_button(&user, &namespace, &party.holder, None))
            a.button href=(CONNECTIONS_PATH) { "Not now" }
        }
    };
    let page = user.frame.dialog(&format!("Connect {namespace}"), &content);
    Ok((Extension(ExternalRedirect), page).into_response())
}

/// Renders the form that starts a connection. Its page needs [`ExternalRedirect`].
pub(crate) fn connect_button(
    user: &SignedInUser,
    namespace: &str,
    holder: &Holder,
    return_to: Option<&str>,
) -> Markup {
    html! {
        form method="post" action=(connect_path(namespace, holder)) {
            (user.frame.csrf_field())
            @if let Some(path) = return_to { input type="hidden" name="return_to" value=(path); }
            button.primary { "Connect" }
        }
    }
}

pub(super) async fn begin(
    Path(namespace): Path<String>,
    RawQuery(query): RawQuery,
    Posted(user, form): Posted<ConnectForm>,
) -> Result<Redirect, Problem> {
    let party = Party::chosen(&user, query).await?;
    let server = party.server(&user, &namespace)?;
    let admitted = user.snapshot.rate_limits.admit_caller(&PersonKey::named(&user.person));
    admitted.map_err(|exceeded| {
        Problem::new(StatusCode::TOO_MANY_REQUESTS, "Too many tries", exceeded.message)
    })?;

    let is_offer = |path: &String| {
        path.strip_prefix(OFFER_PATH).is_some_and(|rest| rest.starts_with('?'))
            && path.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let return_to = form.return_to.filter(is_offer);
    let return_to =
        return_to.unwrap_or_else(|| format!("{CONNECTIONS_PATH}?connected={namespace}"));
    let attempt = NewAttempt {
        person: &Owner::of(&user.person),
        holder: party.holder,
        public_url: &user.snapshot.public_url,
        return_to: return_to.clone(),
    };
    match Box::pin(server.begin(attempt)).await {
        Ok(url) => Ok(Redirect::to(url.as_str())),
        Err(cause) => Err(failure(&namespace, &cause).with_link("Go back", return_to)),
    }
}

pub(super) async fn callback(
    user: SignedInUser,
    RawQuery(query): RawQuery,
) -> Result<Redirect, Problem> {
    let response: AuthorizationResponse = web::read_form(query.unwrap_or_default().as_bytes())?;
    let attempt =
        user.gateway.connections().take_attempt(&Owner::of(&user.person), &response).await;
    let attempt = attempt.map_err(Problem::internal)?.ok_or_else(|| {
        let advice = "This was started by someone else, is already finished, or took too long. Start again from your own Connections.";
        not_connected(StatusCode::FORBIDDEN, advice).with_link("Go to Connections", CONNECTIONS_PATH)
    })?;

    // Their scopes and their services may have changed while they were away.
    let party = Party::all(&user).await?.into_iter().find(|party| party.holder == attempt.holder);
    let party = party.ok_or_else(Problem::not_found)?;
    let (namespace, return_to) = (attempt.namespace.clone(), attempt.return_to.clone());
    let server = party.server(&user, &namespace)?;
    let (mut entry, what) = (user.audit("console/connect"), party.describe(&namespace));
    match Box::pin(server.finish(attempt, response)).await {
        Ok(scopes) => {
            entry.end(Outcome::Ok, Some(format!("{what}: {scopes}").trim_end_matches([':', ' '])));
        }
        Err(FlowError::Declined) => {
            entry.end(Outcome::Denied, Some(&what));
            let advice = format!(
                "You did not give access to `{namespace}`. Everything else works as before."
            );
            return Err(
                not_connected(StatusCode::FORBIDDEN, advice).with_link("Go back", return_to)
            );
        }
        Err(FlowError::Failed(cause)) => {
            entry.end(Outcome::Error, Some(&format!("{what}: {cause:#}")));
            return Err(failure(&namespace, &cause).with_link("Go back", return_to));
        }
    }
    if let Some(upstream) = user.snapshot.upstream(&namespace) {
        Box::pin(upstream.note_connection_change(party.holder)).await;
    }
    Ok(Redirect::to(&return_to))
}

fn not_connected(status: StatusCode, advice: impl Into<String>) -> Problem {
    Problem::new(status, "Nothing was connected", advice)
}

fn failure(namespace: &str, cause: &anyhow::Error) -> Problem {
    if cause.is::<store::Error>() {
        return Problem::internal(cause);
    }
    tracing::warn!(namespace, "cannot connect an account: {cause:#}");
    let advice = format!(
        "`{namespace}` could not be connected. Try again, or tell the operator: {cause:#}."
    );
    not_connected(StatusCode::BAD_GATEWAY, advice)
}
