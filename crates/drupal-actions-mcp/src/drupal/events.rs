//! Events, over the module `access_events_api`.

use jiff::{Timestamp, tz::TimeZone};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Acting, Batch, DrupalError, Write, fields, list_at, send, text_at};
use crate::{
    content::item::{Item, Kind, Reference},
    plan::impact::{Affected, Impact},
    schedule::{self, Schedule},
};

/// Each event comes with all its occurrences, so a full page would be slow.
const PAGE: usize = 20;

impl Acting<'_> {
    pub(super) async fn read_event(&self, uuid: &str) -> Result<Item, DrupalError> {
        self.event(&self.get(&self.event_path(uuid)?, &[]).await.map_err(name_the_module)?)
    }

    pub(super) async fn list_events(&self, offset: usize) -> Result<Batch, DrupalError> {
        let query = [("offset", &*offset.to_string()), ("limit", &*PAGE.to_string())];
        let page = self.get(&self.event_path("mine")?, &query).await.map_err(name_the_module)?;
        let items = (offset..)
            .zip(list_at(&page, "/items"))
            .map(|(place, event)| Ok((place, self.event(event)?)));
        let has_more = page.get("has_more") == Some(&true.into());
        Ok((items.collect::<Result<_, _>>()?, has_more.then_some(offset + PAGE)))
    }

    pub(super) async fn save_event(&self, write: &Write<'_>) -> Result<Item, DrupalError> {
        let model = &self.drupal.config.model;
        let fields = fields::encode(model.of(Kind::Event), &model.site.text_format, write);
        let (method, path, identity) = match write.before {
            Some(before) => {
                (Method::PATCH, self.event_path(write.uuid)?, ("revision", json!(before.revision)))
            }
            None => (Method::POST, self.event_path("")?, ("uuid", json!(write.uuid))),
        };
        let members = [
            Some(identity),
            Some(("moderation_state", json!(write.state))),
            (!fields.is_empty()).then(|| ("fields", fields.into())),
            write.schedule.map(|schedule| ("schedule", json!(schedule))),
        ];
        let body: Map<_, _> =
            members.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect();
        self.event(
            &send(self.request(method, &path, &[]).body(Value::from(body).to_string()))
                .await
                .map_err(name_the_module)?,
        )
    }

    /// What a new `schedule`, or else a deletion, would do. `None` if the site cannot tell.
    pub(crate) async fn impact(
        &self,
        event: &Item,
        schedule: Option<&Schedule>,
    ) -> Result<Option<Impact>, DrupalError> {
        if !self.user.has_current_modules() {
            return Ok(None);
        }
        let path = format!("{}/impact", self.event_path(&event.uuid)?);
        let request = match schedule {
            // It changes nothing, but a list of dates is too long for an address.
            Some(schedule) => self
                .request(Method::POST, &path, &[])
                .body(json!({ "schedule": schedule }).to_string()),
            None => self.request(Method::GET, &path, &[]),
        };
        let json = send(request).await.map_err(name_the_module)?;
        let zone = zone_of(&json);
        let affected = |date| Some((describe(date, &zone)?, Affected::deserialize(date).ok()?));
        let read = || {
            Some(Impact {
                occurrences: described(&json, "/occurrences", &zone),
                affected: json
                    .get("affected")?
                    .as_array()?
                    .iter()
                    .map(affected)
                    .collect::<Option<_>>()?,
                registrations: json.get("registrations").and_then(Value::as_u64).unwrap_or(0),
                token: text_at(&json, "/token").map(str::to_owned),
            })
        };
        read()
            .map(Some)
            .ok_or_else(|| DrupalError::Unanswered("its reply names no occurrences".into()))
    }

    pub(super) fn event_path(&self, rest: &str) -> Result<String, DrupalError> {
        if !self.drupal.config.model.has_events() {
            return Err(DrupalError::Missing("events, by its content model"));
        }
        Ok(format!("/api/events/manage/{rest}").trim_end_matches('/').to_owned())
    }

    fn event(&self, json: &Value) -> Result<Item, DrupalError> {
        let schedule =
            json.get("schedule").and_then(|schedule| Schedule::deserialize(schedule).ok());
        let zone = zone_of(json);
        let has_pending_revision = json.get("pending_revision") == Some(&true.into());
        let pending_occurrences = match json.get("pending_occurrences") {
            Some(_) => Some(described(json, "/pending_occurrences", &zone)),
            None => schedule
                .as_ref()
                .filter(|_| has_pending_revision)
                .map(Schedule::describe_occurrences),
        };
        let references = |name: &str| {
            list_at(json, &format!("/fields/{name}"))
                .iter()
                .filter_map(|entry| Reference::deserialize(entry).ok())
                .collect()
        };
        let text = |path| text_at(json, path).map(str::to_owned);
        let read = || {
            Some(Item {
                kind: Kind::Event,
                uuid: text("/uuid")?,
                owner: text("/owner/uuid").unwrap_or_default(),
                state: text("/moderation_state"),
                published: json.get("published")?.as_bool()?,
                has_pending_revision,
                public_title: text("/published_title"),
                revision: text("/revision")?,
                changed: text("/changed")?,
                edit_url: text("/edit_url")?,
                fields: fields::decode(
                    self.drupal.config.model.of(Kind::Event),
                    json.get("fields")?,
                    references,
                ),
                body: fields::body_extras(
                    self.drupal.config.model.of(Kind::Event),
                    json.get("fields")?,
                ),
                schedule,
                occurrences: described(json, "/occurrences", &zone),
                pending_occurrences,
            })
        };
        read().ok_or_else(|| DrupalError::Unanswered("its reply is not an event".into()))
    }
}

fn zone_of(json: &Value) -> TimeZone {
    let name = text_at(json, "/schedule/timezone");
    name.and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC)
}

fn described(json: &Value, path: &str, zone: &TimeZone) -> Vec<String> {
    list_at(json, path).iter().filter_map(|occurrence| describe(occurrence, zone)).collect()
}

fn describe(occurrence: &Value, zone: &TimeZone) -> Option<String> {
    let time = |path| {
        Some(text_at(occurrence, path)?.parse::<Timestamp>().ok()?.to_zoned_datetime(zone.clone()))
    };
    Some(schedule::describe(&time("/start")?, &time("/end")?))
}

fn name_the_module(error: DrupalError) -> DrupalError {
    match error {
        DrupalError::Missing(_) => DrupalError::Missing("the module `access_events_api`"),
        other => other,
    }
}
