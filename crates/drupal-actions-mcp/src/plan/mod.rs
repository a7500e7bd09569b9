//! What a write would do, with every rule checked. The preview and the write both come from it.

pub(crate) mod impact;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    content::item::{Changes, Field, Item, Kind, Value, names},
    content::model::ContentModel,
    drupal::{Acting, DrupalError},
    editor::{Error, refuse},
    input::draft::Draft,
    plan::impact::Impact,
    schedule::{Schedule, Timing},
};

/// What a write tool was asked for.
#[derive(Serialize)]
pub(crate) struct Request {
    pub(crate) kind: Kind,
    /// `None` to create.
    pub(crate) uuid: Option<String>,
    pub(crate) intent: Intent,
}

#[derive(Serialize)]
pub(crate) enum Intent {
    Save(Draft, Box<Timing>),
    Submit,
    Delete,
}

#[derive(Serialize)]
pub(crate) struct Plan {
    pub(crate) before: Option<Item>,
    /// Only what differs from `before`.
    pub(crate) changes: Changes,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) impact: Option<Impact>,
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

impl Request {
    pub(crate) async fn plan(&self, site: &Acting<'_>) -> Result<Plan, Error> {
        let before = match &self.uuid {
            Some(uuid) => Some(site.own_item(self.kind, uuid).await?),
            None => None,
        };

        let (model, kind) = (&site.drupal.config.model, self.kind);
        if kind == Kind::Event && !model.has_events() {
            return refuse("This site has no events.");
        }
        let mut plan = Plan {
            before,
            changes: Changes::new(),
            schedule: None,
            impact: None,
            warnings: Vec::new(),
        };
        match (&self.intent, plan.before.clone()) {
            (Intent::Save(draft, timing), before) => {
                before.iter().try_for_each(check_editable)?;
                let current = before.as_ref().and_then(|item| item.schedule.as_ref());
                plan.schedule = timing
                    .to_schedule(current)
                    .map_err(Error::Refused)?
                    .filter(|schedule| Some(schedule) != current);
                (plan.changes, plan.warnings) = draft.resolve(site, kind, before.as_ref()).await?;
                plan.changes.retain(|field, value| {
                    before.as_ref().and_then(|item| item.fields.get(field)) != value.as_ref()
                });
                plan.check_fields(model, kind)?;
                plan.check_body(&model.site.text_format, model.of(kind).has_summary_in_body())?;
                plan.check_schedule(site).await?;
                plan.warn_of_defaults(model, kind);
                plan.warn_of_edit(model);
                plan.warn_of_email(model);
            }
            (Intent::Submit, Some(item)) => {
                check_submittable(model, &item)?;
                plan.warn_of_email(model);
            }
            (Intent::Delete, Some(item)) => {
                plan.warnings.extend(item.published.then(|| {
                    format!(
                        "It is published as \"{}\", and will vanish from the site at once.",
                        item.public_title.clone().unwrap_or(item.title())
                    )
                }));
                plan.warnings.push("It is deleted for good, with all its revisions.".into());
                if kind == Kind::Event {
                    plan.warn_of_losses(site, &item).await?;
                }
            }
            (_, None) => return refuse("`uuid` is missing."),
        }
        if plan.before.as_ref().is_some_and(|item| item.owner != site.user.uuid) {
            plan.warnings.push("It is someone else's, and you are acting as a site admin.".into());
        }
        Ok(plan)
    }
}

impl Plan {
    pub(crate) fn after(&self, field: Field) -> Option<&Value> {
        self.changes
            .get(&field)
            .map_or_else(|| self.before.as_ref()?.fields.get(&field), Option::as_ref)
    }

    /// An old item that breaks a rule can still have its other fields edited.
    fn check_fields(&self, model: &ContentModel, kind: Kind) -> Result<(), Error> {
        let (content, is_new) = (model.of(kind), self.before.is_none());
        let touches = |field| {
            content.fields.contains_key(&field) && (is_new || self.changes.contains_key(&field))
        };
        let required = [Field::Title].into_iter().chain(content.required.iter().copied());
        let missing: Vec<_> = required
            .filter(|&field| touches(field) && self.after(field).is_none())
            .map(|field| format!("`{field}`"))
            .collect();
        let tags = self.after(Field::Tags).map_or(0, |tags| tags.references().len());
        let needs_group = self
            .shared_by(&model.groups.sharing)
            .filter(|_| self.after(Field::AffinityGroups).is_none());

        if !missing.is_empty() {
            refuse(format!(
                "An {kind} needs {}. Ask the person, and call again.",
                missing.join(" and ")
            ))
        } else if is_new && kind == Kind::Event && self.schedule.is_none() {
            refuse("Say when it is: give `timezone`, and `start`, `dates` or `recurrence`.")
        } else if touches(Field::Tags) && !(content.min_tags..=content.max_tags).contains(&tags) {
            refuse(format!(
                "Give {} to {} `tags`, not {tags}. list_tags shows them.",
                content.min_tags, content.max_tags
            ))
        } else if let Some(option) =
            needs_group.filter(|_| touches(Field::WhereToShare) || touches(Field::AffinityGroups))
        {
            refuse(format!(
                "`{option}` needs a group. Add `affinity_groups`, or take it out of `where_to_share`."
            ))
        } else if content.has_summary_in_body()
            && touches(Field::Summary)
            && self.after(Field::Summary).is_some()
            && self.after(Field::Body).is_none()
        {
            refuse("A `summary` needs a `body`. Give both.")
        } else if self.changes.get(&Field::PublishedDate) == Some(&None) {
            refuse("`published_date` cannot be cleared. Give another date.")
        } else if self.changes.is_empty() && self.schedule.is_none() {
            refuse(
                "That would change nothing. Give a field with a new value, or name one in `clear`.",
            )
        } else {
            Ok(())
        }
    }

    fn warn_of_defaults(&mut self, model: &ContentModel, kind: Kind) {
        let is_left_out = model.of(kind).fields.contains_key(&Field::WhereToShare)
            && self.after(Field::WhereToShare).is_none();
        if self.before.is_none() && kind == Kind::Announcement && is_left_out {
            self.warnings.push("Without `where_to_share`, the site chooses: usually its announcements page and its digest.".into());
        }
    }

    fn warn_of_edit(&mut self, model: &ContentModel) {
        match &self.before {
            Some(item) if item.published => {
                self.warnings.push("The published version stays as it is. This becomes a pending revision for staff to publish.".into());
            }
            Some(item) if item.state.as_ref() == Some(&model.site.review_state) => {
                self.warnings
                    .push("This takes it out of review. Submit it again afterwards.".into());
            }
            _ => {}
        }
        if self
            .schedule
            .iter()
            .flat_map(Schedule::occurrences)
            .any(|(start, _)| start.timestamp() < Timestamp::now())
        {
            self.warnings.push("It starts in the past.".into());
        }
    }

    fn warn_of_email(&mut self, model: &ContentModel) {
        if let (Some(_), Some(groups)) =
            (self.shared_by(&model.groups.emailing), self.after(Field::AffinityGroups))
        {
            self.warnings.push(format!(
                "When staff publish this, it sends an email to every member of: {}.",
                names(groups.references())
            ));
        }
    }

    /// The first of `options` that the item will have.
    fn shared_by<'a>(&self, options: &'a [String]) -> Option<&'a String> {
        options.iter().find(|option| {
            self.after(Field::WhereToShare).is_some_and(|chosen| chosen.list().contains(option))
        })
    }
}

fn check_editable(item: &Item) -> Result<(), Error> {
    if item.has_pending_revision && item.state.as_deref() == Some("needs_adjustment") {
        refuse(format!(
            "Staff have asked for changes to its pending revision, which can be made only on the site: {}",
            item.edit_url
        ))
    } else if item.has_pending_revision {
        refuse(format!("{} {}", DrupalError::PendingRevision, item.edit_url))
    } else if item.published && item.state.is_none() {
        refuse(format!(
            "It is published, and this site has no review, so an edit would go live at once. Edit it in Drupal: {}",
            item.edit_url
        ))
    } else {
        Ok(())
    }
}

fn check_submittable(model: &ContentModel, item: &Item) -> Result<(), Error> {
    match item.state.as_deref() {
        None => refuse(format!(
            "This site has no review step. Ask staff to publish it: {}",
            item.edit_url
        )),
        Some(state) if state == model.site.review_state => {
            refuse("It is already waiting for review.")
        }
        Some(_) if item.has_pending_revision && item.kind == Kind::Announcement => refuse(format!(
            "Its edit is a pending revision, which Drupal lets you submit only on the site: {}",
            item.edit_url
        )),
        Some(state) if state == "archived" || (item.published && !item.has_pending_revision) => {
            refuse(format!("It is {state}, so there is nothing to review. Edit it first."))
        }
        Some(_) => Ok(()),
    }
}
