//! Handles a call of a write tool, with or without a confirmation.

use store::Owner;

use super::{
    Confirmations, Outcome,
    confirmation::{NewConfirmation, Progress},
    run::ConfirmedWrite,
};
use crate::{
    content::Kind,
    drupal::{UserClient, items},
    error::{Error, refuse},
    input::parse_uuid,
    plan::{self, Operation, Request},
};

/// The arguments that show the person's agreement. A call for a preview has none.
pub(crate) struct Consent {
    pub(crate) confirmation: Option<String>,
    /// The title of a published item that is to be deleted, as the person typed it.
    pub(crate) title: Option<String>,
}

/// Carries out a request if `consent` has a confirmation. Otherwise previews it, and issues one.
pub(crate) async fn preview_or_confirm(
    site: &UserClient<'_>,
    confirmations: &Confirmations,
    owner: &Owner,
    request: Request,
    consent: &Consent,
) -> Result<Outcome, Error> {
    let request = &normalize(site, request).await?;
    let account = &site.user.uuid;
    let call_digest = &wire::fingerprint(&(&owner.realm, &owner.subject, account, request));
    if let Some(id) = &consent.confirmation {
        let title = consent.title.as_deref();
        return Box::pin(confirm(site, confirmations, request, id, call_digest, title)).await;
    }
    let plan = plan::build(site, request).await?;
    let plan_digest = &wire::fingerprint(&plan);
    let entity = &request.uuid.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let new = NewConfirmation { owner, account, call_digest, plan_digest, entity };
    Ok(Outcome::preview(site.model(), request, plan, confirmations.issue(new).await?))
}

/// Corrects an error that would mislead the caller about whether anything was written.
pub(crate) async fn explain_failure(
    confirmations: &Confirmations,
    consent: &Consent,
    error: Error,
) -> Error {
    match (error, &consent.confirmation) {
        // Drupal's errors say that nothing was changed, which an earlier try may have made untrue.
        (error @ Error::Drupal(_), Some(id)) => match confirmations.was_sent(id).await {
            Ok(true) => Error::OutcomeUnknown(
                "This write was sent before and may have been carried out, but Drupal cannot be asked now (outcome unknown). \
                 Do not start anew. Repeat this same call later, with its `confirmation`."
                    .into(),
            ),
            Ok(false) => error,
            Err(cause) => cause.into(),
        },
        (Error::Database(error), None) => {
            tracing::error!(%error, "cannot store a preview");
            Error::Refused("The server's database failed, so there is no preview, and nothing was changed. Try again in a minute.".into())
        }
        (error, _) => error,
    }
}

/// Checks a request's uuid, and finds the kind of a submitted item, since one tool submits both.
async fn normalize(site: &UserClient<'_>, mut request: Request) -> Result<Request, Error> {
    request.uuid = request.uuid.as_deref().map(parse_uuid).transpose()?;
    if let (Operation::Submit, Some(uuid)) = (&request.operation, &request.uuid)
        && matches!(items::read(site, Kind::Event, uuid).await, Ok(Some(_)))
    {
        request.kind = Kind::Event;
    }
    Ok(request)
}

/// Runs the write of an unused confirmation, or reports what became of a used one.
async fn confirm(
    site: &UserClient<'_>,
    confirmations: &Confirmations,
    request: &Request,
    id: &str,
    call_digest: &str,
    title: Option<&str>,
) -> Result<Outcome, Error> {
    loop {
        let Some((confirmation, progress)) = confirmations.find(id, call_digest).await? else {
            return refuse(
                "That `confirmation` is not from a preview of this call, with these arguments, by you. Nothing was changed. \
                 Call without it for a new preview, then repeat the arguments exactly.",
            );
        };
        let write = ConfirmedWrite { site, confirmations, request, confirmation };
        return match progress {
            Progress::Unused => match write.run_once(title).await? {
                Some(outcome) => Ok(outcome),
                None => continue,
            },
            Progress::Completed(result) => Ok(Outcome::repeated(&result)?),
            Progress::OutcomeUnknown { is_recent } => {
                write.recover(is_recent).await.map_err(still_unknown)
            }
            Progress::Expired => refuse(
                "That `confirmation` has expired, so nothing was changed. Call without it for a new preview.",
            ),
        };
    }
}

/// Turns a refusal into an unknown outcome, since it says nothing of the write that was sent before.
fn still_unknown(error: Error) -> Error {
    match error {
        Error::Refused(why) => Error::OutcomeUnknown(format!(
            "This write was sent before and may have been carried out (outcome unknown). Look at the item before you \
             start anew. The check that was made now ended with: {why}"
        )),
        other => other,
    }
}
