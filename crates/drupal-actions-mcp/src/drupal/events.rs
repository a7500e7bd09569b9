//! Events, over the module `access_events_api`.

use jiff::{Timestamp, tz::TimeZone};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Acting, Batch, DrupalError, Write, fields, list_at, send, text_at};
use crate::{
    item::{Item, Kind, Reference},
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

    pub(super) fn event_path(&self, rest: &str) -> Result<String, DrupalError> {
        if !self.drupal.config.model.has_events() {
            return Err(DrupalError::Missing("events, by its content model"));
        }
        Ok(format!("/api/events/manage/{rest}").trim_end_matches('/').to_owned())
    }

    fn event(&self, json: &Value) -> Result<Item, DrupalError> {
        let schedule =
            json.get("schedule").and_then(|schedule| Schedule::deserialize(schedule).ok());
        let zone = text_at(json, "/schedule/timezone")
            .and_then(|name| TimeZone::get(name).ok())
            .unwrap_or(TimeZone::UTC);
        let time = |occurrence, path| {
            Some(
                text_at(occurrence, path)?
                    .parse::<Timestamp>()
                    .ok()?
                    .to_zoned_datetime(zone.clone()),
            )
        };
        let describe = |occurrence| {
            Some(schedule::describe(&time(occurrence, "/start")?, &time(occurrence, "/end")?))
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
                has_pending_revision: json.get("pending_revision")?.as_bool()?,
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
                occurrences: list_at(json, "/occurrences").iter().filter_map(describe).collect(),
            })
        };
        read().ok_or_else(|| DrupalError::Unanswered("its reply is not an event".into()))
    }
}

fn name_the_module(error: DrupalError) -> DrupalError {
    match error {
        DrupalError::Missing(_) => DrupalError::Missing("the module `access_events_api`"),
        other => other,
    }
}
