//! The occurrences of a series, and what staff and visitors attach to them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Site, content::Entity, events::occurrences};

#[derive(Clone, Default)]
pub(super) struct Instance {
    span: Value,
    registrations: u64,
    edited: bool,
    cancelled: bool,
}

/// What can be done to one occurrence on the site itself.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    Register,
    Edit,
    Archive,
    Delete,
}

/// The instances after a change of schedule, and the fate of each one that holds something.
pub(super) struct Outcome {
    pub(super) instances: Vec<Instance>,
    pub(super) affected: Vec<Value>,
}

impl Site {
    /// Acts on the occurrence at `place`, from 0, of those that have not been deleted.
    pub fn act_on(&mut self, series: &str, place: usize, act: Act) {
        let series = self.entities.iter_mut().find(|entity| entity.uuid == series).unwrap();
        let instance = &mut series.instances[place];
        match act {
            Act::Register => instance.registrations += 1,
            Act::Edit => instance.edited = true,
            Act::Archive => instance.cancelled = true,
            Act::Delete => drop(series.instances.remove(place)),
        }
    }

    /// Each as `[start in UTC, registrations, edited, published]`.
    pub fn instances(&self, series: &str) -> Value {
        let series = self.find(series).unwrap();
        let row = |instance: &Instance| {
            let start = start(&instance.span).strftime("%FT%T").to_string();
            let is_public = series.live.published && !instance.cancelled;
            json!([start, instance.registrations, instance.edited, is_public])
        };
        series.instances.iter().map(row).collect()
    }
}

impl Entity {
    pub(super) fn rescheduled(&self, schedule: &Value) -> Outcome {
        let dates = |schedule| occurrences(schedule).unwrap_or_default();
        let (old, new) = (dates(&self.live.schedule), dates(schedule));
        let mut added: Vec<_> = new.iter().filter(|span| !old.contains(span)).cloned().collect();
        let mut outcome = Outcome { instances: self.instances.clone(), affected: Vec::new() };
        for span in &old {
            let place = outcome.instances.iter().position(|instance| instance.span == *span);
            let held = place.map(|place| outcome.instances.remove(place));
            let deleted = Instance { span: span.clone(), cancelled: true, ..Instance::default() };
            let instance = held.clone().unwrap_or(deleted);
            let is_only = old.len() == 1 && new.len() == 1 && !instance.cancelled;
            let same_day = |other: &Value| day(other, schedule) == day(span, &self.live.schedule);
            let target = added.iter().position(|other| is_only || same_day(other));
            let (fate, after) = match target {
                _ if new.contains(span) => ("kept", held),
                Some(target) if instance.cancelled => {
                    added.remove(target);
                    ("kept", held)
                }
                Some(target) => {
                    ("moved", Some(Instance { span: added.remove(target), ..instance.clone() }))
                }
                None => ("lost", held.filter(Instance::holds_something)),
            };
            outcome.affected.extend(instance.entry(fate));
            outcome.instances.extend(after);
        }
        added.retain(|span| outcome.instances.iter().all(|instance| instance.span != *span));
        outcome
            .instances
            .extend(added.into_iter().map(|span| Instance { span, ..Instance::default() }));
        outcome.instances.sort_by_key(|instance| start(&instance.span));
        outcome
    }

    /// What a deletion loses.
    pub(super) fn losses(&self) -> Value {
        let affected: Vec<_> = self.instances.iter().filter_map(|one| one.entry("lost")).collect();
        json!({
            "schedule": self.live.schedule,
            "occurrences": [],
            "registrations": self.instances.iter().map(|one| one.registrations).sum::<u64>(),
            "token": (!affected.is_empty()).then(|| Value::from(affected.clone()).to_string()),
            "affected": affected,
        })
    }
}

impl Outcome {
    pub(super) fn loses_something(&self) -> bool {
        self.affected.iter().any(|date| date["fate"] == "lost" && date["cancelled"] == false)
    }
}

impl Instance {
    fn holds_something(&self) -> bool {
        self.registrations > 0 || self.edited || self.cancelled
    }

    fn entry(&self, fate: &str) -> Option<Value> {
        self.holds_something().then(|| {
            json!({
                "start": self.span["start"], "end": self.span["end"], "fate": fate,
                "registrations": self.registrations, "edited": self.edited, "cancelled": self.cancelled,
            })
        })
    }
}

/// Those that take place.
pub(super) fn spans(instances: &[Instance]) -> Vec<Value> {
    instances.iter().filter(|one| !one.cancelled).map(|one| one.span.clone()).collect()
}

/// A new series' instances.
pub(super) fn first(schedule: &Value) -> Vec<Instance> {
    let spans = occurrences(schedule).unwrap_or_default();
    spans.into_iter().map(|span| Instance { span, ..Instance::default() }).collect()
}

fn start(span: &Value) -> Timestamp {
    span["start"].as_str().unwrap().parse().unwrap()
}

fn day(span: &Value, schedule: &Value) -> jiff::civil::Date {
    let zone = jiff::tz::TimeZone::get(schedule["timezone"].as_str().unwrap()).unwrap();
    start(span).to_zoned_datetime(zone).date()
}
