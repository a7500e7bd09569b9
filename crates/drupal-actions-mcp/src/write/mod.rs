//! The two steps of every write: the preview, and the one confirmed run.

pub(crate) mod confirmation;

use std::time::Duration;

use approval::State;
use identity::Caller;

use crate::{
    content::item::{Item, Kind},
    drupal::{Acting, DrupalError, Write},
    editor::{Editor, Error, read_uuid, refuse},
    plan::{Intent, Plan, Request},
    schedule::Schedule,
    view::Outcome,
    write::confirmation::{Confirmation, call_digest},
};

/// Below a tool's deadline, after which the caller would hear that a write may have happened.
const PLAN_TIMEOUT: Duration = Duration::from_secs(30);

/// What a second call brings.
pub(crate) struct Consent {
    pub(crate) confirmation: Option<String>,
    /// As the person typed it.
    pub(crate) title: Option<String>,
}

impl Editor {
    pub(crate) async fn write(
        &self,
        caller: &Caller,
        action: &'static str,
        mut request: Request,
        consent: Consent,
    ) -> Result<Outcome, Error> {
        let (entity, confirmation) = (request.uuid.clone(), consent.confirmation.clone());
        let outcome = self.act(caller, action, entity.as_deref(), |site| async move {
            request.uuid = request.uuid.as_deref().map(read_uuid).transpose()?;
            // Submitting is one tool for both kinds.
            if let (Intent::Submit, Some(uuid)) = (&request.intent, &request.uuid)
                && matches!(site.read(Kind::Event, uuid).await, Ok(Some(_)))
            {
                request.kind = Kind::Event;
            }
            let call = call_digest(caller, &site, &request);
            if let Some(id) = &consent.confirmation {
                return Box::pin(self.confirm(
                    &site,
                    &request,
                    id,
                    &call,
                    consent.title.as_deref(),
                ))
                .await;
            }
            let plan = plan_in_time(&site, &request).await?;
            let entity = request.uuid.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
            let confirmation =
                self.issue(caller, &site, &call, &wire::fingerprint(&plan), &entity).await?;
            Ok(Outcome::preview(&self.drupal.config.model, &request, plan, confirmation))
        });
        match (outcome.await, confirmation) {
            // Drupal's errors say that nothing was changed, which an earlier try may have made untrue.
            (Err(Error::Drupal(_)), Some(id)) if self.was_sent(&id).await? => Err(Error::OutcomeUnknown(
                "This write was sent before and may have been carried out, but Drupal cannot be asked now (outcome unknown). \
                 Do not start anew. Repeat this same call later, with its `confirmation`."
                    .into(),
            )),
            (Err(Error::Database(error)), None) => {
                tracing::error!(%error, "cannot store a preview");
                refuse("The server's database failed, so there is no preview, and nothing was changed. Try again in a minute.")
            }
            (outcome, _) => outcome,
        }
    }

    async fn confirm(
        &self,
        site: &Acting<'_>,
        request: &Request,
        id: &str,
        call: &str,
        title: Option<&str>,
    ) -> Result<Outcome, Error> {
        loop {
            let confirmation = self.confirmation(id, call).await?;
            match confirmation.state {
                State::Approved => {}
                State::Completed => {
                    return Outcome::repeated(confirmation.result.as_deref().unwrap_or_default());
                }
                State::OutcomeUnknown => {
                    return self
                        .follow_up(site, request, &confirmation)
                        .await
                        .map_err(still_unknown);
                }
                _ => {
                    return refuse(
                        "That `confirmation` has expired, so nothing was changed. Call without it for a new preview.",
                    );
                }
            }
            let Some(run) = self.confirmations.start(&confirmation.id).await? else { continue };
            let outcome = run.attend(self.run(site, request, &confirmation, title)).await;
            match &outcome {
                Ok(done) => run.complete(wire::raw(done).get()).await,
                Err(Error::OutcomeUnknown(_)) => run.give_up().await,
                Err(_) => run.release().await,
            }
            return outcome;
        }
    }

    async fn run(
        &self,
        site: &Acting<'_>,
        request: &Request,
        confirmation: &Confirmation,
        title: Option<&str>,
    ) -> Result<Outcome, Error> {
        let plan = plan_in_time(site, request).await?;
        if wire::fingerprint(&plan) != confirmation.plan_digest {
            return Err(DrupalError::Stale.into());
        }
        if let (Intent::Delete, Some(item)) =
            (&request.intent, plan.before.as_ref().filter(|item| item.published))
            && title.is_none_or(|typed| !item.is_titled(typed))
        {
            return refuse(
                "It is published, so the person must type its exact title. Pass that as `confirm_title`, with the same `confirmation`.",
            );
        }
        self.charge(site, &confirmation.id).await?;
        match self.send(site, request, &plan, &confirmation.entity).await {
            Err(Error::Drupal(DrupalError::Unanswered(cause))) => {
                match self.find_out(site, request, &confirmation.entity).await {
                    Ok(Some(outcome)) => Ok(outcome),
                    Err(error @ (Error::Undone(_) | Error::OutcomeUnknown(_))) => Err(error),
                    _ => Err(Error::OutcomeUnknown(format!(
                        "Drupal gave no usable answer ({cause}), so the outcome is unknown. Repeat this same call in a few seconds, \
         with its `confirmation`: that finds out, and cannot write twice."
                    ))),
                }
            }
            outcome => outcome,
        }
    }

    async fn send(
        &self,
        site: &Acting<'_>,
        request: &Request,
        plan: &Plan,
        uuid: &str,
    ) -> Result<Outcome, Error> {
        let (model, before) = (&self.drupal.config.model, plan.before.as_ref());
        let state = match (&request.intent, before) {
            (Intent::Delete, Some(item)) => {
                self.withdraw_creation(uuid).await?;
                return Ok(site
                    .delete(item, plan.impact.as_ref())
                    .await
                    .map(|()| Outcome::deleted(uuid))?);
            }
            (Intent::Submit, _) => &model.site.review_state,
            _ => &model.site.draft_state,
        };
        let write =
            Write { uuid, before, changes: &plan.changes, schedule: plan.schedule.as_ref(), state };
        let saved = match site.save(request.kind, &write).await {
            Err(DrupalError::Exists) => {
                // Only this confirmation has the uuid, so an earlier copy of the request was carried out.
                let found = site.read(request.kind, uuid).await.ok().flatten();
                found.ok_or_else(|| {
                    DrupalError::Unanswered("it has the item, but does not show it".into())
                })?
            }
            saved => saved?,
        };
        self.accept(site, request, &saved).await
    }

    /// Core ignores the acting user, and a site without a workflow publishes at once.
    async fn accept(
        &self,
        site: &Acting<'_>,
        request: &Request,
        saved: &Item,
    ) -> Result<Outcome, Error> {
        if request.uuid.is_some() || (saved.owner == site.user.uuid && !saved.published) {
            return Ok(Outcome::saved(&self.drupal.config.model, saved));
        }
        let fault =
            if saved.published { "published it at once" } else { "did not make you its author" };
        let advice = "The operator must install `access_mcp_author`, and check the content model.";
        match site.delete(saved, None).await {
            Ok(()) => {
                Err(Error::Undone(format!("Drupal {fault}, so it was removed again. {advice}")))
            }
            Err(_) => Err(Error::OutcomeUnknown(format!(
                "Drupal {fault}, and it could not be removed: {} {advice}",
                saved.edit_url
            ))),
        }
    }

    /// For a confirmation whose write was sent and not answered.
    async fn follow_up(
        &self,
        site: &Acting<'_>,
        request: &Request,
        confirmation: &Confirmation,
    ) -> Result<Outcome, Error> {
        let outcome = match self.find_out(site, request, &confirmation.entity).await? {
            Some(outcome) => outcome,
            // Drupal takes a uuid only once, so this cannot make a second item.
            None if request.uuid.is_none() && confirmation.is_young => {
                self.run(site, request, confirmation, None).await?
            }
            None => {
                let advice = "The outcome is unknown: the write was sent, but Drupal does not show it so far. Look at the \
                              item, and if it is still to do, call without `confirmation` for a new preview.";
                return Err(Error::OutcomeUnknown(advice.into()));
            }
        };
        self.confirmations.settle(&confirmation.id, wire::raw(&outcome).get()).await?;
        Ok(outcome)
    }

    /// The outcome, if the site is now as the write would have left it.
    async fn find_out(
        &self,
        site: &Acting<'_>,
        request: &Request,
        uuid: &str,
    ) -> Result<Option<Outcome>, Error> {
        if matches!(request.intent, Intent::Delete) {
            return Ok(site.is_gone(request.kind, uuid).await?.then(|| Outcome::deleted(uuid)));
        }
        let Some(item) = site.read(request.kind, uuid).await? else { return Ok(None) };
        let is_done = match &request.intent {
            _ if request.uuid.is_none() => {
                return self.accept(site, request, &item).await.map(Some);
            }
            Intent::Delete => false,
            Intent::Submit => {
                item.state.as_ref() == Some(&self.drupal.config.model.site.review_state)
            }
            Intent::Save(draft, timing) => {
                let (changes, _) = draft.resolve(site, request.kind, Some(&item)).await?;
                let schedule =
                    timing.to_schedule(item.schedule.as_ref()).map_err(Error::Refused)?;
                changes.iter().all(|(field, value)| item.fields.get(field) == value.as_ref())
                    && schedule.is_none_or(|schedule| {
                        schedule.describe_occurrences()
                            == item
                                .schedule
                                .iter()
                                .flat_map(Schedule::describe_occurrences)
                                .collect::<Vec<_>>()
                    })
            }
        };
        Ok(is_done.then(|| Outcome::saved(&self.drupal.config.model, &item)))
    }
}

async fn plan_in_time(site: &Acting<'_>, request: &Request) -> Result<Plan, Error> {
    let plan = tokio::time::timeout(PLAN_TIMEOUT, Box::pin(request.plan(site))).await;
    plan.unwrap_or_else(|_| Err(DrupalError::Unreachable("it answers too slowly".into()).into()))
}

/// A refusal now says nothing of the write that was sent before.
fn still_unknown(error: Error) -> Error {
    match error {
        Error::Refused(why) => Error::OutcomeUnknown(format!(
            "This write was sent before and may have been carried out (outcome unknown). Look at the item before you \
             start anew. The check that was made now ended with: {why}"
        )),
        other => other,
    }
}
