//! The page on which a person links their Slack account.

use axum::{extract::RawQuery, http::StatusCode};
use maud::{Markup, html};
use serde::Deserialize;
use store::Owner;
use web::{
    Problem,
    widgets::{heading, text_field},
    with_code,
};

use crate::{
    approvals::{SLACK_PATH, SlackApp, SlackLinks},
    audit::Outcome,
    console::{Posted, SignedInUser},
    limits::PersonKey,
    util::Secret,
};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub(super) enum LinkForm {
    /// Has the app send a link to the member with this id or email address.
    Invite {
        member: Option<String>,
    },
    Link {
        member: String,
        proof: String,
    },
    Unlink,
}

/// The query of the link that the app has sent.
#[derive(Deserialize)]
struct Invitation {
    member: Option<String>,
    proof: Option<String>,
}

fn app(user: &SignedInUser) -> Result<SlackApp<'_>, Problem> {
    SlackApp::new(&user.gateway.approvals, &user.snapshot).ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "Slack is not set up",
            "The operator can add `[approvals.slack]`.",
        )
    })
}

/// Only this session can make it, and only that member is sent it.
fn proof(user: &SignedInUser, member: &str) -> Secret {
    user.proof_of(&format!("the Slack member {member}"))
}

fn check(user: &SignedInUser, member: &str, given: &str) -> Result<(), Problem> {
    let advice =
        "Open it in the browser in which you asked for it, or ask for a new one in this browser.";
    let refusal =
        || Problem::new(StatusCode::FORBIDDEN, "This link is for another sign-in", advice);
    proof(user, member)
        .is(given)
        .then_some(())
        .ok_or_else(|| refusal().with_link("Ask for a new link", SLACK_PATH))
}

pub(super) async fn show(RawQuery(query): RawQuery, user: SignedInUser) -> Result<Markup, Problem> {
    app(&user)?;
    let Invitation { member: Some(member), proof: Some(proof) } =
        web::read_form(query.unwrap_or_default().as_bytes())?
    else {
        return page(&user, &html! {}).await;
    };
    check(&user, &member, &proof)?;
    let content = html! {
        h1 { "Link this Slack account?" }
        p { "A press of Approve or Deny by the member " code { (member) } " will then count as yours." }
        form.actions method="post" action=(SLACK_PATH) {
            (user.frame.csrf_field())
            input type="hidden" name="member" value=(member);
            input type="hidden" name="proof" value=(proof);
            button.primary name="action" value="link" { "Link" }
        }
    };
    Ok(user.frame.dialog("Link Slack", &content))
}

pub(super) async fn change(
    Posted(user, form): Posted<LinkForm>,
) -> Result<(StatusCode, Markup), Problem> {
    let (app, owner) = (app(&user)?, Owner::of(&user.person));
    let outcome = match form {
        LinkForm::Invite { member: None } => {
            Err("Give your email address or member ID in Slack.".to_owned())
        }
        LinkForm::Invite { member: Some(member) } => invite(&user, &app, &member).await,
        LinkForm::Link { member, proof } => {
            check(&user, &member, &proof)?;
            app.link(&member, &owner, &user.login, &user.session())
                .await
                .map_err(Problem::internal)?;
            user.audit("console/link_slack").end(Outcome::Ok, Some(&member));
            Ok("Your Slack account is linked.")
        }
        LinkForm::Unlink => {
            links(&user).remove(&owner).await?;
            user.audit("console/unlink_slack").end(Outcome::Ok, None);
            Ok("Your Slack account is no longer linked.")
        }
    };
    let (status, notice) = match outcome {
        Ok(text) => (StatusCode::OK, html! { p.notice.good role="status" { (text) } }),
        Err(why) => {
            (StatusCode::BAD_REQUEST, html! { p.notice.bad role="alert" { (with_code(&why)) } })
        }
    };
    Ok((status, page(&user, &notice).await?))
}

async fn invite(
    user: &SignedInUser,
    app: &SlackApp<'_>,
    member: &str,
) -> Result<&'static str, String> {
    let admitted = user.snapshot.rate_limits.admit_caller(&PersonKey::named(&user.person));
    admitted.map_err(|exceeded| exceeded.message)?;
    let url_for = |id: &str| {
        let url = format!("{}{SLACK_PATH}", user.snapshot.public_url);
        web::with_query(&url, &[("member", id), ("proof", proof(user, id).expose())])
    };
    app.invite(member, &user.person, url_for).await?;
    Ok("The app has sent you a direct message. Open its link in this browser.")
}

fn links(user: &SignedInUser) -> SlackLinks {
    SlackLinks(user.gateway.backends.database.clone())
}

async fn page(user: &SignedInUser, notice: &Markup) -> Result<Markup, Problem> {
    let linked = links(user).of(&Owner::of(&user.person)).await?.pop();
    let content = html! {
        .stack.narrow {
            (heading("Decide in Slack", "Link your account to get direct messages, and to press Approve or Deny there. The link ends with this sign-in."))
            (notice)
            form.card method="post" action=(SLACK_PATH) {
                (user.frame.csrf_field())
                @if let Some(member) = linked {
                    p { "You are linked to the member " code { (member) } "." }
                    .actions { button.danger name="action" value="unlink" { "Unlink" } }
                } @else {
                    (text_field("Your email address or member ID in Slack", "member", user.person.email.as_deref(), "U012AB3CD"))
                    .actions { button.primary name="action" value="invite" { "Send me a link" } }
                }
            }
        }
    };
    Ok(user.page("Decide in Slack", &content))
}
