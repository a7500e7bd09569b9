//! Signing in, at the provider or by a link.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{RawQuery, State},
    http::{HeaderMap, StatusCode, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use identity::Profile;
use maud::{Markup, html};
use serde::Deserialize;
use web::{ExternalRedirect, Frame, Problem};

use super::{cookies::Cookie, csrf, paths::ROOT};
use crate::{
    audit::{Entry, Outcome},
    auth::{
        Account, LoginError, ProviderError, SignedIn, explain_refusal, oauth_client::ErrorReply,
    },
    snapshot::{ProcessSettings, Snapshot},
    state::GatewayState,
    util::Secret,
};

pub(super) const PATH: &str = "/console/sign-in";
pub(crate) const CALLBACK_PATH: &str = "/console/sign-in/callback";
pub(super) const LINK_PATH: &str = "/console/sign-in/link";
const METHOD: &str = "console/sign_in";

/// The query of the provider's callback or of a login link.
#[derive(Deserialize)]
struct SignInQuery {
    code: Option<String>,
    state: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

#[derive(Deserialize)]
struct PageQuery {
    /// The page to go on to with another account than the present one.
    other_account_for: Option<String>,
}

/// The address at which a person signs in as someone else, and then goes on to `path`.
pub(crate) fn other_account_path(path: &str) -> String {
    web::with_query(PATH, &[("other_account_for", path)])
}

/// Whether a request is for a whole page, and not a page's request in the background.
pub(super) fn is_navigation(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-dest").is_none_or(|kind| kind == "document")
}

/// Redirects to the sign-in page, and remembers the page that was asked for.
pub(super) fn require(snapshot: &Snapshot, parts: &Parts) -> Response {
    // A page's background requests must not replace the page that the person wanted.
    let return_to = parts
        .uri
        .path_and_query()
        .filter(|_| is_navigation(&parts.headers))
        .map(|path| Cookie::Return.set(snapshot, path.as_str()));
    (AppendHeaders(return_to), Redirect::to(PATH)).into_response()
}

pub(super) async fn page(
    State(gateway): State<Arc<GatewayState>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let snapshot = gateway.snapshot();
    let PageQuery { other_account_for } = web::read_form(query.unwrap_or_default().as_bytes())?;
    let Some(provider) = &snapshot.provider else {
        let return_to = other_account_for.map(|path| Cookie::Return.set(&snapshot, &path));
        return Ok((AppendHeaders(return_to), link_instructions(&gateway.process)).into_response());
    };
    let account = if other_account_for.is_some() { Account::Other } else { Account::Any };
    let attempt = Secret::generate();
    let url = provider
        .authorization_url(&callback_url(&snapshot), &attempt, account)
        .await
        .map_err(|cause| provider_fault(&cause))?;
    let return_to = other_account_for.or_else(|| Cookie::Return.read(&snapshot, &headers));
    let cookie = format!("{} {}", attempt.expose(), return_to.unwrap_or_default());
    Ok((
        [Cookie::Attempt(attempt.derive("state").expose()).set(&snapshot, &cookie)],
        Redirect::to(url.as_str()),
    )
        .into_response())
}

fn link_instructions(process: &ProcessSettings) -> Markup {
    let content = html! {
        h1 { "Sign in with a link" }
        p { "No identity provider is set up, so the operator makes a one-time link for you, where Countersign runs" (process.commands.caveat) ":" }
        pre { code #command { (process.commands.with_data("login-link --sub your-name")) } }
        p.muted { "To decide your own agent's approvals, use the same " code { "--sub" } " and " code { "--org" } " as its token." }
        p { "Open that link in this browser, and you will go on from where you were." }
        .actions { button data-copy="command" hidden { "Copy the command" } }
    };
    Frame::bare(ROOT).dialog("Sign in", &content)
}

pub(super) async fn callback(
    State(gateway): State<Arc<GatewayState>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (snapshot, sent) =
        (gateway.snapshot(), web::read_form::<SignInQuery>(query.unwrap_or_default().as_bytes())?);
    let provider = snapshot.provider.as_ref().ok_or_else(Problem::not_found)?;
    let state = sent.state.unwrap_or_default();
    let cookie = Cookie::Attempt(&state).read(&snapshot, &headers).unwrap_or_default();
    let attempt = cookie
        .split_once(' ')
        .map(|(secret, return_to)| (Secret::from(secret), return_to))
        .filter(|(attempt, _)| {
            attempt.derive("state").is(&state)
                && sent.iss.is_none_or(|iss| iss == provider.config.issuer)
        });
    let (attempt, return_to) = attempt.ok_or_else(|| {
        refused("This sign-in was not started in this browser, or took too long.")
            .with_link("Sign in again", format!("{}{PATH}", snapshot.public_url))
    })?;
    let code = sent.code.ok_or_else(|| {
        let (code, description) =
            (sent.error.unwrap_or_default(), sent.error_description.unwrap_or_default());
        not_confirmed(&explain_refusal(&ErrorReply::from_redirect(code, description)))
    })?;
    let signed_in =
        provider.redeem(&code, &callback_url(&snapshot), &attempt).await.map_err(|error| {
            match error {
                ProviderError::Refused(why) => not_confirmed(&why),
                ProviderError::Busy(cause) | ProviderError::Unavailable(cause) => {
                    provider_fault(&cause)
                }
            }
        })?;
    match provider.config.admit(&signed_in.claims) {
        Ok(person) => {
            let response = open_session(&gateway, return_to, &person, Some(&signed_in)).await?;
            Ok((AppendHeaders([Cookie::Attempt(&state).clear(&snapshot)]), response)
                .into_response())
        }
        Err(why) => {
            if let Ok(person) =
                provider.config.rules.profile(&provider.config.issuer, &signed_in.claims)
            {
                Entry::action(&gateway.audit, &person, METHOD).end(Outcome::Denied, Some(&why));
            }
            tracing::warn!(told = why, "someone was not let in");
            Err(refused(why).with_link(
                "Use another account",
                other_account_path(Some(return_to).filter(|path| !path.is_empty()).unwrap_or(ROOT)),
            ))
        }
    }
}

fn not_confirmed(why: &str) -> Problem {
    tracing::warn!(why, "the provider refused a sign-in");
    refused(format!("The provider did not confirm who you are: {why}."))
}

/// Shows a login link's page without using the link up. Only its form's post does that.
pub(super) async fn show_link(
    State(gateway): State<Arc<GatewayState>>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let code = link_code(query)?;
    if !gateway.auth.login_links.is_valid(&code).await? {
        return Err(spent_link());
    }
    let page = web::widgets::login_link_page(&Frame::bare(ROOT), LINK_PATH, code.expose());
    // An authorization request that it resumes can redirect to its client.
    Ok((Extension(ExternalRedirect), page).into_response())
}

pub(super) async fn use_link(
    State(gateway): State<Arc<GatewayState>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (snapshot, code) = (gateway.snapshot(), link_code(query)?);
    csrf::check_origin(&snapshot, &headers)?;
    let person = gateway.auth.login_links.redeem(&code).await.map_err(Problem::internal)?;
    let return_to = Cookie::Return.read(&snapshot, &headers).unwrap_or_default();
    open_session(&gateway, &return_to, &person.ok_or_else(spent_link)?, None).await
}

fn link_code(query: Option<String>) -> Result<Secret, Problem> {
    let sent: SignInQuery = web::read_form(query.unwrap_or_default().as_bytes())?;
    Ok(sent.code.unwrap_or_default().as_str().into())
}

fn spent_link() -> Problem {
    refused("This link has been used, or has expired. The operator can make another with `countersign login-link`.")
        .with_link("Go to the console", ROOT)
}

/// Opens a session, and goes on to `return_to` if that is a page of ours.
async fn open_session(
    gateway: &GatewayState,
    return_to: &str,
    person: &Profile,
    at_provider: Option<&SignedIn>,
) -> Result<Response, Problem> {
    let (snapshot, mut entry) = (gateway.snapshot(), Entry::action(&gateway.audit, person, METHOD));
    let login =
        gateway.auth.logins.create(person, at_provider).await.map_err(|error| match error {
            LoginError::Ended(why) => {
                entry.end(Outcome::Denied, Some(&why));
                refused(why)
            }
            LoginError::Unavailable(cause) => Problem::internal(cause),
        })?;
    let session = gateway.auth.console_sessions.open(&login).await.map_err(Problem::internal)?;
    entry.end(Outcome::Ok, at_provider.is_none().then_some("by a login link"));

    let is_ours = |path: &&str| {
        (path.starts_with("/console/") || path.starts_with("/oauth/authorize?"))
            && path.bytes().all(|byte| byte.is_ascii_graphic())
    };

    let cookies =
        [Cookie::Session.set(&snapshot, session.expose()), Cookie::Return.clear(&snapshot)];
    Ok((AppendHeaders(cookies), Redirect::to(Some(return_to).filter(is_ours).unwrap_or(ROOT)))
        .into_response())
}

fn callback_url(snapshot: &Snapshot) -> String {
    format!("{}{CALLBACK_PATH}", snapshot.public_url)
}

fn refused(why: impl Into<String>) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "You are not signed in", why).with_link("Try again", PATH)
}

fn provider_fault(cause: &anyhow::Error) -> Problem {
    tracing::error!("cannot use the provider of `[sign_in]`: {cause:#}");
    let advice =
        "Try again in a moment. The operator can find the cause with `countersign doctor`.";
    Problem::new(StatusCode::BAD_GATEWAY, "The identity provider cannot be used", advice)
        .with_link("Try again", PATH)
}
