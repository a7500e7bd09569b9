//! Builds the plan for each operation.

use std::time::Duration;

use super::{Operation, Plan, Request, checks, impact, warnings};
use crate::{
    access,
    content::{Item, Kind},
    drupal::{DrupalError, UserClient},
    error::{Error, refuse},
    input::Draft,
    schedule::Timing,
};

/// Shorter than a tool's deadline, after which the caller would be told that a write may have happened.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Plans a request against the site as it is now, or refuses it. This changes nothing.
pub(crate) async fn build(site: &UserClient<'_>, request: &Request) -> Result<Plan, Error> {
    let plan = tokio::time::timeout(TIMEOUT, Box::pin(plan_request(site, request))).await;
    plan.map_err(|_| DrupalError::Unreachable("it answers too slowly".into()))?
}

async fn plan_request(site: &UserClient<'_>, request: &Request) -> Result<Plan, Error> {
    let kind = request.kind;
    let before = match &request.uuid {
        Some(uuid) => Some(access::manageable_item(site, kind, uuid).await?),
        None => None,
    };
    if kind == Kind::Event && !site.model().has_events() {
        return refuse("This site has no events.");
    }
    let mut plan = match (&request.operation, before) {
        (Operation::Save(draft, timing), before) => {
            plan_save(site, kind, before, draft, timing).await?
        }
        (Operation::Submit, Some(item)) => plan_submit(site, item)?,
        (Operation::Delete, Some(item)) => plan_delete(site, item).await?,
        (_, None) => return refuse("`uuid` is missing."),
    };
    if plan.before.as_ref().is_some_and(|item| item.owner != site.user.uuid) {
        plan.warnings.push("It is someone else's, and you are acting as a site admin.".into());
    }
    Ok(plan)
}

async fn plan_save(
    site: &UserClient<'_>,
    kind: Kind,
    before: Option<Item>,
    draft: &Draft,
    timing: &Timing,
) -> Result<Plan, Error> {
    let model = site.model();
    if let Some(item) = &before {
        checks::editable(item)?;
    }
    let current = before.as_ref().and_then(|item| item.schedule.as_ref());
    let schedule = timing.to_schedule(current).map_err(Error::Refused)?;
    let schedule = schedule.filter(|schedule| Some(schedule) != current);
    let (mut changes, warnings) = draft.resolve(site, kind, before.as_ref()).await?;
    changes.retain(|field, value| {
        before.as_ref().and_then(|item| item.fields.get(field)) != value.as_ref()
    });

    let mut plan = Plan { before, changes, schedule, impact: None, warnings };
    checks::fields(&plan, model, kind)?;
    checks::body_format(&plan, model, kind)?;
    plan.warnings.extend(warnings::new_body(&plan, model));
    impact::add_for_schedule(site, &mut plan).await?;
    let last = [
        warnings::default_sharing(&plan, model, kind),
        warnings::state_change(&plan, model),
        warnings::past_start(&plan),
        warnings::email(&plan, model),
    ];
    plan.warnings.extend(last.into_iter().flatten());
    Ok(plan)
}

fn plan_submit(site: &UserClient<'_>, item: Item) -> Result<Plan, Error> {
    checks::submittable(site.model(), &item)?;
    let mut plan = Plan { before: Some(item), ..Plan::default() };
    plan.warnings.extend(warnings::email(&plan, site.model()));
    Ok(plan)
}

async fn plan_delete(site: &UserClient<'_>, item: Item) -> Result<Plan, Error> {
    let mut plan = Plan { warnings: warnings::deletion(&item), ..Plan::default() };
    if item.kind == Kind::Event {
        impact::add_for_deletion(site, &item, &mut plan).await?;
    }
    Ok(Plan { before: Some(item), ..plan })
}
